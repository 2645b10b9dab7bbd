"""A kibar node and an nginx origin on loopback, for the benchmarks that need more than static feeds."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from harness import apt, sh

KIBAR = Path(os.environ.get("KIBAR", "target/release/kibar")).resolve()
TOKEN = "bench"
TEXT = "A paragraph of about the length that a short summary has, with a few words in it that repeat. " * 3


def until(condition: Callable[[], object], seconds: float = 1800, step: float = 0.05) -> float:
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > seconds:
            raise TimeoutError
        time.sleep(step)
    return time.monotonic() - start


@contextmanager
def origin(
    folder: Path, address: str, changed: int = 5, tls: bool = False, is_fixed: bool = False
) -> Iterator[tuple[int, Path, int]]:
    """Any path is a feed of three items. To a conditional request it says 304, except that `changed` percent of the
    time it has a new item. With `is_fixed` it always sends the same items, under a title that changes, so that each
    poll is read. Yields the port, the log and the process group."""
    apt("nginx-light", "openssl")
    port = 20000 + os.getpid() % 10000
    home = folder / address
    home.mkdir()
    if tls:
        sh(
            "openssl",
            "req",
            "-batch",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
            "-subj",
            "/CN=bench",
            "-days",
            "1",
            "-addext",
            "subjectAltName=DNS:*.bench.test",
            "-addext",
            "basicConstraints=CA:FALSE",
            "-keyout",
            home / "key.pem",
            "-out",
            folder / "cert.pem",
        )
    keys = f"ssl_certificate {folder}/cert.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.3;" if tls else ""
    # Old news is not grouped, and these would all be one story.
    date = "<pubDate>Tue, 05 Mar 2024 10:00:00 GMT</pubDate>" if is_fixed else ""
    items = "".join(
        f"<item><title>Post {name}</title><link>http://$host$uri/{name}</link>{date}"
        f"<description>{TEXT}</description></item>"
        for name in ("c" if is_fixed else "$request_id", "b", "a")
    )
    title = "$request_id" if is_fixed else "$uri"
    (home / "nginx.conf").write_text(f"""
        daemon off; pid nginx.pid; worker_rlimit_nofile 20000; events {{ worker_connections 16000; }}
        http {{
            log_format bench '$msec $host$uri $status'; access_log access.log bench buffer=64k flush=100ms;
            split_clients $request_id $changed {{ {changed}% yes; * {"yes" if is_fixed else "no"}; }}
            map "$changed$http_if_none_match" $same {{ ~^no. 1; default 0; }}
            server {{
                listen {address}:{port} backlog=4096 {"ssl" if tls else ""}; {keys}
                location = /robots.txt {{ return 200 "User-agent: *\\nDisallow: /private\\n"; }}
                location / {{
                    if ($same) {{ return 304; }}
                    add_header ETag $request_id;
                    return 200 "<rss version='2.0'><channel><title>{title}</title>{items}</channel></rss>";
                }}
            }}
        }}""")
    nginx = subprocess.Popen(
        ["/usr/sbin/nginx", "-p", home, "-c", "nginx.conf", "-e", "error.log"], start_new_session=True
    )
    try:
        until((home / "nginx.pid").exists, 10)
        yield port, home / "access.log", nginx.pid
    finally:
        os.killpg(nginx.pid, signal.SIGKILL)
        nginx.wait()


class Node(ExitStack):
    """A node in a scratch folder, with pages and icons off and all else at its default."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.binary = KIBAR
        self.pid = 0
        self.process: subprocess.Popen[bytes] | None = None

    def configure(self, settings: str = "", names: dict[str, str] | None = None) -> None:
        """Commands read config.toml. The node's own file also has the table that stands in for DNS."""
        text = (
            'policy.pages = "never"\npolicy.icons = false\nnetwork.allow_private = ["127.0.0.0/8"]\n'
            f'api.listen = "127.0.0.1:0"\napi.token = "{TOKEN}"\n{settings}\n'
        )
        table = "".join(f'"{name}" = "{address}"\n' for name, address in (names or {}).items())
        (self.folder / "config.toml").write_text(text)
        (self.folder / "node.toml").write_text(f"{text}[network.resolve]\n{table}")

    def call(self, *args: str) -> str:
        return sh(self.binary, *args, cwd=self.folder)

    def subscribe(self, urls: list[str]) -> None:
        (self.folder / "list.txt").write_text("\n".join(urls))
        self.call("import", "list.txt")

    def start(self, *args: str) -> None:
        (self.folder / "data/node.json").unlink(missing_ok=True)
        with (self.folder / "node.log").open("a") as log:
            self.process = subprocess.Popen(
                [self.binary, "--config", "node.toml", "run", *args], cwd=self.folder, stdout=log, stderr=log
            )
        self.pid = self.process.pid
        self.callback(self.process.kill)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        assert self.process
        self.process.send_signal(how)
        self.process.wait()

    def get(self, path: str, timeout: float = 120) -> str:
        until((self.folder / "data/node.json").exists, timeout)
        address = json.loads((self.folder / "data/node.json").read_text())["address"]
        request = Request(f"http://{address}{path}", headers={"Authorization": f"Bearer {TOKEN}"})
        with build_opener(ProxyHandler({})).open(request, timeout=timeout) as response:
            return str(response.read().decode())

    def is_healthy(self) -> bool:
        try:
            self.get("/healthz", timeout=10)
        except OSError:
            return False
        return True

    def status(self) -> Any:
        return json.loads(self.get("/v1/status"))

    def metric(self, name: str, *words: str) -> int:
        """The sum of a metric's samples whose labels hold these words."""
        lines = [line for line in self.get("/metrics").splitlines() if line.startswith(name)]
        return sum(int(line.split()[1]) for line in lines if all(word in line for word in words))

    def requests(self, *words: str) -> int:
        return self.metric("kibar_requests_total", *words)

    def cpu_s(self) -> float:
        ticks = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def memory_mb(self, field: str = "VmHWM") -> int:
        return int(Path(f"/proc/{self.pid}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 // 10**6
