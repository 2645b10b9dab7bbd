#!/usr/bin/env python3
"""The size of the data folder after each source's first poll, and after many unchanged ones. Needs root."""

import argparse
import subprocess
import time

from harness import MB, sh, size
from polls import SETTINGS, site
from rig import KIBAR

QUICK = """
policy.interval = "100ms"
policy.max_interval = "100ms"
policy.feed_gap = "10ms"
policy.page_gap = "10ms"
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feeds", type=int, default=500)
    parser.add_argument("--polls", type=int, default=1000, help="of each source, on average")
    args = parser.parse_args()
    with site("--feeds", str(args.feeds), "--hosts", str(args.feeds // 4)) as bench:
        (bench.work / "config.toml").write_text(SETTINGS + QUICK)
        bench.run([KIBAR, "run", "--once", bench.feeds])
        print(f"After the first poll: {size(bench.data) / MB:.1f} MB")

        bench.log.write_text("")
        polls = largest = 0
        node = subprocess.Popen([KIBAR, "run"], cwd=bench.work, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        with node, bench.log.open() as log:
            while polls < args.feeds * args.polls:
                assert node.poll() is None, "the node has ended"
                time.sleep(1)
                polls += log.read().count(" 304 ")
                largest = max(largest, size(bench.data))
            node.terminate()
        print(f"After {polls / args.feeds:,.0f} more: {size(bench.data) / MB:.1f} MB, and {largest / MB:.1f} MB at most")
        print(sh(KIBAR, "compact", cwd=bench.work))


if __name__ == "__main__":
    main()
