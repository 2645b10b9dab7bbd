"""The webhook, as the Standard Webhooks project's own library sees it."""

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


def test_every_message_verifies_and_a_changed_one_does_not(node, site):
    site.routes["/in"] = (204, {}, "")
    node.start(f'webhook = {{ url = "{site.url}/in", secret = "{SECRET}" }}', site.feed("/feed", "Çığ"))
    node.until(lambda: any(b'"entry"' in body for _, body in site.posts))
    records = [record for headers, body in site.posts for record in Webhook(SECRET).verify(body, headers)["records"]]
    assert [record["title"] for record in records if record["type"] == "entry"] == ["Çığ"]
    headers, body = site.posts[-1]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body + b" ", headers)
