#!/usr/bin/env python3
"""What a day's traffic costs on PostgreSQL, and how long a frozen writer holds up the others.

Usage: cluster_cost.py [SOURCES]

Each host has one source. Nine polls in ten get a 304, and the tenth a new entry.
"""

import argparse
import os
import signal
import time
from contextlib import ExitStack

from postgres import Postgres
from relay import start_relay
from rig import Node, origin, until

MEASURE_FOR = 20
PACED_POLLS_A_SECOND = 2100
LOCK_SAMPLES = 2000
LOCK = "FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND granted"
SAMPLE_LOCK = f"""
    CREATE FUNCTION share_of_time_locked() RETURNS float LANGUAGE plpgsql AS $$ DECLARE held int = 0; BEGIN
        FOR sample IN 1..{LOCK_SAMPLES} LOOP
            held = held + (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted);
            PERFORM pg_sleep(0.005);
        END LOOP;
        RETURN held::float / {LOCK_SAMPLES};
    END $$"""
FREEZES = 5


def counters(database: Postgres, nodes: list[Node]) -> list[float]:
    wal_bytes = float(database.sql("SELECT pg_current_wal_lsn() - '0/0'"))
    polls = sum(node.requests("feed") for node in nodes)
    return [time.monotonic(), polls, database.cpu_s(), sum(node.cpu_s() for node in nodes), wal_bytes]


def measure(name: str, database: Postgres, nodes: list[Node]) -> None:
    before = counters(database, nodes)
    time.sleep(MEASURE_FOR)
    after = counters(database, nodes)
    seconds, polls, database_s, nodes_s, wal_bytes = (new - old for old, new in zip(before, after, strict=True))
    locked = float(database.sql("SELECT share_of_time_locked()"))
    per_poll = [1e6 * database_s / polls, 1e6 * nodes_s / polls, wal_bytes / polls]
    cells = " | ".join(f"{figure:,.0f}" for figure in [polls / seconds, *per_poll])
    print(f"| {name} | {cells} | {100 * locked:.1f} |", flush=True)


def await_steady_state(node: Node, count: int, interval: int) -> None:
    until(lambda: [member["shards"] for member in node.status()["nodes"]] == [256 // count] * count, 120, 1)
    until(lambda: "new" not in node.status()["sources"], 600, 1)
    time.sleep(5 + interval)


def frozen_writer_s(database: Postgres, node: Node) -> float:
    """Freezes the node until that catches it with the write lock, and returns how long it then keeps that."""
    [node_id] = [member["id"] for member in node.status()["nodes"] if member["this"]]

    def has_lock() -> bool:
        return node_id in database.sql(f"SELECT application_name {LOCK}")

    while True:
        os.kill(node.pid, signal.SIGSTOP)
        frozen = time.monotonic()
        time.sleep(0.1)
        is_caught = has_lock()
        until(lambda: not has_lock(), 60, 0.02)
        held = time.monotonic() - frozen
        os.kill(node.pid, signal.SIGCONT)
        time.sleep(8 if is_caught else 0.2)
        if is_caught:
            return held


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="?", type=int, default=21_000)
    sources = parser.parse_args().sources
    paced = sources // PACED_POLLS_A_SECOND
    with ExitStack() as stack:
        database = stack.enter_context(Postgres())
        database.sql(SAMPLE_LOCK)
        nodes = [stack.enter_context(Node()) for _ in range(2)]
        port, _, _ = stack.enter_context(origin(nodes[0].folder, "127.0.3.1", changed=10))
        names = dict.fromkeys((f"h{n}.test" for n in range(sources)), "127.0.3.1")
        far_url = database.url_at(start_relay(database.port, 0.002))
        print("| Run | Polls a second | Database, µs | Nodes, µs | WAL, bytes | Write lock held, % |")
        print("|---|---|---|---|---|---|")
        nodes[0].configure(f'storage.url = "{database.url}"')
        nodes[0].subscribe([f"http://{name}:{port}/feed" for name in names])
        for name, count, interval, url in [
            ("One node, flat out", 1, 1, database.url),
            ("The same, 2 ms away", 1, 1, far_url),
            ("One node, paced", 1, paced, database.url),
            ("Two nodes, paced", 2, paced, database.url),
        ]:
            for node in nodes[:count]:
                if node.process:
                    node.stop()
                policy = f'policy.interval = "{interval}s"\npolicy.max_interval = "{interval}s"'
                node.configure(f'storage.url = "{url}"\n{policy}', names)
                node.start()
            await_steady_state(nodes[0], count, interval)
            measure(name, database, nodes[:count])
        held = [round(frozen_writer_s(database, nodes[1]), 1) for _ in range(FREEZES)]
        print(f"A frozen writer kept the lock for {held} s.")


if __name__ == "__main__":
    main()
