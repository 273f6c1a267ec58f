"""Servers with several worker processes."""

import os
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from sortline.core import cgroups
from sortline.model_server import app
from sortline.settings import ServerSettings
from sortline.transports.workers import sizing
from tests.grpc_client import infer_over_grpc
from tests.regressors import READING, REGAIN, publish_regressors
from tests.support import get_metric, run_cli, start_gateway, start_server, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers require Linux")

METER_PATH = "/v1/models/meter/predict"
API_KEY = "k" * 32
NEW_CONNECTION = {"Connection": "close"}  # so that the kernel spreads the requests over the workers
REQUEST_COUNT = 40  # all reach one worker with a probability of 2**-39


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    publish_regressors(directory := tmp_path_factory.mktemp("store"))
    return directory


@pytest.fixture(scope="module")
def service(store):
    with start_server("--store", store, "--model=meter", "--workers=2") as client:
        yield client


def list_worker_pids(server):
    pid = server.process.pid
    child_pids = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(pid) for pid in child_pids if "spawn_main" in read_command_line(pid)]


def read_command_line(pid):
    """Return an empty string if the process has exited."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_text()
    except OSError:
        return ""


def send_readings(server, count=REQUEST_COUNT, headers=NEW_CONNECTION):
    return [server.post(METER_PATH, json=READING, headers=headers) for _ in range(count)]


def count_predictions(server):
    return get_metric(server, "sortline_model_requests_total", model="meter", status="200")


def count_connections(pid, address):
    """Return the number of established TCP connections that process `pid` accepted at `address`."""
    port = int(address.rpartition(":")[2])
    tables = [Path("/proc/net", name) for name in ("tcp", "tcp6")]
    rows = [
        line.split()
        for table in tables
        if table.exists()
        for line in table.read_text().splitlines()
    ]
    sockets = {
        f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "01"
    }
    descriptors = Path(f"/proc/{pid}/fd").iterdir()
    return sum(Path(os.path.realpath(path)).name in sockets for path in descriptors)


@pytest.mark.parametrize(
    ("options", "cpu_count", "memory_gigabytes", "has_gpu", "expected_count"),
    [
        ({}, 2, 64, False, 1),
        ({}, 16, 64, False, 4),
        ({}, 16, 7, False, 2),
        ({}, 16, 1, False, 1),
        ({}, 128, 64, False, sizing.MAX_DEFAULT_WORKERS),
        ({}, 16, 64, True, 1),
        ({"device": "cpu"}, 16, 64, True, 4),
        ({"device": "cuda"}, 16, 64, False, 1),
        ({"model": ["cotton-moisture"]}, 2, 64, True, 2),
        ({"model": ["cotton-moisture"]}, 2, 2, False, 1),
        ({"model": ["cotton-moisture", "waste-detector"]}, 2, 64, False, 1),
        ({"model": ["unknown"]}, 2, 64, False, 1),
    ],
)
def test_default_worker_count_follows_cpus_memory_and_device(
    monkeypatch, options, cpu_count, memory_gigabytes, has_gpu, expected_count
):
    monkeypatch.setattr(sizing, "get_cpu_count", lambda: cpu_count)
    monkeypatch.setattr(os, "sysconf", lambda name: 2**20)  # 1 TiB of physical memory
    monkeypatch.setattr(cgroups, "read_memory_limit", lambda: memory_gigabytes * 2**30)
    monkeypatch.setattr(app, "is_gpu_visible", lambda: has_gpu)
    assert app.compute_default_worker_count(ServerSettings(**options)) == expected_count


def test_startup_messages_are_logged_once(service):
    assert len(list_worker_pids(service)) == 2
    assert set(Counter(service.log().splitlines()).values()) == {1}


def test_metrics_count_every_worker_on_both_protocols(service):
    initial_count = count_predictions(service)
    assert {response.json()["predictions"][0]["value"] for response in send_readings(service)} == {
        REGAIN
    }
    columns = {
        name: [value.encode() if isinstance(value, str) else value]
        for name, value in READING.items()
    }
    for _ in range(10):
        assert "value" in infer_over_grpc(service, "meter", columns)
    assert count_predictions(service) == initial_count + REQUEST_COUNT + 10
    assert get_metric(service, "sortline_batch_size_count") == count_predictions(service)
    assert (
        get_metric(service, "sortline_model_info") == get_metric(service, "sortline_store_up") == 1
    )


def test_second_server_cannot_share_grpc_port(service):
    grpc_port = service.grpc.rpartition(":")[2]
    result = run_cli("serve", "--workers=2", "--port=0", "--grpc-port", grpc_port, exit_code=1)
    assert f"Cannot listen on {service.grpc}" in result.stderr


def test_startup_error_is_reported_once():
    result = run_cli("serve", "--workers=2", "--port=0", "--model=unknown", exit_code=1)
    assert result.stderr.count("There is no model 'unknown'") == 1


def test_gateway_workers_share_rate_limit_and_exit_when_supervisor_is_killed(service):
    with start_gateway([("meter", service.grpc)], "--workers=2", "--rate-limit=5") as gateway:
        start_second = int(time.time())
        status_counts = Counter(response.status_code for response in send_readings(gateway))
        window_count = int(time.time()) - start_second + 1
        assert status_counts.keys() <= {200, 429}
        assert 5 <= status_counts[200] <= 5 * window_count

        assert get_metric(gateway, "sortline_backend_replicas") == 1
        for pid in list_worker_pids(service):  # one stream from each worker of the gateway
            wait_until(lambda pid=pid: count_connections(pid, service.grpc) == 2)

        worker_pids = list_worker_pids(gateway)
        gateway.process.kill()
        wait_until(lambda: not any(map(read_command_line, worker_pids)))


def test_killed_worker_is_replaced_and_its_counters_remain(service):
    send_readings(service)
    initial_count, (killed_pid, _) = count_predictions(service), list_worker_pids(service)
    os.kill(killed_pid, signal.SIGKILL)
    wait_until(lambda: "exited with status -9" in service.log())
    assert all(response.is_success for response in send_readings(service))
    assert count_predictions(service) == initial_count + REQUEST_COUNT
    assert get_metric(service, "sortline_queue_depth") == 0
    wait_until(lambda: len({*list_worker_pids(service)} - {killed_pid}) == 2)


def test_sigterm_drains_every_worker(store):
    env, headers = {"SORTLINE_API_KEYS": f"app:{API_KEY}"}, NEW_CONNECTION | {"X-API-Key": API_KEY}
    with start_server("--store", store, "--model=meter", "--workers=2", env=env) as server:
        server.process.terminate()
        wait_until(lambda: server.get("/readyz").status_code == 503)
        assert all(response.is_success for response in send_readings(server, 5, headers))
        assert server.process.wait(60) == 0
