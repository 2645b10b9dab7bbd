#!/usr/bin/env python3
"""Kills a crawling node at random moments, and checks that no entry is lost or repeated. Usage: kills.py [COUNT]

A consumer follows the change stream meanwhile, and must end with exactly the node's data.
"""

import json
import random
import signal
import sys
import threading
import time
from contextlib import suppress
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from rig import Node

FEEDS = 300
kills, random_moment = int(sys.argv[1]) if sys.argv[1:] else 100, random.Random(1)
posts = 1


class Feeds(BaseHTTPRequestHandler):
    """Each feed lists all its posts, and gains one with every kill."""

    def do_GET(self) -> None:
        etag = str(posts)
        items = "".join(f"<item><title>{n}</title><link>{self.path}/{n}</link></item>" for n in range(int(etag)))
        with suppress(OSError):
            self.send_response_only(304 if self.headers["If-None-Match"] == etag else 200)
            self.send_header("ETag", etag)
            self.end_headers()
            self.wfile.write(f"<rss><channel>{items}</channel></rss>".encode())

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()


def apply(records: dict[str, Any], lines: str) -> str:
    *changes, end = map(json.loads, lines.splitlines())
    records.update({change["id"]: change for change in changes})
    return str(end["cursor"])


with Node() as node, ThreadingHTTPServer(("127.0.3.1", 0), Feeds) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    names = [f"h{n}.test" for n in range(4)]
    node.configure('policy.feed_gap = "0s"\npolicy.page_gap = "0s"', dict.fromkeys(names, "127.0.3.1"))
    node.subscribe([f"http://{names[n % 4]}:{server.server_port}/{n}" for n in range(FEEDS)])
    followed: dict[str, Any] = {}
    cursor = apply(followed, node.call("export"))
    for _ in range(kills):
        posts += 1
        node.start("--now")
        time.sleep(random_moment.uniform(0, 0.9))
        if random_moment.random() < 0.5 and (node.folder / "data/node.json").exists():
            with suppress(HTTPException):
                cursor = apply(followed, node.get(f"/v1/export?since={cursor}"))
        node.stop(signal.SIGKILL)
    node.call("--config", "node.toml", "run", "--once", "--now")
    whole: dict[str, Any] = {}
    apply(followed, node.call("export", "--since", cursor))
    apply(whole, node.call("export"))
    urls = [record["url"] for record in whole.values() if record["type"] == "entry"]
    lost, repeated = FEEDS * posts - len(set(urls)), len(urls) - len(set(urls))
    print(
        json.dumps(
            {
                "kills": kills,
                "entries": len(urls),
                "lost": lost,
                "repeated": repeated,
                "consumer_agrees": followed == whole,
                "verify": node.call("verify"),
            }
        )
    )
    sys.exit(bool(lost or repeated or followed != whole))
