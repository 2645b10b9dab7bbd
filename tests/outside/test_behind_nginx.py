"""The public listener and the console behind nginx with TLS, set up by the files in packaging/."""

import base64
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from driving import DESK, PHONE, Console
from http_message_signatures import HTTPMessageVerifier, algorithms
from playwright.sync_api import expect

PACKAGING = Path(__file__).parents[2] / "packaging"
CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=bot "
    "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out fullchain.pem"
)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def proxy(node, tmp_path, shipped):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    subprocess.run(CERTIFICATE.split(), cwd=tmp_path, check=True, capture_output=True)
    server = shipped.read_text().replace("listen 443", f"listen 127.0.0.1:{port}")
    server = server.replace("/etc/ssl/bot.example", str(tmp_path))
    server = server.replace("127.0.0.1:7879", node.public).replace("127.0.0.1:7878", node.api)
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    main = "daemon off; master_process off; pid nginx.pid; events {}"
    (tmp_path / "nginx.conf").write_text(f"{main} http {{ access_log off; {folders}\n{server} }}")
    with subprocess.Popen(["/usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            node.until(lambda: is_listening(port))
            yield f"https://127.0.0.1:{port}"
        finally:
            nginx.terminate()


@pytest.fixture
def origin(node, tmp_path):
    with proxy(node, tmp_path, PACKAGING / "nginx.conf") as origin:
        yield origin


def test_the_bot_page_reads_in_a_browser(browser, node, origin):
    node.start(f'public.url = "{origin}"\nstories.enabled = true')
    page = Console(browser, node, PHONE, origin).page
    page.goto("/bot")
    expect(page.locator("article#tr")).to_contain_text("ai-input=no")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]


def test_the_console_works_with_a_secure_cookie(browser, node, site, tmp_path):
    node.start("", site.feed("/feed"))
    with proxy(node, tmp_path, PACKAGING / "nginx-console.conf") as origin:
        console = Console(browser, node, DESK, origin)
        console.sign_in()
        console.search("s1")
        console.click("Pause")
        console.sees("The source is paused")
        assert console.page.url.startswith(origin)
        assert [cookie["secure"] for cookie in console.page.context.cookies()] == [True]


def test_the_page_the_addresses_and_the_signed_keys_come_through_and_nothing_else(node, origin, tmp_path):
    node.call("keygen", "bot.key")
    node.start(f'public.url = "{origin}"\nbot = {{ signing_keys = ["bot.key"], addresses = ["192.0.2.10"] }}')

    def get(path, **headers):
        return requests.get(origin + path, headers=headers, verify=tmp_path / "fullchain.pem")

    for wish, language in [("tr-TR,tr;q=0.9,en;q=0.8", "tr"), ("de, tr;q=0.2, en;q=0.5", "en"), ("", "en")]:
        page = get("/bot", **{"Accept-Language": wish})
        assert page.headers["Vary"] == "Accept-Language"
        assert page.text.split("<article ")[1].startswith(f'id="{language}"')
    assert get("/bot/ips.json").json()["prefixes"] == [{"ipv4Prefix": "192.0.2.10/32"}]
    for path in ["/", "/console/sources", "/v1/status", "/metrics", "/websub/1"]:
        assert get(path, Authorization="Bearer test").status_code == 404

    directory = get("/.well-known/http-message-signatures-directory")
    key = Ed25519PublicKey.from_public_bytes(base64.urlsafe_b64decode(directory.json()["keys"][0]["x"] + "="))
    resolver = SimpleNamespace(resolve_public_key=lambda key_id: key)
    verifier = HTTPMessageVerifier(signature_algorithm=algorithms.ED25519, key_resolver=resolver)
    assert verifier.verify(directory, expect_tag="http-message-signatures-directory")

    config = tmp_path / "config.toml"
    config.write_text(config.read_text().replace("192.0.2.10", "192.0.2.11"))
    node.call("reload")
    assert "192.0.2.11" in get("/bot").text
