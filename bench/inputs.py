#!/usr/bin/env python3
"""CPU and memory for awkward inputs, at one size and at ten times that. Prints a Markdown table."""

import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import apt, sh
from rig import KIBAR, TEXT, Node


def rss(item: str, count: int = 1) -> str:
    return f"<rss><channel>{''.join(f'<item><guid>{n}</guid><title>T</title>{item}</item>' for n in range(count))}</channel></rss>"


def html(fragment: str) -> str:
    return rss(f"<description><![CDATA[{fragment}]]></description>", 10)


FORMATTING = "".join(f"<{name} title='{'x' * 4000}'>" for name in ("b", "i", "u", "s", "em", "strong", "code", "tt"))
# Each makes the feed, and perhaps robots.txt, at a scale of 1 or 10.
INPUTS: dict[str, Callable[[int], str | tuple[str, str]]] = {
    "Ordinary items": lambda n: rss(f"<description>{TEXT * 5}</description>", 1000 * n),
    "Nested HTML": lambda n: html("<div><b>" * 12_000 * n),
    "Unclosed elements": lambda n: rss("<x>a" * 200_000 * n),
    "Unbalanced quotes": lambda n: rss("<a b=\"<a c='" * 100_000 * n),
    "Entities": lambda n: (
        "<!DOCTYPE rss [<!ENTITY e 'eeeeeeee'>]>" + rss(f"<description>{'&e;&eacute;&' * 8000 * n}</description>", 10)
    ),
    "Text astray in a table": lambda n: html("<table>" + ("&amp;" * 100 + "<tr><td>a</td></tr>") * 190 * n),
    "Formatting left open": lambda n: html("<p>" + FORMATTING + "<p>x" * 20_000 * n),
    "Relative images under a long link": lambda n: rss(
        f"<link>/{'d' * 480}/</link><description><![CDATA[{'<img src=x>' * 9000 * n}]]></description>", 10
    ),
    "CDATA after a long name": lambda n: rss(f"<{'a' * 500_000 * n}>" + "<![CDATA[<![CDATA[]]>" * 25_000 * n),
    "A long language": lambda n: rss("", 5000 * n).replace(
        "<channel>", f"<channel><language>e{' ' * 800_000 * n}n</language>"
    ),
    "Many categories": lambda n: rss("".join(f"<category>{k}</category>" for k in range(300)), 150 * n),
    "Attributes": lambda n: html("<p " + " ".join(f"a{k}=1" for k in range(10_000 * n)) + ">"),
    "Nested JSON": lambda n: (
        '{"title": "T", "items": [{"title": "T", "x": ' + "[" * 500_000 * n + "]" * 500_000 * n + "}]}"
    ),
    "Sitemap URLs": lambda n: (
        f"<urlset>{''.join(f'<url><loc>/{TEXT[2:11] * 20}/{k}</loc></url>' for k in range(5000 * n))}</urlset>"
    ),
    "robots.txt wildcards": lambda n: (rss(""), "User-agent: Kibar\n" + f"Disallow: /{'*a' * 20}b\n" * 900 * n),
}
bodies: dict[str, bytes] = {}


class Site(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        with suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" + bodies["robots" if self.path == "/robots.txt" else "feed"])


def cost(made: str | tuple[str, str], port: int) -> str:
    bodies["feed"], bodies["robots"] = (text.encode() for text in (made if isinstance(made, tuple) else (made, "")))
    with Node() as node:
        node.configure('policy.page_gap = "0s"')
        node.subscribe([f"http://127.0.3.1:{port}/{'a' * 2000}"])
        sh(
            "env",
            "RUST_LOG=off",
            "/usr/bin/time",
            "-o",
            "usage",
            "-f",
            "%U %S %M",
            KIBAR,
            "run",
            "--once",
            cwd=node.folder,
        )
        assert '"active"' in node.call("sources", "--json")
        user, system, kib = map(float, (node.folder / "usage").read_text().split())
    return f"{sum(map(len, bodies.values())) / 1e6:.2f} MB: {user + system:.2f} s, {kib * 1024 / 1e6:.0f} MB"


apt("time")
with ThreadingHTTPServer(("127.0.3.1", 0), Site) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name, make in INPUTS.items():
        print(f"| {name} | {cost(make(1), server.server_port)} | {cost(make(10), server.server_port)} |", flush=True)
