"""Our signatures, checked by PyPI's http-message-signatures."""

import base64
import hashlib
from types import SimpleNamespace

import pytest
import requests
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from http_message_signatures import HTTPMessageVerifier, InvalidSignature, algorithms


@pytest.mark.parametrize(
    ("form", "agent"), [("string", '"https://bot.test"'), ("dictionary", 'sig1="https://bot.test"')]
)
def test_every_request_and_the_directory_verify(node, site, form, agent):
    key_ids = [node.rows("keygen", name)[0]["keyid"] for name in ("new.key", "old.key")]
    site.routes["/old"] = (302, {"Location": "/feed"}, "")
    keys = f'bot = {{ signing_keys = ["new.key", "old.key"], signature_agent = "{form}" }}'
    node.start(f'public.url = "https://bot.test"\n{keys}', f"{site.url}/old")
    node.until(lambda: len(site.requests) == 3)

    path = "/.well-known/http-message-signatures-directory"
    directory = requests.get(f"http://{node.public}{path}", headers={"Host": "bot.test"})
    public = {key["kid"]: base64.urlsafe_b64decode(key["x"] + "=") for key in directory.json()["keys"]}
    resolver = SimpleNamespace(resolve_public_key=lambda key_id: Ed25519PublicKey.from_public_bytes(public[key_id]))
    verifier = HTTPMessageVerifier(signature_algorithm=algorithms.ED25519, key_resolver=resolver)

    for target, headers in site.requests:
        request = SimpleNamespace(method="GET", url=site.url + target, headers=headers)
        [verified] = verifier.verify(request, expect_tag="web-bot-auth")
        assert (verified.parameters["keyid"], headers["Signature-Agent"]) == (key_ids[0], agent)
        request.url = f"http://elsewhere.test{target}"
        with pytest.raises(InvalidSignature):
            verifier.verify(request, expect_tag="web-bot-auth")

    digest = base64.b64encode(hashlib.sha256(directory.content).digest()).decode()
    assert directory.headers["Content-Digest"] == f"sha-256=:{digest}:"
    asked = SimpleNamespace(method="GET", url=f"https://bot.test{path}", headers={})
    response = SimpleNamespace(status_code=200, url=asked.url, headers=directory.headers, request=asked)
    for number, key_id in enumerate(key_ids, 1):
        [verified] = verifier.verify(
            response, expect_tag="http-message-signatures-directory", expect_label=f"sig{number}"
        )
        assert verified.parameters["keyid"] == key_id
