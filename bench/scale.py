#!/usr/bin/env python3
"""What one node carries at each size, ten sources to a host. Prints one JSON line for each."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

from rig import Node, origin, until


def timed_ms(work: Callable[[], object]) -> int:
    def once() -> float:
        start = time.monotonic()
        work()
        return time.monotonic() - start

    return round(sorted(once() for _ in range(5))[2] * 1000)


def measure(sources: int, tls: bool, is_one_platform: bool) -> dict[str, float]:
    with Node() as node, origin(node.folder, "127.0.3.1", tls=tls) as (port, log, _):
        # The one certificate is for the names under one domain.
        domain = "bench.test" if tls or is_one_platform else "test"
        names = [f"h{n}.{domain}" for n in range(sources // 10)]
        node.configure(
            'policy.interval = "2h"\npolicy.platform_gap = "0s"\n' + ('network.ca_file = "cert.pem"' if tls else ""),
            dict.fromkeys(names, "127.0.3.1"),
        )
        urls = [f"http{'s' * tls}://{name}:{port}/{n}" for n in range(10) for name in names]
        start = time.monotonic()
        node.subscribe(urls)
        found: dict[str, float] = {"sources": sources, "https": tls, "import_s": round(time.monotonic() - start, 1)}

        node.start()
        found["first_request_s"] = round(until(lambda: log.stat().st_size), 1)
        found["first_round_s"] = round(until(lambda: "new" not in node.status()["sources"], step=1))
        assert node.status()["sources"] == {"active": sources}
        time.sleep(5)
        before = node.cpu_s()
        time.sleep(10)
        found["idle_cpu_percent"] = round((node.cpu_s() - before) * 10, 1)
        peak = node.memory_mb()
        node.stop()

        # Every source is due at once, so the rate is the most that the node, or the hosts' gaps, allow.
        size = log.stat().st_size
        node.start("--now")
        found["restart_first_request_s"] = round(until(lambda: log.stat().st_size > size), 1)
        start, cpu, polls = time.monotonic(), node.cpu_s(), node.requests("feed")
        found["status_ms"] = timed_ms(lambda: node.call("status"))
        found["why_ms"] = timed_ms(lambda: node.call("why", urls[-1]))
        found["changes_ms"] = timed_ms(lambda: node.get("/v1/changes?limit=1000"))
        until(lambda: node.requests("feed") >= 0.9 * sources or time.monotonic() - start > 45, step=0.5)
        polls, seconds = node.requests("feed") - polls, time.monotonic() - start
        found["polls_per_s"], found["cpu_us_per_poll"] = (
            round(polls / seconds),
            round((node.cpu_s() - cpu) / polls * 1e6),
        )
        found["share_304"] = round(node.requests("not_modified") / node.requests("feed"), 2)
        found["peak_mb"], found["disk_mb"] = max(peak, node.memory_mb()), node.status()["store_bytes"] // 10**6
        return found


def plot(rows: list[dict[str, float]], path: Path) -> None:
    """Two small charts against the number of sources, which is on a scale of its own steps."""
    parts = []
    for left, (field, title) in zip(
        (20, 380), [("cpu_us_per_poll", "CPU per poll, µs"), ("peak_mb", "Peak memory, MB")], strict=True
    ):
        top = max(row[field] for row in rows)
        points = [
            (left + 40 + 240 * n / max(len(rows) - 1, 1), 170 - 110 * row[field] / top) for n, row in enumerate(rows)
        ]
        parts.append(
            f'<text x="{left + 160}" y="22" font-weight="bold">{title}</text><path d="M{left} 170h320" stroke="#999"/>'
        )
        parts.append(
            f'<polyline fill="none" stroke="#0b6b74" stroke-width="2" points="{" ".join(f"{x:.0f},{y:.0f}" for x, y in points)}"/>'
        )
        for (x, y), row in zip(points, rows, strict=True):
            parts.append(
                f'<circle cx="{x:.0f}" cy="{y:.0f}" r="4" fill="#0b6b74"/><text x="{x:.0f}" y="{y - 10:.0f}">{row[field]:,}</text>'
                f'<text x="{x:.0f}" y="190">{row["sources"]:,}</text>'
            )
    path.write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 220" font-family="sans-serif" font-size="13" text-anchor="middle">'
        f'<rect width="720" height="220" fill="#fff"/>{"".join(parts)}<text x="360" y="210">sources</text></svg>\n'
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--https", action="store_true")
    parser.add_argument("--one-platform", action="store_true", help="put all hosts under one domain, as --https does")
    parser.add_argument("--plot", type=Path, help="write an SVG of cost against size")
    args, rows = parser.parse_args(), []
    for sources in args.sizes:
        rows.append(measure(sources, args.https, args.one_platform))
        print(json.dumps(rows[-1]), flush=True)
    if args.plot:
        plot(rows, args.plot)


if __name__ == "__main__":
    main()
