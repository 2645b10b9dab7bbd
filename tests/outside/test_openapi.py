"""A client that openapi-python-client generates from the node's own description."""

import importlib
import json
import subprocess
from urllib.request import Request, urlopen


def test_a_generated_client_subscribes_lists_and_reads_problems(node, site, tmp_path, monkeypatch):
    node.start("")
    request = Request(f"http://{node.api}/v1/openapi.json", headers={"Authorization": "Bearer test"})
    (tmp_path / "openapi.json").write_bytes(urlopen(request).read())
    generate = "openapi-python-client generate --path openapi.json --meta none --fail-on-warning"
    subprocess.run(generate.split(), cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    client = importlib.import_module("kibar_client").AuthenticatedClient(f"http://{node.api}", token="test")
    models = importlib.import_module("kibar_client.models")

    def call(operation, **arguments):
        return importlib.import_module(f"kibar_client.api.default.{operation}").sync(client=client, **arguments)

    added = call("add", body=models.AddBody(url=site.feed("/feed", "One"), ref="ada", tags=["News"]))
    assert added.subscription.tags == ["News"]
    assert [source.id for source in call("list_sources", ref="ada").items] == [added.id]
    [entry] = call("list_entries", source=added.id).items
    assert call("get_entry", id=entry.id).title == "One"
    assert call("show_status").entries == 1
    lines = [json.loads(line) for line in call("changes").splitlines()]
    assert [line["type"] for line in lines] == ["source", "subscription", "entry", "cursor"]
    problem = call("add", body=models.AddBody(url=f"{site.url}/missing"))
    assert problem.code == "not-found"
    assert problem.upstream_status == 404
