#!/usr/bin/env python3
"""Kills, freezes and stops three nodes at random, and crashes, freezes and fails over their database.

Usage: chaos.py [BLOWS [SEED]]

One node goes through PgBouncer. The sites judge every request. One consumer follows the change stream from any node
that answers, and another gets it through the webhook. Both must end with the data of the store.
"""

import json
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError

from chaos_sites import ADDRESS, HOSTS, Request, Sites
from postgres import PASSWORD, Postgres
from rig import Node, until

LEASE = 4
BLOWS_PER_DATABASE_CRASH = 20
CROWD_PER_BLOW = 50
LARGEST_CROWD = 2000
BUSY_HOSTS = [host for host in HOSTS if host.startswith("busy")]


class Consumer:
    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        self.records: dict[str, Any] = {}
        self.query = ""
        self.refused_cursors = 0
        self.is_done = threading.Event()

    def read_from(self, node: Node) -> None:
        *changes, end = map(json.loads, node.get(f"/v1/changes{self.query}", timeout=1).splitlines())
        self.records.update({change["id"]: change for change in changes})
        self.query = f"?since={end['cursor']}"

    def follow(self) -> None:
        while not self.is_done.wait(0.1):
            try:
                self.read_from(random.choice(self.nodes))
            except HTTPError as error:
                if error.code == 410:
                    self.refused_cursors += 1
                    self.records, self.query = {}, ""
            except (OSError, HTTPException, ValueError, KeyError):
                pass


class Chaos:
    def __init__(self, stack: ExitStack, seed: int, crowd: list[str]) -> None:
        self.random = random.Random(seed)
        self.database = stack.enter_context(Postgres())
        self.sites = stack.enter_context(Sites())
        self.nodes = [stack.enter_context(Node()) for _ in range(3)]
        self.blows: Counter[str] = Counter()
        # Each with its node, and when it began and ended.
        self.silences: list[tuple[int, float, float]] = []
        # For each failover, the time and the range of `seq` in which commits were lost.
        self.losses: list[tuple[float, float]] = []
        urls = [self.database.url, self.database.pooled_url(), self.database.url]
        for number, node in enumerate(self.nodes):
            settings = (
                f'bot.version = "{number}"\npolicy.interval = "3s"\npolicy.max_interval = "3s"\n'
                f'storage = {{ url = "{urls[number]}", lease = "{LEASE}s", min_free = "1MB" }}\n'
                f'webhook = {{ url = "{self.sites.url(ADDRESS, "/")}", secret = "whsec_{"a" * 32}" }}\n'
                "stories.enabled = true"
            )
            node.configure(settings, dict.fromkeys(HOSTS + crowd, ADDRESS))
            node.start()

    def await_fair_shares(self) -> None:
        def are_fair() -> bool:
            with suppress(OSError):
                return sorted(node["shards"] for node in self.nodes[0].status()["nodes"]) == [84, 86, 86]
            return False

        until(are_fair, 60)

    def takeover_s(self, how: signal.Signals) -> float:
        """The longest that a host of a node waits for its next request once that node is gone."""
        self.await_fair_shares()
        time.sleep(4)
        hosts = [host for host, requests in self.sites.by_host().items() if requests[-1].node == 2]
        hosts = [host for host in hosts if host.startswith("plain")]
        began = time.monotonic()
        self.nodes[2].stop(how)

        def next_requests() -> list[float]:
            seen = self.sites.by_host()
            others = [[r.began for r in seen[host] if r.began > began and r.node != 2] for host in hosts]
            return [times[0] for times in others if times]

        until(lambda: len(next_requests()) == len(hosts), 60)
        self.silences.append((2, began, time.monotonic()))
        self.nodes[2].start()
        return round(max(next_requests()) - began, 1)

    def strike(self) -> None:
        number = self.random.randrange(len(self.nodes))
        node = self.nodes[number]
        assert node.process and node.process.poll() is None, (node.folder / "node.log").read_text()[-2000:]
        blow = self.random.choice(["kills", "kills", "freezes", "freezes", "stops"])
        self.blows[blow] += 1
        began = time.monotonic()
        if blow == "freezes":
            os.kill(node.pid, signal.SIGSTOP)
            time.sleep(self.random.uniform(0, 1.8 * LEASE))
            os.kill(node.pid, signal.SIGCONT)
        else:
            node.stop(signal.SIGKILL if blow == "kills" else signal.SIGTERM)
            time.sleep(self.random.uniform(0, LEASE / 2))
            node.start()
        self.silences.append((number, began, time.monotonic()))
        time.sleep(self.random.uniform(0.5, LEASE))

    def crash_database(self) -> None:
        self.blows["database_crashes"] += 1
        until(lambda: all(node.is_healthy() for node in self.nodes), 60)
        self.database.stop()
        crashed = time.monotonic()
        until(lambda: not any(node.is_healthy() for node in self.nodes), LEASE)
        time.sleep(self.random.uniform(1.5, 1.5 * LEASE))
        assert not [request for request in self.sites.requests if request.began > crashed + 1.5]
        self.database.start()

    def fail_over(self) -> None:
        """Loses the commits of some seconds, among them those of a new post."""
        self.blows["failovers"] += 1
        until(lambda: all(node.is_healthy() for node in self.nodes), 60)
        copied = time.monotonic()
        self.database.copy()
        self.sites.posts += 1
        time.sleep(LEASE)
        self.database.stop()
        self.losses.append((copied, time.monotonic()))
        self.database.fail_over()

    def freeze_database(self) -> None:
        self.blows["database_freezes"] += 1
        until(lambda: all(node.is_healthy() for node in self.nodes), 60)
        self.database.send_to_all(signal.SIGSTOP)
        frozen = time.monotonic()
        time.sleep(LEASE + 1)
        are_healthy = [node.is_healthy() for node in self.nodes]
        late = [request for request in self.sites.requests if request.began > frozen + 1.5]
        self.database.send_to_all(signal.SIGCONT)
        assert not any(are_healthy) and not late

    def is_unavoidable(self, rule: str, before: Request, request: Request) -> bool:
        """A frozen node sends late what it had decided on, and a lost node or commit takes its answers along."""
        if rule == "gap":
            pair = (before, request)
            return any(r.node == node and 0 <= r.began - end < 0.2 for node, _, end in self.silences for r in pair)
        if rule == "pause" and any(start - 1 < before.ended < end for start, end in self.losses):
            return True
        lost = [start - before.ended for node, start, _ in self.silences if node == before.node]
        return rule == "pause" and any(-0.3 < after < 0.5 for after in lost)

    def stored_posts(self) -> int:
        return int(self.database.sql("SELECT count(*) FROM kibar.entries WHERE url NOT LIKE '%busy-%'"))


