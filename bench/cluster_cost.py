#!/usr/bin/env python3
"""What PostgreSQL spends on each poll with 1, 2 and 4 nodes. Usage: cluster_cost.py [SOURCES]

Each host has ten sources, and 95% of the polls get a 304. Every size is measured twice: at a steady rate that the
machine can keep, and with all sources overdue.
"""

import argparse
import time
from contextlib import ExitStack

from postgres import Postgres
from rig import Node, origin, until

STEADY_POLLS_PER_SECOND = 400
MEASURE_FOR = 30
LOCK_SAMPLES = 1000
# The share of its samples in which a writer holds the lock.
SAMPLE_LOCK = f"""
    SELECT avg((SELECT count(*) FROM pg_locks, pg_sleep(0.01 + 0 * n) WHERE locktype = 'advisory' AND granted))
    FROM generate_series(1, {LOCK_SAMPLES}) AS n"""


def counters(database: Postgres, nodes: list[Node]) -> list[float]:
    wal_bytes = float(database.sql("SELECT pg_current_wal_lsn() - '0/0'"))
    polls = sum(node.requests("feed") for node in nodes)
    return [time.monotonic(), polls, database.cpu_s(), sum(node.cpu_s() for node in nodes), wal_bytes]


def measure(database: Postgres, nodes: list[Node], load: str) -> None:
    before = counters(database, nodes)
    time.sleep(MEASURE_FOR)
    after = counters(database, nodes)
    seconds, polls, database_s, nodes_s, wal_bytes = (new - old for old, new in zip(before, after, strict=True))
    locked = float(database.sql(SAMPLE_LOCK))
    per_poll = [1e6 * database_s / polls, 1e6 * nodes_s / polls, wal_bytes / polls]
    cells = " | ".join(f"{figure:,.0f}" for figure in [polls / seconds, *per_poll, 100 * locked])
    print(f"| {len(nodes)} | {load} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="?", type=int, default=20_000)
    sources = parser.parse_args().sources
    with ExitStack() as stack:
        database = stack.enter_context(Postgres())
        nodes = [stack.enter_context(Node()) for _ in range(4)]
        port, _, _ = stack.enter_context(origin(nodes[0].folder, "127.0.3.1"))
        names = dict.fromkeys((f"h{n}.test" for n in range(sources // 10)), "127.0.3.1")

        def start(count: int, interval: int) -> list[Node]:
            policy = f'policy.interval = "{interval}s"\npolicy.max_interval = "{interval}s"'
            for node in nodes[:count]:
                node.configure(f'storage.url = "{database.url}"\n{policy}', names)
                node.start()
            until(lambda: sorted(n["shards"] for n in nodes[0].status()["nodes"]) == [256 // count] * count, 120, 0.5)
            return nodes[:count]

        nodes[0].configure(f'storage.url = "{database.url}"')
        nodes[0].subscribe([f"http://{name}:{port}/{n}" for name in names for n in range(10)])
        print("| Nodes | Load | Polls a second | Database, µs | Nodes, µs | WAL, bytes | Write lock held, % |")
        print("|---|---|---|---|---|---|---|")
        for load, interval in (("overdue", 1), ("steady", sources // STEADY_POLLS_PER_SECOND)):
            for count in (1, 2, 4):
                running = start(count, interval)
                # Each source has had a poll by the new interval before the first measurement.
                until(lambda: len(running) > 1 or running[0].requests("feed") >= 2 * sources, 600, 1)
                measure(database, running, load)
                for node in running:
                    node.stop()
        print(f"{database.bytes_used() / 1e6:,.0f} MB hold {database.sql('SELECT count(*) FROM kibar.entries')} entries")


if __name__ == "__main__":
    main()
