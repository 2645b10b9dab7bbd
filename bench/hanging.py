#!/usr/bin/env python3
"""How late the other hosts' polls are when a tenth of the hosts hang, and one host has 10,000 feeds.

66,000 sources on 6,600 hosts are polled once a minute, which is the rate of a million every 15 minutes. Prints one
JSON line for the moment when the hosts begin to hang, and one for four minutes later.
"""

import argparse
import json
import os
import signal
import time
from datetime import datetime
from pathlib import Path

from rig import Node, origin

HOSTS, INTERVAL, LATER = 6600, 60, 240


def lags(node: Node, port: int, log: Path) -> dict[str, float]:
    """Of the next poll of each source on a host that answers."""
    sources = [json.loads(line) for line in node.call("sources", "--json").splitlines()]
    due = {
        s["url"].removeprefix("http://").replace(f":{port}", ""): datetime.fromisoformat(s["next_at"]).timestamp()
        for s in sources
        if "well" in s["url"]
    }
    time.sleep(INTERVAL * 1.1 + 10)
    end, polled = time.time(), dict[str, float]()
    for at, url, _status in map(str.split, log.read_text().splitlines()[:-1]):
        if float(at) >= due.get(url, end):
            polled.setdefault(url, float(at))
    # `next_at` is cut to the second, so each lag is up to a second too long. A poll that has not come counts until now.
    late = sorted(polled.get(url, end) - at for url, at in due.items())
    return {
        "polls": len(late),
        "not_yet_polled": len(due) - len(polled),
        "timeouts_so_far": node.requests("no_answer"),
        "p50_lag_s": round(late[len(late) // 2], 1),
        "p99_lag_s": round(late[len(late) * 99 // 100], 1),
        "peak_mb": node.memory_mb(),
    }


def measure(in_flight: int) -> None:
    with (
        Node() as node,
        origin(node.folder, "127.0.3.1") as (port, log, _group),
        origin(node.folder, "127.0.3.2") as (_port, _log, hanging),
    ):
        names = dict((f"well{n}.test", "127.0.3.1") if n % 10 else (f"hang{n}.test", "127.0.3.2") for n in range(HOSTS))
        node.configure(
            f'policy.interval = "{INTERVAL}s"\npolicy.max_interval = "{INTERVAL}s"\n'
            f"network.max_in_flight = {in_flight}",
            {**names, "big.test": "127.0.3.1"},
        )
        node.subscribe([f"http://big.test:{port}/{n}" for n in range(10_000)])
        node.start()
        # Subscribing over one interval spreads the polls evenly.
        urls, start = [f"http://{name}:{port}/{n}" for n in range(10) for name in names], time.monotonic()
        for second in range(INTERVAL):
            node.subscribe(urls[second * len(urls) // INTERVAL : (second + 1) * len(urls) // INTERVAL])
            time.sleep(max(0, start + second + 1 - time.monotonic()))

        # A stopped nginx takes connections and never answers.
        os.killpg(hanging, signal.SIGSTOP)
        start = time.monotonic()
        for after in (0, LATER):
            time.sleep(max(0, start + after - time.monotonic()))
            print(json.dumps({"max_in_flight": in_flight, "after_s": after, **lags(node, port, log)}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("max_in_flight", type=int, nargs="*", default=[256, 2048])
    for permits in parser.parse_args().max_in_flight:
        measure(permits)
