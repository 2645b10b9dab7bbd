"""The alert rules, run by promtool on what a real node's /metrics holds."""

import json
import subprocess
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

RULES = Path(__file__).parents[2] / "packaging/alerts.yml"
LATE_POLLS = {"kibar_schedule_lag_seconds_count": "0+10x180", 'kibar_schedule_lag_seconds_bucket{le="900"}': "0+5x180"}
FAULTS = {
    None: {},
    "KibarDown": {"up": "0x180"},
    "KibarOffline": {"kibar_offline": "1x180", "kibar_stopped": "1x180"},
    "KibarStopped": {"kibar_stopped": "1x180"},
    "KibarDatabaseAway": {"kibar_database_away": "1x180", "kibar_stopped": "1x180"},
    "KibarWritesBlocked": {"kibar_write_wait_seconds": "40x180", "kibar_stopped": "1x180"},
    "KibarDiskLow": {"kibar_disk_free_bytes": "1500000x180"},
    "KibarLagging": LATE_POLLS,
    "KibarSourcesFailing": {'kibar_sources{state="failing"}': "1x180"},
    "KibarSourcesStale": {'kibar_source_warnings{warning="stale"}': "1x180"},
    "KibarWebhookFailing": {"kibar_webhook_failing": "1x180"},
    "KibarShardsUnheld": {"kibar_cluster_shards": "128x180"},
    "KibarPoliciesDiffer": {"kibar_cluster_policies": "2x180"},
}
# Only a node of a cluster has these. test_cluster.py checks their names.
CLUSTER = [("kibar_cluster_shards", 256), ("kibar_cluster_policies", 1)]


@pytest.fixture
def healthy(node, site):
    """Each series of a healthy node, with its value held for three hours."""
    site.routes["/in"] = (204, {}, "")
    node.start(f'webhook = {{ url = "{site.url}/in", secret = "whsec_c2VjcmV0" }}', site.feed("/feed", "One"))
    node.until(lambda: node.rows("entries"))
    text = urlopen(Request(f"http://{node.api}/metrics", headers={"Authorization": "Bearer test"})).read().decode()
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    samples = [line.split(" ") for line in text.splitlines() if not line.startswith("#")]
    return {name: f"{value}x180" for name, value in [*samples, *CLUSTER, ("up", 1)]}


def with_job(series):
    return series.replace("{", '{job="kibar",') if "{" in series else series + '{job="kibar"}'


def test_each_fault_fires_its_alert_and_no_other(healthy, tmp_path):
    tests = []
    for alert, fault in FAULTS.items():
        assert fault.keys() <= healthy.keys()
        firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
        query = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "2h", "exp_samples": firing}
        series = [{"series": with_job(name), "values": values} for name, values in (healthy | fault).items()]
        tests.append({"interval": "1m", "input_series": series, "promql_expr_test": [query]})
    (tmp_path / "tests.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    subprocess.run(["promtool", "check", "rules", RULES], check=True)
    subprocess.run(["promtool", "test", "rules", tmp_path / "tests.yml"], check=True)
