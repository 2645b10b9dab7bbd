"""The binary that KIBAR names, and a site on loopback."""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

KIBAR = Path(os.environ.get("KIBAR", "target/debug/kibar")).resolve()
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SETTINGS = """
policy = { page_gap = "0s", feed_gap = "0s", pages = "never", icons = false }
network.allow_private = ["127.0.0.0/8"]
storage.min_free = "1MB"
api.token = "test"
"""


class Node:
    def __init__(self, folder):
        self.folder, self.process = folder, None
        with socket.create_server(("127.0.0.1", 0)) as public, socket.create_server(("127.0.0.1", 0)) as api:
            self.public = f"127.0.0.1:{public.getsockname()[1]}"
            self.api = f"127.0.0.1:{api.getsockname()[1]}"

    def call(self, *args):
        return subprocess.run([KIBAR, *args], cwd=self.folder, check=True, capture_output=True, text=True).stdout

    def rows(self, *args):
        return [json.loads(line) for line in self.call(*args, "--json").splitlines()]

    def start(self, settings, *urls, policy=""):
        listeners = f'public.listen = "{self.public}"\napi.listen = "{self.api}"\n'
        (self.folder / "config.toml").write_text(SETTINGS.replace("policy = {", "policy = {" + policy) + listeners + settings)
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen([KIBAR, "run", *urls], cwd=self.folder, stderr=log)
        self.await_log("started")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def await_log(self, words):
        self.until(lambda: words in (self.folder / "log").read_text())

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.2", 0), Handler)
        self.routes = {}
        self.requests = []
        self.posts = []
        self.url = f"http://127.0.0.2:{self.server_port}"

    def feed(self, path, *titles):
        items = "".join(f"<item><title>{title}</title><link>/{title}</link></item>" for title in titles)
        self.routes[path] = (200, {}, f"<rss version='2.0'><channel><title>Sample</title>{items}</channel></rss>")
        return self.url + path


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append((dict(self.headers), self.rfile.read(int(self.headers["Content-Length"]))))
        self.do_GET()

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
        node.kill()


@pytest.fixture
def site():
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
