#!/usr/bin/env python3
"""What the search index, a takedown and grouping cost in a large store. Prints one JSON line for each."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from urllib.error import HTTPError
from urllib.parse import urlencode

from harness import size
from news import ITEMS, WORDS, configure, fill, news_sites
from rig import Node, until

PAGES_TIMED = 10
FRESH_SITES = 14
QUERIES = {
    "a word that nothing has": {"search": "zebra"},
    "the commonest word": {"search": WORDS[0]},
    "the commonest word, by relevance": {"search": WORDS[0], "order": "relevance"},
    "two words": {"search": f"{WORDS[5]} {WORDS[400]}"},
    "a phrase of the two commonest": {"search": f'"{WORDS[0]} {WORDS[1]}"'},
    "the start of a word": {"search": WORDS[3][:3]},
    "a front page": {"distinct": "true", "order": "published"},
    "a category": {"category": WORDS[7], "order": "published"},
    "an author": {"author": WORDS[7]},
    "a host": {"host": "site7.test"},
    "a timeline of 200 feeds": {"ref": "ada"},
    "a search in that timeline": {"ref": "ada", "search": WORDS[9], "order": "relevance"},
}


def cpu_ms(node: Node, work: Callable[[], object], times: int = 1) -> int:
    before = node.cpu_s()
    for _ in range(times):
        work()
    return round((node.cpu_s() - before) * 1000 / times)


def is_indexed(node: Node) -> bool:
    try:
        node.get("/v1/entries?search=zebra")
    except HTTPError as error:
        assert error.code == 503
        return False
    return True


def restart(node: Node) -> None:
    node.stop()
    node.start()
    until(node.status)
    time.sleep(2)


def build_index(node: Node) -> dict[str, float]:
    """Memory leaves out the index's files, which are mapped and which the system can drop."""
    cpu, memory = node.cpu_s(), [node.memory_mb("RssAnon")]
    waits: list[float] = []
    while not is_indexed(node):
        memory.append(node.memory_mb("RssAnon"))
        began = time.monotonic()
        node.call("refresh", "--wait", f"s{len(waits) + 1:x}")
        waits.append(time.monotonic() - began)
    return {
        "cpu_s": round(node.cpu_s() - cpu),
        "more_memory_mb": max(memory) - memory[0],
        "median_refresh_meanwhile_s": round(statistics.median(waits or [0]), 1),
        "index_mb": size(node.folder / "data/index") // 10**6,
    }


def group(node: Node, port: int, sites: int) -> dict[str, float]:
    """The old entries have just been stored, so grouping must read past them all, as when it is first switched on."""
    fill(node, port, range(sites, sites + FRESH_SITES), days_old=0)
    found: dict[str, float] = {}
    for name, settings in [("without", ""), ("with", "stories.enabled = true")]:
        configure(node, sites + FRESH_SITES, settings)
        restart(node)
        until(lambda: cpu_ms(node, lambda: time.sleep(2)) < 50)
        found |= {f"cpu_s_{name}": round(node.cpu_s(), 1), f"peak_mb_{name}": node.memory_mb()}
    return found | {"headlines": FRESH_SITES * ITEMS, "stories": node.status()["stories"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entries", type=int, nargs="?", default=1_000_000)
    sites = parser.parse_args().entries // ITEMS
    with Node() as node, news_sites() as port:
        configure(node, sites + FRESH_SITES)
        node.start()
        urls = fill(node, port, range(sites), days_old=10)
        (node.folder / "ada.txt").write_text("\n".join(urls[:200]))
        node.call("import", "ada.txt", "--ref", "ada")
        restart(node)
        print(json.dumps(build_index(node)), flush=True)
        pages = {name: f"/v1/entries?{urlencode(query)}" for name, query in QUERIES.items()}
        print(json.dumps({name: cpu_ms(node, partial(node.get, page), PAGES_TIMED) for name, page in pages.items()}))
        article = f"http://m.site3.test:{port}/500"
        print(json.dumps({"withdraw_cpu_ms": cpu_ms(node, lambda: node.call("withdraw", article))}), flush=True)
        print(json.dumps(group(node, port, sites)))


if __name__ == "__main__":
    main()
