"""The sites of the chaos run, and their verdict on the requests that they got."""

import json
import random
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from typing import Any

ADDRESS = "127.0.3.1"
GAP = 1.0
# The hosts of the `crowd` list nothing. Their long delay keeps an actor running for each of them.
CRAWL_DELAYS = {"delay": 2.0, "crowd": 20.0}
# A host's name says how it behaves. `moved` sends its feed, and `linked` its robots.txt, to a `plain` host.
KINDS = {"plain": 24, "delay": 6, "moved": 6, "linked": 4, "busy": 6}
HOSTS = [f"{kind}-{number}.test" for kind, count in KINDS.items() for number in range(count)]


@dataclass
class Request:
    host: str
    path: str
    node: int
    began: float
    ended: float
    status: int


class Sites(ThreadingHTTPServer):
    request_queue_size = 2048

    def __init__(self) -> None:
        super().__init__((ADDRESS, 0), Handler)
        self.posts = 1
        self.refusing: set[str] = set()
        self.requests: list[Request] = []
        self.pushed: dict[str, Any] = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def url(self, host: str, path: str) -> str:
        return f"http://{host}:{self.server_port}{path}"

    def by_host(self) -> dict[str, list[Request]]:
        found = defaultdict(list)
        for request in sorted(self.requests, key=lambda request: request.began):
            found[request.host].append(request)
        return found

    def breaches(self) -> list[tuple[str, Request, Request]]:
        """Each broken promise, with the request before and the request that broke it."""
        found = []
        for host, requests in self.by_host().items():
            gap = CRAWL_DELAYS.get(host.partition("-")[0], GAP)
            for before, request in pairwise(requests):
                if request.began - before.ended < (GAP if before.path == "/robots.txt" else gap):
                    found.append(("gap", before, request))
                if before.status == 429:
                    found.append(("pause", before, request))
                if request.path == "/forbidden":
                    found.append(("robots", before, request))
        return found


class Handler(BaseHTTPRequestHandler):
    server: Sites

    def answer(self, host: str) -> tuple[int, dict[str, str], str]:
        kind, _, rest = host.partition("-")
        if kind == "linked" and self.path == "/robots.txt":
            return 302, {"Location": self.server.url(f"plain-{rest}", "/shared-robots.txt")}, ""
        if self.path.endswith("robots.txt"):
            delay = f"Crawl-delay: {CRAWL_DELAYS[kind]}" if kind in CRAWL_DELAYS else ""
            return 200, {}, f"User-agent: Kibar\nDisallow: /forbidden\n{delay}"
        if kind == "moved":
            return 302, {"Location": self.server.url(f"plain-{rest}", f"/from-{host}")}, ""
        if host in self.server.refusing:
            return 429, {"Retry-After": "7200"}, ""
        posts = 0 if kind == "crowd" else self.server.posts
        if self.headers["If-None-Match"] == str(posts):
            return 304, {}, ""
        items = "".join(f"<item><title>{n}</title><link>{self.path}/{n}</link></item>" for n in range(posts))
        return 200, {"ETag": str(posts)}, f"<rss><channel>{items}</channel></rss>"

    def do_GET(self) -> None:
        began = time.monotonic()
        host = self.headers["Host"].partition(":")[0]
        time.sleep(random.uniform(0, 0.2))
        status, headers, body = self.answer(host)
        node = int(self.headers["User-Agent"].partition("/")[2])
        self.server.requests.append(Request(host, self.path, node, began, time.monotonic(), status))
        self.reply(status, headers, body)

    def do_POST(self) -> None:
        """The webhook."""
        with suppress(json.JSONDecodeError):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if message["reset"]:
                self.server.pushed.clear()
            self.server.pushed.update({record["id"]: record for record in message["records"]})
            self.reply(204, {}, "")

    def reply(self, status: int, headers: dict[str, str], body: str) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()
