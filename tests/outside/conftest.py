"""The binary that KIBAR names, and a site on loopback."""

import json
import os
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

KIBAR = Path(os.environ.get("KIBAR", "target/debug/kibar")).resolve()
SETTINGS = """
policy = { page_gap = "0s", feed_gap = "0s", pages = "never", icons = false }
network.allow_private = ["127.0.0.0/8"]
storage.min_free = "1MB"
api = { listen = "127.0.0.1:0", token = "test" }
"""


class Node:
    def __init__(self, folder):
        self.folder, self.process = folder, None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.public = f"127.0.0.1:{probe.getsockname()[1]}"

    def call(self, *args):
        return subprocess.run([KIBAR, *args], cwd=self.folder, check=True, capture_output=True, text=True).stdout

    def rows(self, *args):
        return [json.loads(line) for line in self.call(*args, "--json").splitlines()]

    def start(self, settings, *urls):
        (self.folder / "config.toml").write_text(f'{SETTINGS}public.listen = "{self.public}"\n{settings}')
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen([KIBAR, "run", *urls], cwd=self.folder, stderr=log)
        self.await_log("started")
        self.api = json.loads((self.folder / "data/node.json").read_text())["address"]

    def await_log(self, words):
        self.until(lambda: words in (self.folder / "log").read_text())

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        status, headers, body = self.server.routes.get(self.path, (404, {}, ""))
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def node(tmp_path):
    node = Node(tmp_path)
    yield node
    if node.process:
        node.process.kill()
        node.process.wait()


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.2", 0), Handler) as server:
        server.routes, server.requests, server.url = {}, [], f"http://127.0.0.2:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
