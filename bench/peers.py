#!/usr/bin/env python3
"""Kibar beside its peers on 2,000 feeds and 500 hosts, in one sitting. Needs root. Prints a Markdown table.

Usage: peers.py [kibar] [scrapy] [aiohttp] [miniflux] [limit]
"""

import json
import os
import sys
import tempfile

from harness import HERE, sh

FEEDS = 2000

with tempfile.TemporaryDirectory() as workload:
    os.chmod(workload, 0o755)
    sh(sys.executable, HERE / "workload.py", workload)
    print("| | Cold feeds/CPU-s | Warm feeds/CPU-s | Peak MB | Disk MB |\n|---|---|---|---|---|")
    for peer in sys.argv[1:] or ["kibar", "scrapy", "aiohttp", "miniflux", "limit"]:
        output = sh(sys.executable, HERE / f"run_{peer}.py", workload, *["--pool"] * (peer == "miniflux"))
        row = json.loads(output.splitlines()[-1])
        if peer == "limit":
            print(f"| wrk, a new connection for each 304 | | {row['wrk_new_connection']['per_cpu_s']:,} | | |")
            continue
        assert row["valid"], row
        print(
            f"| {row['peer']} ({row['version']}) | {FEEDS / row['cold_cpu_s']:,.0f} | {FEEDS / row['warm_cpu_s']:,.0f} "
            f"| {row['rss_mb']:.0f} | {row['disk_mb']:.0f} |",
            flush=True,
        )
