"""A subscription's whole life at PyPI's flask-websub hub. With -s, it prints the delay to the change stream."""

import base64
import threading
import time

import requests
from celery import Celery
from flask import Flask
from flask_websub.hub import Hub, SQLite3HubStorage
from werkzeug.serving import make_server


def feed(hub, title):
    item = f"<item><title>{title}</title><guid>{title}</guid></item>"
    return f'<rss><channel><atom:link rel="hub" href="{hub}"/>{item}</channel></rss>'


def test_subscribing_deliveries_and_unsubscribing(node, site, tmp_path):
    celery = Celery()
    celery.conf.task_always_eager = True
    hub, app = Hub(SQLite3HubStorage(str(tmp_path / "hub.sqlite")), celery), Flask("hub")
    app.register_blueprint(hub.build_blueprint(url_prefix="/hub"))
    server = make_server("127.0.0.3", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    hub_url, topic = f"http://127.0.0.3:{server.server_port}/hub", f"{site.url}/feed"
    site.routes["/feed"] = (200, {}, feed(hub_url, "Polled"))

    node.start(f'public.url = "http://{node.public}"\nwebsub.enabled = true\nnetwork.max_feed_size = "10KB"', topic)
    node.until(lambda: list(hub.storage.get_callbacks(topic)))
    [(callback, _secret)] = hub.storage.get_callbacks(topic)
    forged = feed(hub_url, "Forged")
    assert requests.post(callback, forged).status_code == 202
    assert requests.post(callback, forged, headers={"X-Hub-Signature": "sha1=" + "0" * 40}).status_code == 202
    assert requests.post(callback, forged * 200).status_code == 413

    delays, links = [], {"Link": f'<{hub_url}>; rel="hub", <{topic}>; rel="self"'}
    for number in range(21):
        cursor, start = node.rows("export")[-1]["cursor"], time.monotonic()
        content = base64.b64encode(feed(hub_url, f"Pushed {number}").encode()).decode()
        hub.send_change_notification.delay(topic, {"headers": links, "content": content})
        url = f"http://{node.api}/v1/changes?since={cursor}&wait=20s"
        assert f"Pushed {number}" in requests.get(url, headers={"Authorization": "Bearer test"}).text
        delays.append(round((time.monotonic() - start) * 1000))
    print(f"from publishing to the change stream: median {sorted(delays)[10]} ms, longest {max(delays)} ms")
    titles = [entry["title"] for entry in node.rows("entries")]
    assert len(titles) == 22 and "Polled" in titles and "Forged" not in titles

    node.call("remove", topic)
    node.until(lambda: not list(hub.storage.get_callbacks(topic)))
    server.shutdown()