def main() -> None:
    blows = int(sys.argv[1]) if sys.argv[1:] else 140
    with ExitStack() as stack:
        crowd = [f"crowd-{number}.test" for number in range(min(CROWD_PER_BLOW * blows, LARGEST_CROWD))]
        chaos = Chaos(stack, int(sys.argv[2]) if sys.argv[2:] else 1, crowd)
        sites = chaos.sites
        first = chaos.nodes[0]
        first.subscribe([sites.url(host, path) for host in HOSTS for path in ("/feed", "/forbidden")])
        first.subscribe([sites.url(host, "/feed") for host in crowd])
        until(lambda: set(crowd) <= {request.host for request in sites.requests}, 120, 1)
        consumer = Consumer(chaos.nodes)
        following = threading.Thread(target=consumer.follow, daemon=True)
        following.start()
        takeovers = {"kill": chaos.takeover_s(signal.SIGKILL), "stop": chaos.takeover_s(signal.SIGTERM)}
        for blow in range(blows):
            sites.posts += 1
            sites.refusing.update(BUSY_HOSTS[: (blow + 1) * len(BUSY_HOSTS) // blows])
            if blow % BLOWS_PER_DATABASE_CRASH == 2:
                chaos.crash_database()
            if blow % BLOWS_PER_DATABASE_CRASH == 3:
                chaos.fail_over()
            if blow % BLOWS_PER_DATABASE_CRASH == 4:
                chaos.freeze_database()
            chaos.strike()

        expected = sites.posts * (len(HOSTS) - len(BUSY_HOSTS))
        with suppress(TimeoutError):
            until(lambda: chaos.stored_posts() >= expected, 60, 0.5)
        time.sleep(2 * LEASE)
        consumer.is_done.set()
        following.join()
        whole = {record["id"]: record for record in map(json.loads, first.call("export").splitlines()[:-1])}
        urls = [record["url"] for record in whole.values() if record["type"] == "entry"]
        breaches = sites.breaches()
        logs = "".join((node.folder / "node.log").read_text() for node in chaos.nodes)
        differing = {key for key in whole | sites.pushed if sites.pushed.get(key) != whole.get(key)}
        faults = {
            "breaches": [str(breach) for breach in breaches if not chaos.is_unavoidable(*breach)],
            "lost": expected - chaos.stored_posts(),
            "repeated": len(urls) - len(set(urls)),
            "refused_cursors": max(0, consumer.refused_cursors - len(chaos.losses)),
            "consumer_differs": consumer.records != whole,
            "webhook_differs": sorted(differing),
            "password_in_logs": PASSWORD in logs,
            "panics": logs.count("panic"),
        }
        unavoidable = Counter(breach[0] for breach in breaches if chaos.is_unavoidable(*breach))
        figures = {"requests": len(sites.requests), "entries": len(urls), "takeover_s": takeovers}
        figures["running_hosts"] = sum(node.metric("kibar_running_hosts") for node in chaos.nodes)
        excused = {"unavoidable": unavoidable.total(), "by_rule": unavoidable}
        print(json.dumps({**chaos.blows, **figures, "fresh_starts": consumer.refused_cursors, **excused, **faults}))
        first.call("verify")
        sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
