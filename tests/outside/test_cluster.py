"""Two nodes on one PostgreSQL database. Run under pg_virtualenv."""

import json
import os
import signal
import subprocess
import threading
import time
import uuid
from urllib.request import Request, urlopen

import pytest
from conftest import KIBAR, SETTINGS, Node
from driving import DESK, Console
from playwright.sync_api import expect

pytestmark = pytest.mark.skipif("PGPASSWORD" not in os.environ, reason="needs pg_virtualenv")
# So many sites that each node holds some.
HOSTS = [f"site-{number}.test" for number in range(8)]


@pytest.fixture
def settings():
    name = f"kibar_{uuid.uuid4().hex}"
    subprocess.run(["createdb", name], check=True)
    url = "postgres://{PGUSER}:{PGPASSWORD}@127.0.0.1:{PGPORT}/".format(**os.environ) + name
    names = ", ".join(f'"{host}" = "127.0.0.2"' for host in HOSTS)
    return f'storage.url = "{url}"\nstorage.lease = "4s"\nnetwork.resolve = {{ {names} }}\n'


@pytest.fixture
def nodes(tmp_path, settings):
    nodes = [Node(tmp_path / name) for name in ("first", "second")]
    for number, node in enumerate(nodes):
        node.folder.mkdir()
        node.start(f'{settings}bot.version = "{number}"')
    for node in nodes:
        node.until(lambda node=node: shares(node) == [128, 128])
    yield nodes
    for node in nodes:
        node.kill()


def shares(node):
    return [member["shards"] for member in node.rows("status")[0]["nodes"]]


def urls(site, path):
    return [f"http://{host}:{site.server_port}{path}" for host in HOSTS]


def senders(site):
    """For each host, the nodes that have sent it a request."""
    found = {}
    for _, headers in site.requests:
        found.setdefault(headers["Host"], set()).add(headers["User-Agent"])
    return found


def test_a_command_without_a_node_of_its_own_has_each_host_fetched_by_its_holder(nodes, settings, site, tmp_path):
    visitor = Node(tmp_path)
    (tmp_path / "config.toml").write_text(SETTINGS + settings)
    site.feed("/feed", "One")
    assert [visitor.rows("add", url)[0]["entries"] for url in urls(site, "/feed")] == [1] * len(HOSTS)
    site.feed("/feed", "One", "Two")
    for url in urls(site, "/feed"):
        nodes[0].call("refresh", url, "--wait")
        assert len(nodes[1].rows("entries", url)) == 2
    assert {frozenset(names) for names in senders(site).values()} == {frozenset(["Kibar/0"]), frozenset(["Kibar/1"])}


def test_any_node_resets_and_traces_any_host(nodes, site):
    site.routes["/feed"] = (429, {"Retry-After": "7200"}, "")
    for host in HOSTS:
        nodes[0].call("trace", host)
    (nodes[0].folder / "list.txt").write_text("\n".join(urls(site, "/feed")))
    nodes[0].call("import", "list.txt")
    nodes[0].until(lambda: nodes[0].rows("status")[0]["paused_hosts"] == len(HOSTS))
    assert [nodes[0].rows("hosts", host, "--reset")[0]["paused_until"] for host in HOSTS] == [None] * len(HOSTS)
    nodes[1].await_log("got an answer")


def test_nodes_say_when_their_policies_differ_and_a_stopped_node_hands_its_shards_over(nodes):
    first, second = nodes
    config = second.folder / "config.toml"
    config.write_text(config.read_text() + '\nstorage.keep = "1d"')
    assert f":{first.process.pid}." in second.call("reload").partition("Reload these too")[2]
    first.await_log("another node has a different policy")
    assert "policies differ" in first.call("status")
    metrics = urlopen(Request(f"http://{first.api}/metrics", headers={"Authorization": "Bearer test"})).read().decode()
    assert {"kibar_cluster_policies 2", "kibar_cluster_shards 256", "kibar_node_shards 128"} <= set(metrics.split("\n"))

    second.process.terminate()
    assert second.process.wait() == 0
    first.until(lambda: shares(first) == [256])
    log = (first.folder / "log").read_text()
    assert "silent" not in log
    assert os.environ["PGPASSWORD"] not in log + first.call("config") + json.dumps(first.rows("config"))


def test_a_pause_outlasts_a_change_of_shared_that_reaches_one_node_after_the_other(nodes, site):
    first, second = nodes
    with (second.folder / "config.toml").open("a") as config:
        config.writelines(f'\nhosts."*.{host}".shared = true' for host in HOSTS)
    second.call("reload")
    site.routes["/feed"] = (429, {"Retry-After": "7200"}, "")
    (first.folder / "list.txt").write_text("\n".join(urls(site, "/feed")))
    first.call("import", "list.txt")
    first.until(lambda: first.rows("status")[0]["paused_hosts"] == len(HOSTS))
    first.process.terminate()
    second.until(lambda: shares(second) == [256])
    assert all(second.rows("hosts", host)[0]["paused_until"] for host in HOSTS)


class HeldBack(str):
    """A body that the site sends only once it is released."""

    def __init__(self, _text):
        self.released = threading.Event()

    def encode(self):
        self.released.wait(30)
        return super().encode()


def start(node, *args):
    return subprocess.Popen([KIBAR, *args], cwd=node.folder, stdout=subprocess.DEVNULL)


def asked(site, path):
    return [request for request in site.requests if request[0] == path]


def test_a_check_is_made_again_when_the_node_that_had_it_dies(nodes, site):
    first, second = nodes
    site.feed("/feed", "One")
    body = HeldBack(site.routes["/feed"][2])
    site.routes["/feed"] = (200, {}, body)
    checks = [start(first, "check", url) for url in urls(site, "/feed")]
    first.until(lambda: len(asked(site, "/feed")) == len(HOSTS))
    second.kill()
    body.released.set()
    assert [check.wait(30) for check in checks] == [0] * len(HOSTS)


def test_an_interrupted_command_hands_its_shards_to_the_one_that_waits_for_them(settings, site, tmp_path):
    first, second = commands = [Node(tmp_path / name) for name in ("first", "second")]
    for command in commands:
        command.folder.mkdir()
        (command.folder / "config.toml").write_text(SETTINGS + settings.replace('"4s"', '"5m"'))
    url = site.feed("/feed", "One")
    first.call("add", url)
    body = HeldBack("")
    site.routes["/slow"] = (200, {}, body)
    check = start(first, "check", f"{site.url}/slow")
    first.until(lambda: asked(site, "/slow"))
    refresh = start(second, "refresh", url, "--wait")
    with pytest.raises(subprocess.TimeoutExpired):
        refresh.wait(1.5)
    check.send_signal(signal.SIGINT)
    with pytest.raises(subprocess.TimeoutExpired):
        check.wait(0.5)
    body.released.set()
    assert (check.wait(30), refresh.wait(30), len(asked(site, "/feed"))) == (1, 0, 2)


def test_idle_nodes_write_nothing_but_their_renewals(nodes):
    def transactions():
        return int(subprocess.check_output(["psql", "-XAtc", "SELECT txid_current()", "postgres"]))

    began = time.monotonic()
    before = transactions()
    time.sleep(1)
    # Each of the two renews its lease twice a second.
    assert transactions() - before <= 4 * (time.monotonic() - began) + 5


def test_the_console_lists_the_nodes(browser, nodes):
    console = Console(browser, nodes[0], DESK)
    console.sign_in()
    expect(console.page.locator("td[data-column='Shards']")).to_have_text(["128", "128"])
    console.sees("(this one)")
