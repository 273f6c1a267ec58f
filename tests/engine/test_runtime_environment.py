"""The device, thread count and telemetry setting of ONNX Runtime."""

import os
import subprocess
import sys

from sortline.engine import executors
from tests.support import get_metric

DETECTOR = "waste-detector"


def test_model_info_metric_reports_device(server):
    device = server.get(f"/v1/models/{DETECTOR}").json()["device"]
    assert get_metric(server, "sortline_model_info", model=DETECTOR, device=device) == 1


def test_cpu_count_follows_cgroup_quota(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(executors, "read_cpu_quota", lambda: 2)
    assert executors.get_cpu_count.__wrapped__() == 2


def test_onnxruntime_telemetry_is_disabled_before_import():
    code = "import os, sys, sortline; print(os.environ['ORT_DISABLE_TELEMETRY'], *sys.modules)"
    env = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    telemetry_flag, *module_names = subprocess.check_output(
        [sys.executable, "-c", code], env=env, text=True
    ).split()
    assert telemetry_flag == "1" and "onnxruntime" not in module_names
