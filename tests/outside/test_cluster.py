"""Two nodes on one PostgreSQL database. Run under pg_virtualenv."""

import json
import os
import subprocess
import uuid
from urllib.request import Request, urlopen

import pytest
from conftest import SETTINGS, Node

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
    second.call("reload")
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
