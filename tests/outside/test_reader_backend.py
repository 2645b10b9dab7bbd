"""examples/reader_backend.py, while it and its node are killed and the node is restored."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BACKEND = [sys.executable, Path(__file__).parents[2] / "examples/reader_backend.py"]
TOKEN = 'api.tokens.reader-app = { token = "app", role = "subscribe" }'


class Backend:
    def __init__(self, node):
        self.options = {"cwd": node.folder, "env": {"KIBAR_API": f"http://{node.api}", "KIBAR_TOKEN": "app"}}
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
    node.start(TOKEN)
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
    node.start(TOKEN)
    node.call("refresh", site.feed("/shared", "Two", "One"))
    node.until(lambda: backend.titles("ada") == ["One", "Two"] and backend.titles("bob") == ["Own"])

    node.kill()
    shutil.rmtree(node.folder / "data")
    node.call("restore", "backup")
    node.start(TOKEN)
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


def test_a_star_outlives_the_last_subscriber(node, site, backend):
    feed = site.feed("/feed", "Two", "One")
    backend.call("subscribe", "ada", feed)
    node.until(lambda: backend.titles("ada") == ["One", "Two"])
    backend.call("star", "ada", backend.timeline("ada")[0][1])
    backend.call("unsubscribe", "ada", feed)
    backend.call("subscribe", "ada", site.feed("/later", "Later"))
    node.until(lambda: "Later" in backend.titles("ada"))
    assert backend.titles("ada") == ["Later", "One"]


def test_a_private_feed_stays_private_through_an_upload_and_a_restore(node, site, backend):
    node.call("backup", "backup")
    paid = site.feed("/paid?key=hush", "Paid")
    backend.call("subscribe_privately", "ada", paid)
    outlines = "".join(f"<outline xmlUrl='{url}'/>" for url in [paid, site.feed("/open", "Open"), "nonsense"])
    (node.folder / "feeds.opml").write_text(f"<opml><body>{outlines}</body></opml>")
    assert backend.call("upload", "ada", "feeds.opml") == "Subscribed to 2 feeds, and rejected 1\n"
    node.until(lambda: backend.titles("ada") == ["Open", "Paid"])
    assert ["Paid" in backend.call("search", user, "paid") for user in ("ada", "eve")] == [True, False]
    assert "/open" in backend.call("download", "ada")
    with pytest.raises(subprocess.CalledProcessError):
        backend.call("star", "eve", backend.timeline("ada")[1][1])

    node.kill()
    shutil.rmtree(node.folder / "data")
    node.call("restore", "backup")
    node.start(TOKEN)
    node.until(lambda: len(node.rows("sources", "--ref", "ada")) == 2)
    assert "hush" not in node.call("export")
