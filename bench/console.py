#!/usr/bin/env python3
"""How quickly the console answers while a node with many sources makes its first round. Prints milliseconds."""

import argparse
import json
from functools import partial

from rig import Node, origin, until
from scale import timed_ms

PAGES = {
    "overview": "/?",
    "sources": "/console/sources?",
    "sources in trouble": "/console/sources?trouble=yes&",
    "a source": "/console/source?id=s1&",
    "hosts": "/console/hosts?",
    "a host": "/console/host?name=h0.bench.test&",
    "entries": "/console/entries?",
    "search for a host": "/console/search?q=h0.bench.test&",
    "search for words that nothing has": "/console/search?q=zebra&",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=int, nargs="?", default=1_000_000)
    sources = parser.parse_args().sources
    with Node() as node, origin(node.folder, "127.0.3.1") as (port, _, _):
        names = [f"h{n}.bench.test" for n in range(sources // 10)]
        node.configure('policy.platform_gap = "0s"', names=dict.fromkeys(names, "127.0.3.1"))
        node.subscribe([f"http://{name}:{port}/{n}" for n in range(10) for name in names])
        node.start()
        until(lambda: node.requests("feed") >= sources // 25, step=1)
        key = json.loads(node.call("--json", "status"))["page"].partition("?")[2]
        print(json.dumps({name: timed_ms(partial(node.get, path + key)) for name, path in PAGES.items()}))


if __name__ == "__main__":
    main()
