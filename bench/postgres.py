"""A private PostgreSQL server with Debian's default settings, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from harness import MB, Pass, apt, sh

PASSWORD = "only-for-this-run"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


class Postgres(ExitStack):
    def __enter__(self) -> Self:
        apt("postgresql")
        self.tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        # The server refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self.port = free_port()
        self.url = self.url_at(self.port)
        self.run_tool("initdb", "-U", "postgres", "-A", "trust", "--locale=C.UTF-8", "data")
        self.start()
        self.callback(self.stop)
        return self

    def start(self) -> None:
        self.process = subprocess.Popen(
            [self.tools / "postgres", "-D", "data", "-k", self.folder, "-h", "127.0.0.1", "-p", str(self.port)],
            user=self.user,
            cwd=self.folder,
            stderr=subprocess.DEVNULL,
        )
        while self.process.poll() is None and subprocess.call([self.tools / "pg_isready", "-q", "-d", self.url]):
            time.sleep(0.1)

    def stop(self) -> None:
        """Ends it as a crash would, so that the next start must recover."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def copy(self) -> None:
        """Makes a replica, which gets none of the later commits."""
        self.run_tool("pg_basebackup", "-d", self.url, "-D", "replica", "-R", "-c", "fast", "-N")

    def fail_over(self) -> None:
        """Puts the replica in the place of this server, which has been stopped."""
        shutil.rmtree(self.folder / "data")
        (self.folder / "replica").rename(self.folder / "data")
        self.start()
        self.run_tool("pg_ctl", "-D", "data", "promote")

    def run_tool(self, name: str, *args: str) -> None:
        subprocess.run([self.tools / name, *args], user=self.user, cwd=self.folder, check=True, capture_output=True)

    def url_at(self, port: int) -> str:
        return f"postgres://postgres:{PASSWORD}@127.0.0.1:{port}/postgres"

    def pooled_url(self) -> str:
        """Starts PgBouncer in transaction mode."""
        apt("pgbouncer")
        port = free_port()
        (self.folder / "pool.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self.port} user=postgres\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\nserver_login_retry = 1\n"
        )
        pooler = subprocess.Popen(["/usr/sbin/pgbouncer", "-q", "pool.ini"], user=self.user, cwd=self.folder)
        self.callback(pooler.kill)
        while subprocess.call([self.tools / "pg_isready", "-q", "-d", self.url_at(port)]):
            time.sleep(0.1)
        return self.url_at(port)

    def send_to_all(self, how: signal.Signals) -> None:
        for member in self.processes():
            with suppress(OSError):
                os.kill(member, how)

    def sql(self, query: str) -> str:
        return sh("psql", "-XAt", self.url, "-c", query)

    def processes(self) -> list[int]:
        members = [self.process.pid]
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == self.process.pid:
                    members.append(int(stat.parent.name))
        return members

    def cpu_s(self) -> float:
        """User and system time of the server, its live children and those it has reaped."""
        ticks = 0
        for member in self.processes():
            with suppress(OSError):
                ticks += sum(map(int, Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")

    def pss_mb(self) -> float:
        """Proportional set size, which counts shared buffers once."""
        kib = 0
        for member in self.processes():
            with suppress(OSError, IndexError):
                kib += int(Path(f"/proc/{member}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        return kib * 1024 / MB

    def bytes_used(self) -> int:
        return int(self.sql("SELECT pg_database_size('postgres')"))

    def measured(self, run: Callable[[], Pass]) -> Pass:
        """Adds the server's CPU and memory to those of a pass. The checkpoint that writes the pass out counts too."""
        self.sql("VACUUM ANALYZE")
        self.sql("CHECKPOINT")
        time.sleep(0.5)
        samples = [self.pss_mb()]
        stop = threading.Event()

        def sample() -> None:
            while not stop.wait(0.5):
                samples.append(self.pss_mb())

        threading.Thread(target=sample, daemon=True).start()
        before = self.cpu_s()
        result = run()
        self.sql("CHECKPOINT")
        stop.set()
        time.sleep(0.5)
        result.database_cpu_s = self.cpu_s() - before
        result.cpu_s += result.database_cpu_s
        result.rss_mb += max(samples)
        return result
