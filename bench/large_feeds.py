#!/usr/bin/env python3
"""Peak memory when 256 hosts each send a feed of 16 MB at once, and how a small feed fares meanwhile.

Prints one JSON line for bodies that declare their length, and one for bodies that do not.
"""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

from rig import TEXT, Node

HOSTS = 256
ITEM = f"<item><guid>%d</guid><title>T</title><description>{TEXT * (16_000 // len(TEXT))}</description></item>"
LARGE = f"<rss><channel>{''.join(ITEM % number for number in range(1000))}</channel></rss>".encode()
small_polls: list[float] = []


class Site(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = LARGE if self.path.startswith("/large") else b"<rss><channel></channel></rss>"
        length = f"Content-Length: {len(body)}\r\n" if self.path.endswith("declared") else ""
        if self.path == "/small":
            small_polls.append(time.monotonic())
        with suppress(OSError):
            self.wfile.write(f"HTTP/1.1 200 OK\r\n{length}\r\n".encode())
            self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 2 * HOSTS


def measure(path: str, port: int) -> None:
    with Node() as node:
        names = [f"large{number}.test" for number in range(HOSTS)]
        node.configure(
            'policy.store_content = false\nhosts."small.test" = { interval = "1s", max_interval = "1s" }',
            dict.fromkeys([*names, "small.test"], "127.0.3.1"),
        )
        node.subscribe([f"http://small.test:{port}/small", *(f"http://{name}:{port}{path}" for name in names)])
        small_polls.clear()
        start = time.monotonic()
        node.start()
        while (status := json.loads(node.call("status", "--json")))["sources"].get("new"):
            time.sleep(1)
        result = {
            "path": path,
            "megabytes_each": round(len(LARGE) / 1e6, 1),
            "sources": status["sources"],
            "seconds": round(time.monotonic() - start),
            "peak_mb": node.memory_mb(),
            "longest_small_interval_s": round(max(later - earlier for earlier, later in pairwise(small_polls)), 1),
        }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    with Server(("127.0.3.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for large_path in ("/large/declared", "/large"):
            measure(large_path, server.server_port)
