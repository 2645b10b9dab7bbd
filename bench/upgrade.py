#!/usr/bin/env python3
"""How long a store takes to migrate. An older binary fills it, and the current one opens it. Prints one JSON line.

A first migration is killed while it works, and must leave the store as it was.
"""

import argparse
import json
import os
import signal
import subprocess
import time
from pathlib import Path

from rig import KIBAR, Node, origin, until


def assert_same_records(before: Path, after: Path) -> None:
    """A later release may add fields to a record, but must keep the value of each that it had."""
    with before.open() as old_lines, after.open() as new_lines:
        for old, new in zip(map(json.loads, old_lines), map(json.loads, new_lines), strict=True):
            assert all(new[field] == value for field, value in old.items()), (old, new)


def disk_mb(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) // 10**6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="the binary of an earlier release")
    parser.add_argument("sources", type=int, nargs="?", default=1_000_000)
    args = parser.parse_args()
    with Node() as node, origin(node.folder, "127.0.3.1") as (port, _, _):
        names = [f"h{n}.bench.test" for n in range(args.sources // 10)]
        node.configure('policy.interval = "2h"', dict.fromkeys(names, "127.0.3.1"))
        node.binary = args.old.resolve()
        node.subscribe([f"http://{name}:{port}/{n}" for n in range(10) for name in names])
        node.start()
        until(lambda: "new" not in node.status()["sources"], step=1)
        entries = node.status()["entries"]
        node.stop()
        node.call("export", "--out", "before.jsonl")
        found = {"sources": args.sources, "entries": entries, "disk_before_mb": disk_mb(node.folder / "data")}

        node.binary = KIBAR
        node.start()
        until(lambda: "step=" in (node.folder / "node.log").read_text())
        node.stop(signal.SIGKILL)
        assert (node.folder / "data/FORMAT").read_text().endswith("1\n")

        start = time.monotonic()
        migration = subprocess.Popen([KIBAR, "status"], cwd=node.folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(migration.pid, 0)
        assert status == 0
        found["seconds"] = round(time.monotonic() - start)
        found["cpu_seconds"] = round(usage.ru_utime + usage.ru_stime)
        found["peak_mb"] = usage.ru_maxrss * 1024 // 10**6
        found["disk_after_mb"] = disk_mb(node.folder / "data")
        node.call("export", "--out", "after.jsonl")
        assert_same_records(node.folder / "before.jsonl", node.folder / "after.jsonl")
        node.call("verify")
    print(json.dumps(found))


if __name__ == "__main__":
    main()
