"""examples/reader_backend.py, while it and its node are killed and the node is restored."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BACKEND = [sys.executable, Path(__file__).parents[2] / "examples/reader_backend.py"]


class Backend:
    def __init__(self, node):
        self.options = {"cwd": node.folder, "env": {"KIBAR_API": f"http://{node.api}", "KIBAR_TOKEN": "test"}}
        self.follower = subprocess.Popen([*BACKEND, "follow"], **self.options)

    def call(self, *args):
        return subprocess.run([*BACKEND, *args], check=True, stdout=subprocess.PIPE, text=True, **self.options).stdout

    def timeline(self, user):
        return sorted((title, entry) for entry, title in map(str.split, self.call("timeline", user).splitlines()))

    def titles(self, user):
        return [title for title, _ in self.timeline(user)]

    def kill(self):
        self.follower.kill()
        self.follower.wait()

    def restart(self):
        self.kill()
        self.follower = subprocess.Popen([*BACKEND, "follow"], **self.options)


@pytest.fixture
def backend(node):
    node.start("")
    backend = Backend(node)
    yield backend
    backend.kill()


def test_each_user_keeps_their_timeline_through_a_kill_and_a_restore(node, site, backend):
    shared = site.feed("/shared", "One")
    backend.call("subscribe", "ada", shared)
    backend.call("subscribe", "bob", shared)
    node.until(lambda: backend.titles("bob") == ["One"])
    [first] = backend.timeline("ada")
    node.call("backup", "backup")

    backend.call("unsubscribe", "bob", shared)
    backend.call("subscribe", "bob", site.feed("/own", "Own"))
    node.kill()
    backend.restart()
    node.start("")
    node.call("refresh", site.feed("/shared", "Two", "One"))
    node.until(lambda: backend.titles("ada") == ["One", "Two"] and backend.titles("bob") == ["Own"])

    node.kill()
    shutil.rmtree(node.folder / "data")
    node.call("restore", "backup")
    node.start("")
    node.call("refresh", site.feed("/shared", "Three", "Two", "One"))
    node.until(lambda: backend.titles("ada") == ["One", "Three", "Two"] and backend.titles("bob") == ["Own"])
    assert first in backend.timeline("ada")


def test_a_held_source_goes_on_with_its_replacement_and_a_star_yields_to_a_purge(node, site, backend):
    backend.call("subscribe", "ada", site.feed("/old", "One"))
    node.call("publisher", "prefer", "127.0.0.2", site.feed("/new", "Two", "One"))
    node.until(lambda: backend.titles("ada") == ["One", "Two"])
    backend.call("star", "ada", backend.timeline("ada")[0][1])
    node.call("publisher", "block", "127.0.0.2", "--purge")
    node.until(lambda: backend.titles("ada") == [])
