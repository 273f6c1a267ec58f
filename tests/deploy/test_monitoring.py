import json
import re
import socket

import pytest
import yaml
from prometheus_client import Counter, Gauge, Histogram

from sortline.core import metrics
from tests.deploy.tools import MONITORING_DIRECTORY, run_program
from tests.support import ROOT, start_server

RULES = yaml.safe_load((MONITORING_DIRECTORY / "alerts.yaml").read_text())["groups"][0]["rules"]
RULE_TESTS_PATH = ROOT / "tests/deploy/alerts.yaml"
QUERIES = [rule["expr"] for rule in RULES] + [
    re.sub(r"\$__\w+", "5m", target["expr"])
    for dashboard_path in sorted(MONITORING_DIRECTORY.glob("dashboards/*.json"))
    for panel in json.loads(dashboard_path.read_text())["panels"]
    for target in panel["targets"]
]


@pytest.fixture(scope="module")
def exposed_series(tmp_path_factory):
    """The series names that a running server with a watcher declares in /metrics."""
    directory = tmp_path_factory.mktemp("server")
    (directory / "cameras.yaml").write_text("cameras: []")
    options = [
        "--model=cotton-moisture",
        f"--cameras={directory}/cameras.yaml",
        f"--database=sqlite:///{directory}/sortline.db",
        f"--spool={directory}/spool",
    ]
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        redis_url = f"redis://127.0.0.1:{non_listening_socket.getsockname()[1]}"
        with start_server(*options, "--redis", redis_url) as client:
            exposition = client.get("/metrics").text
    return {
        name + suffix
        for name, metric_type in re.findall(r"^# TYPE (\S+) (\S+)", exposition, re.MULTILINE)
        for suffix in (("_bucket", "_sum", "_count") if metric_type == "histogram" else ("",))
    }


def test_queries_are_valid_promql(tmp_path):
    rules = [{"record": f"query{index}", "expr": query} for index, query in enumerate(QUERIES)]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "a", "rules": rules}]}))
    output = run_program("promtool", "check", "rules", tmp_path / "rules.yaml")
    assert f"{len(QUERIES)} rules found" in output


def test_queries_reference_only_exposed_metrics(exposed_series):
    for query in QUERIES:
        names = set(re.findall(r"(\w+)\{job=", query))
        assert names and names <= exposed_series | {"up"}, query
        assert set(re.findall(r"sortline_\w+", query)) <= names, query


def test_queries_reference_only_declared_labels():
    labels_by_metric = {
        metric._name: metric._labelnames
        for metric in vars(metrics).values()
        if isinstance(metric, Counter | Gauge | Histogram)
    }
    for query in QUERIES:
        declared_labels = {
            label for name, labels in labels_by_metric.items() if name in query for label in labels
        }
        used_labels = re.findall(r'(\w+)(?:=~?|![=~])"', query)
        used_labels += re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
        assert set(used_labels) <= declared_labels | {"job", "component", "instance", "le"}, query


def test_alerts_pass_promtool_unit_tests():
    run_program("promtool", "test", "rules", RULE_TESTS_PATH)


def test_every_alert_has_runbook_entry_and_unit_test():
    runbook = (ROOT / "docs/runbook.md").read_text(encoding="utf-8")
    assert re.findall(r"^## (\w+)$", runbook, re.MULTILINE) == [rule["alert"] for rule in RULES]
    for rule in RULES:
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{rule['alert'].lower()}"
        assert f'alertname="{rule["alert"]}"' in RULE_TESTS_PATH.read_text()


def test_prometheus_configuration_is_valid():
    run_program("promtool", "check", "config", "--syntax-only", "deploy/prometheus.yaml")
