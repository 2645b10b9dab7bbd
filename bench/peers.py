#!/usr/bin/env python3
"""Kibar beside its peers on 2,000 feeds and 500 hosts, in one sitting. Needs root. Prints a Markdown table.

The peers take turns, and each figure is the median of the runs, with their range for the rates.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import defaultdict
from statistics import median

from certificates import KEYS
from harness import HERE, sh

FEEDS = 2000
PEERS = ["kibar", "kibar_postgres", "scrapy", "aiohttp", "miniflux", "limit"]


def measure(peer: str, workload: str) -> tuple[str, dict[str, float]]:
    output = sh(sys.executable, HERE / f"run_{peer}.py", workload, *["--pool"] * (peer == "miniflux"))
    row = json.loads(output.splitlines()[-1])
    if peer == "limit":
        return "wrk, a new connection for each 304", {"warm": row["wrk_new_connection"]["per_cpu_s"]}
    assert row["valid"], row
    rates = {name: FEEDS / row[f"{name}_cpu_s"] for name in ("cold", "warm")}
    return f"{row['peer']} ({row['version']})", {**rates, "memory": row["rss_mb"], "disk": row["disk_mb"]}


def cell(runs: list[dict[str, float]], field: str) -> str:
    values = [run[field] for run in runs if field in run]
    if not values:
        return ""
    spread = f" ({min(values):,.0f}–{max(values):,.0f})" if field in ("cold", "warm") and len(values) > 1 else ""
    return f"{median(values):,.0f}{spread}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="*", default=PEERS, help=f"some of: {', '.join(PEERS)}")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--tls", choices=KEYS, help="serve HTTPS, with a chain of this kind")
    args = parser.parse_args()
    found = defaultdict(list)
    peers = [peer for peer in args.peers if peer != "limit" or not args.tls]
    with tempfile.TemporaryDirectory() as workload:
        os.chmod(workload, 0o755)
        sh(sys.executable, HERE / "workload.py", workload, *(["--tls", args.tls] if args.tls else []))
        for peer in peers * args.runs:
            name, figures = measure(peer, workload)
            print(name, figures, file=sys.stderr)
            found[name].append(figures)
    print("| | Cold feeds/CPU-s | Warm feeds/CPU-s | Peak MB | Disk MB |\n|---|---|---|---|---|")
    for name, runs in found.items():
        print(f"| {name} | {' | '.join(cell(runs, field) for field in ('cold', 'warm', 'memory', 'disk'))} |")


if __name__ == "__main__":
    main()
