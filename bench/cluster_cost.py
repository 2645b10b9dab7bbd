#!/usr/bin/env python3
"""What PostgreSQL spends on each poll with 1, 2 and 4 nodes. Usage: cluster_cost.py [SOURCES]

Each host has one source, every source is overdue all the time, and 95% of the polls get a 304.
"""

import argparse
import time
from contextlib import ExitStack

from postgres import Postgres
from rig import Node, origin, until

MEASURE_FOR = 30
LOCK_SAMPLES = 500
SAMPLE_LOCK = "SELECT count(*), pg_sleep(0.01) FROM pg_locks WHERE locktype = 'advisory' AND granted;"


def counters(database: Postgres, nodes: list[Node]) -> list[float]:
    wal_bytes = float(database.sql("SELECT pg_current_wal_lsn() - '0/0'"))
    polls = sum(node.requests("feed") for node in nodes)
    return [time.monotonic(), polls, database.cpu_s(), sum(node.cpu_s() for node in nodes), wal_bytes]


def measure(database: Postgres, nodes: list[Node]) -> None:
    before = counters(database, nodes)
    time.sleep(MEASURE_FOR)
    after = counters(database, nodes)
    seconds, polls, database_s, nodes_s, wal_bytes = (new - old for old, new in zip(before, after, strict=True))
    locked = database.sql(SAMPLE_LOCK * LOCK_SAMPLES).count("1") / LOCK_SAMPLES
    per_poll = [1e6 * database_s / polls, 1e6 * nodes_s / polls, wal_bytes / polls]
    cells = " | ".join(f"{figure:,.0f}" for figure in [polls / seconds, *per_poll, 100 * locked])
    print(f"| {len(nodes)} | {cells} |", flush=True)


def await_steady_state(node: Node, count: int) -> None:
    until(lambda: [member["shards"] for member in node.status()["nodes"]] == [256 // count] * count, 120, 1)
    until(lambda: "new" not in node.status()["sources"], 600, 1)
    time.sleep(5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="?", type=int, default=30_000)
    sources = parser.parse_args().sources
    with ExitStack() as stack:
        database = stack.enter_context(Postgres())
        nodes = [stack.enter_context(Node()) for _ in range(4)]
        port, _, _ = stack.enter_context(origin(nodes[0].folder, "127.0.3.1"))
        names = dict.fromkeys((f"h{n}.test" for n in range(sources)), "127.0.3.1")
        for node in nodes:
            node.configure(f'storage.url = "{database.url}"\npolicy.interval = "1s"\npolicy.max_interval = "1s"', names)
        nodes[0].subscribe([f"http://{name}:{port}/feed" for name in names])
        print("| Nodes | Polls a second | Database, µs | Nodes, µs | WAL, bytes | Write lock held, % |")
        print("|---|---|---|---|---|---|")
        for count in (1, 2, 4):
            for node in nodes[:count]:
                if not node.process:
                    node.start()
            await_steady_state(nodes[0], count)
            measure(database, nodes[:count])


if __name__ == "__main__":
    main()
