"""Sites with invented news, for the benchmarks that need many different entries."""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate

from rig import Node, until

ADDRESS = "127.0.3.1"
ITEMS = 1000
SYLLABLES = [consonant + vowel for consonant in "bcdfghklmnprstvyz" for vowel in "aeiou"]
WORDS = ["".join(random.Random(rank).choices(SYLLABLES, k=3 + rank % 2)) for rank in range(50_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def words(seed: int, count: int) -> str:
    return " ".join(random.Random(seed).choices(WORDS, cum_weights=ZIPF, k=count))


def item(site: int, number: int, age: float) -> str:
    """Every fourth item is about an event that four other sites report too."""
    own = site * ITEMS + number
    event = site // 5 * 5 * ITEMS + number if number % 4 == 0 else own
    text = words(own + 10**8, 8)
    return (
        f"<item><title>{words(event, 6)} {words(own + 10**9, 2)}</title><link>/{number}</link>"
        f"<author>{WORDS[own % 300]}</author><category>{WORDS[own % 20]}</category>"
        f"<pubDate>{formatdate(time.time() - age - number * 80)}</pubDate>"
        f"<description>{words(event + 10**7, 22)} {text}.</description></item>"
    )


class Feeds(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        """A feed's path has its number and how many days old its newest item is."""
        parts = [int(part) for part in self.path.split("/") if part.isdigit()]
        items = "".join(item(parts[0], number, parts[1] * 86400) for number in range(ITEMS)) if parts else ""
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(f"<rss version='2.0'><channel><language>tr</language>{items}</channel></rss>".encode())


@contextmanager
def news_sites() -> Iterator[int]:
    """Yields the port."""
    with ThreadingHTTPServer((ADDRESS, 0), Feeds) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def configure(node: Node, sites: int, settings: str = "") -> None:
    names = dict.fromkeys((f"site{site}.test" for site in range(sites)), ADDRESS)
    node.configure(f'policy.interval = "6h"\nnetwork.timeout = "10m"\nnetwork.max_in_flight = 8\n{settings}', names)


def fill(node: Node, port: int, sites: range, days_old: int) -> list[str]:
    """Has a running node read these sites, and returns their URLs."""
    wanted = node.status()["entries"] + len(sites) * ITEMS
    urls = [f"http://site{site}.test:{port}/{site}/{days_old}" for site in sites]
    node.subscribe(urls)
    until(lambda: node.status()["entries"] >= wanted, step=1)
    return urls
