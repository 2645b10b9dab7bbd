#!/usr/bin/env python3
"""Upgrades as an operator would. An older binary fills a store, and the current one takes its place. Prints one JSON line.

A first migration is killed while it works. Afterwards the settings, every record, a cursor and a backup must still be good,
and a round of polls must double and edit nothing.
"""

import argparse
import json
import signal
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from postgres import Postgres
from rig import KIBAR, Node, origin, until

OLD_QUERY = "SELECT count(*) FROM kibar.subscriptions JOIN kibar.entries USING (source) WHERE ref = 'ada'"
SETTINGS = 'policy.interval = "2h"\npolicy.feed_gap = "0s"\npolicy.page_gap = "0s"\nstories.enabled = true\n'


def export(node: Node, *args: str) -> dict[str, Any]:
    """By id. The cursor is under its type."""
    node.call("export", "--out", "export.jsonl", *args)
    with (node.folder / "export.jsonl").open() as lines:
        return {record.get("id", "cursor"): record for record in map(json.loads, lines)}


def keeps(new: Any, old: Any) -> bool:
    """A later release may add fields, but must keep the value of each that there was."""
    if isinstance(old, dict):
        return all(keeps(new[field], value) for field, value in old.items() if field != "seq")
    if isinstance(old, list):
        return len(new) == len(old) and all(map(keeps, new, old))
    return bool(new == old)


def migrate(node: Node) -> dict[str, int]:
    def is_logged(words: str) -> bool:
        return words in (node.folder / "node.log").read_text()

    node.start()
    until(lambda: is_logged("migrating"))
    time.sleep(1)
    node.stop(signal.SIGKILL)
    assert not is_logged("started version="), "the store is too small to be killed in time"
    start = time.monotonic()
    node.start()
    until(lambda: is_logged("started version="))
    found = {"seconds": round(time.monotonic() - start), "peak_mb": node.memory_mb()}
    node.stop()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="the binary of an earlier release")
    parser.add_argument("sources", type=int, nargs="?", default=100_000)
    parser.add_argument("--postgres", action="store_true")
    args = parser.parse_args()
    with ExitStack() as stack:
        node = stack.enter_context(Node())
        database = stack.enter_context(Postgres()) if args.postgres else None
        port, _, _ = stack.enter_context(origin(node.folder, "127.0.3.1", is_fixed=True))
        names = [f"h{n}.test" for n in range(args.sources // 10)]
        storage = f'storage.url = "{database.url}"' if database else ""
        node.configure(SETTINGS + storage, dict.fromkeys(names, "127.0.3.1"))
        node.binary = args.old.resolve()
        urls = [f"http://{name}:{port}/{n}" for n in range(10) for name in names]
        node.subscribe(urls)
        (node.folder / "ada.txt").write_text("\n".join(urls[:1000]))
        node.call("import", "ada.txt", "--ref", "ada")
        node.call("publisher", "slow", names[0], "--interval", "3h", "--note", "by mail")
        node.call("--config", "node.toml", "run", "--once")
        before = export(node)
        cursor = before.pop("cursor")["cursor"]
        node.call("backup", "old.bak")
        rows_before = database and database.sql(OLD_QUERY)

        node.binary = KIBAR
        found = {"sources": args.sources, "records": len(before)} | migrate(node)
        after = export(node)
        assert all(keeps(after[name], record) for name, record in before.items())
        assert "by mail" in node.call("publisher", "list")
        assert rows_before == (database and database.sql(OLD_QUERY))
        node.call("verify")
        node.call("--config", "node.toml", "run", "--once", "--now")
        entries = [record for record in export(node, "--since", cursor).values() if record["type"] == "entry"]
        # A source whose first poll failed gets its entries only now.
        polled = {record["source"] for record in before.values() if record["type"] == "entry"}
        assert all(entry["id"] in before and not entry["edited"] for entry in entries if entry["source"] in polled)
        node.configure(SETTINGS)
        node.call("--data", "restored", "restore", "old.bak")
        node.call("--data", "restored", "verify")
    print(json.dumps(found))


if __name__ == "__main__":
    main()
