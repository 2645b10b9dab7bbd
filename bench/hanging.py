#!/usr/bin/env python3
"""How late the other hosts' polls are when a tenth of the hosts begin to hang, and one host has 10,000 feeds.

66,000 sources on 6,600 hosts are polled once a minute, which is the rate of a million every 15 minutes.
Usage: hanging.py [MAX_IN_FLIGHT]
"""

import json
import os
import signal
import sys
import time
from datetime import datetime

from rig import Node, origin

HOSTS, INTERVAL = 6600, 60
in_flight = int(sys.argv[1]) if sys.argv[1:] else 2048

with (
    Node() as node,
    origin(node.folder, "127.0.3.1") as (port, log, _group),
    origin(node.folder, "127.0.3.2") as (_port, _log, hanging),
):
    names = {f"{'well' if n % 10 else 'hang'}{n}.test": "127.0.3.1" if n % 10 else "127.0.3.2" for n in range(HOSTS)}
    node.configure(
        f'policy.interval = "{INTERVAL}s"\npolicy.max_interval = "{INTERVAL}s"\nnetwork.max_in_flight = {in_flight}',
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
    lags = sorted(polled.get(url, end) - at for url, at in due.items())
    print(
        json.dumps(
            {
                "max_in_flight": in_flight,
                "polls": len(lags),
                "not_yet_polled": len(due) - len(polled),
                "timeouts": node.requests("no_answer"),
                "p50_lag_s": round(lags[len(lags) // 2], 1),
                "p99_lag_s": round(lags[len(lags) * 99 // 100], 1),
                "peak_mb": node.memory_mb(),
            }
        )
    )
