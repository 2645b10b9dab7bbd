#!/usr/bin/env python3
"""What a poll, a backup and a removal cost as one source grows. Prints one JSON line for each size.

Every answer of the feed has 1,000 new items, so the source grows by that many with each poll.
"""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from rig import TEXT, Node, until

SIZES = [20_000, 250_000, 470_000]
ITEMS = 1000
POLLS_MEASURED = 10
item_numbers = count()


class Feed(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        numbers = [next(item_numbers) for _ in range(ITEMS if self.path == "/feed" else 0)]
        items = "".join(
            f"<item><title>Post {n}</title><link>/{n}</link><description>{TEXT}</description></item>" for n in numbers
        )
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(f"<rss version='2.0'><channel>{items}</channel></rss>".encode())


def poll(node: Node) -> float:
    """Returns the seconds until the poll's entries are stored."""
    start = time.monotonic()
    before = node.status()["entries"]
    node.call("refresh", "s1")
    until(lambda: node.status()["entries"] > before, step=0.02)
    return time.monotonic() - start


def longest_poll_during(node: Node, *command: str) -> int:
    with ThreadPoolExecutor() as pool:
        running = pool.submit(node.call, *command)
        longest = poll(node)
        while not running.done():
            longest = max(longest, poll(node))
        running.result()
    return round(longest * 1000)


def main() -> None:
    server = ThreadingHTTPServer(("127.0.3.1", 0), Feed)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with Node() as node:
        node.configure('policy.feed_gap = "0s"\npolicy.page_gap = "0s"\nstorage.max_growth = "100GB"')
        node.subscribe([f"http://127.0.3.1:{server.server_port}/feed"])
        node.start()
        for size in SIZES:
            while node.status()["entries"] < size - POLLS_MEASURED * ITEMS:
                poll(node)
            cpu = node.cpu_s()
            for _ in range(POLLS_MEASURED):
                poll(node)
            found = {"entries": size, "poll_cpu_ms": round((node.cpu_s() - cpu) * 1000 / POLLS_MEASURED)}
            found["longest_poll_during_backup_ms"] = longest_poll_during(node, "backup", "copy")
            found["longest_poll_during_verify_ms"] = longest_poll_during(node, "verify")
            print(json.dumps(found), flush=True)
        node.stop()
        node.start()
        until(node.status)
        found = {"peak_mb_before_remove": node.memory_mb()}
        start = time.monotonic()
        node.call("remove", "s1")
        found["remove_s"] = round(time.monotonic() - start)
        found["peak_mb"] = node.memory_mb()
        print(json.dumps(found))


if __name__ == "__main__":
    main()
