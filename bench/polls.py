#!/usr/bin/env python3
"""What each kind of poll costs Kibar, on the workload of peers.py. Needs root. Prints a Markdown table."""

import argparse
import gzip
import os
import re
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from harness import HERE, Bench, Pass, serving, sh
from rig import KIBAR
from workload import write

FEEDS = 2000
SETTINGS = 'policy.icons = false\nnetwork.allow_private = ["127.0.0.0/8"]\n'


@contextmanager
def site(*options: str) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        sh(sys.executable, HERE / "workload.py", folder, *options)
        with serving(Path(folder)) as bench:
            (bench.work / "config.toml").write_text(SETTINGS)
            yield bench


def with_new_entry(feed: str) -> str:
    """The newest item once more, in front, with another link, title and date."""
    newest = re.search(r"<(item|entry)>.*?</\1>\n", feed)
    assert newest
    new = newest[0].replace("/news/", "/news/next/").replace("<title>", "<title>Next: ")
    new = re.sub(r"\d\d:\d\d:\d\d", "23:59:59", new)
    return feed[: newest.start()] + new + feed[newest.start() :]


def republish(bench: Bench, is_changed: bool) -> None:
    """Gives every feed new validators."""
    for path in (bench.feeds.parent / "site").glob("*/feeds/*"):
        if path.suffix != ".gz":
            data = with_new_entry(path.read_text()).encode() if is_changed else path.read_bytes()
            modified = time.time() - (0 if is_changed else 60)
            write(path, data, modified)
            write(path.with_name(f"{path.name}.gz"), gzip.compress(data, 6, mtime=0), modified)


def poll_all(bench: Bench, status: str, *arguments: str | Path) -> Pass:
    done = bench.run([KIBAR, "run", "--once", *(arguments or ["--now"])])
    assert done.log["feeds"] == {status: FEEDS}, done.log
    return done


def passes() -> Iterator[tuple[str, Pass]]:
    with site() as bench:
        yield "The first, with 25 entries", poll_all(bench, "200", bench.feeds)
        yield "304", poll_all(bench, "304")
        republish(bench, is_changed=False)
        yield "200 with the same body", poll_all(bench, "200")
        republish(bench, is_changed=True)
        yield "200 with one new entry", poll_all(bench, "200")
        assert sh(KIBAR, "export", cwd=bench.work).count('"type":"entry"') == 26 * FEEDS
    with site("--tls", "rsa", "--hosts", str(FEEDS)) as bench:
        poll_all(bench, "200", bench.feeds)
        alone = poll_all(bench, "304")
        assert alone.log["connections"] == FEEDS
        yield "304 after a TLS handshake of its own", alone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    costs = defaultdict(list)
    for _ in range(parser.parse_args().runs):
        for name, done in passes():
            costs[name].append(done.cpu_s / FEEDS * 1e6)
    print("| Poll | CPU, µs |\n|---|---|")
    for name, runs in costs.items():
        print(f"| {name} | {median(runs):,.0f} ({min(runs):,.0f}–{max(runs):,.0f}) |")


if __name__ == "__main__":
    main()
