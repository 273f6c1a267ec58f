"""Helpers that run the sortline command and its servers as subprocesses."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "sortline"]


def run_cli(*arguments, exit_code=0, env=None, cwd=None):
    """Run `sortline`, assert `exit_code` and no traceback, and return the completed process."""
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=900,
    )
    assert result.returncode == exit_code, result.stdout + result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def parse_json_lines(result):
    """Return the JSON objects on the standard output of the completed process `result`."""
    return [json.loads(line) for line in result.stdout.splitlines()]


def require_program(name):
    """Return the path of the executable `name`, or skip the test if it is not on PATH."""
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def get_free_port():
    """Return a loopback TCP port that is currently unused."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def open_socket(server):
    """Return a TCP connection to the HTTP port of `server`."""
    return socket.create_connection((server.base_url.host, server.base_url.port), 60)


def wait_until(condition, timeout_seconds=60):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition not met within {timeout_seconds} s"
        time.sleep(0.05)
    return result


def get_metric(client, name, **labels):
    """Return the sum of the samples of metric `name` that have all of `labels`."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


@contextmanager
def start_server(*arguments, env=None, command="serve", verify=True):
    """Start a server on free ports and yield an HTTP client for it.

    The client also has `process`, `grpc` (the gRPC address) and `log()` (the server's stderr).
    """
    with tempfile.TemporaryDirectory() as directory, (Path(directory) / "log").open("w") as log:
        command_line = [*COMMAND, command, "--port", "0", *map(str, arguments)]
        process = subprocess.Popen(command_line, stderr=log, env=os.environ | (env or {}))
        read_log = Path(log.name).read_text

        def match_ready_message():
            assert process.poll() is None, read_log()
            return re.search(r'gRPC on ([^"\s]+).*Ready on ([^"\s]+)["\n]', read_log(), re.S)

        try:
            grpc_address, url = wait_until(match_ready_message, 180).groups()
            with httpx.Client(base_url=url, timeout=120, trust_env=False, verify=verify) as client:
                client.process, client.grpc, client.log = process, grpc_address, read_log
                yield client
        finally:
            process.kill()
            process.wait()
        assert "Traceback" not in read_log(), read_log()


def start_gateway(backends, *arguments, **options):
    """Like `start_server`, for a gateway. `backends` are (model name, gRPC address) pairs."""
    backend_options = [f"--backend={name}={address}" for name, address in backends]
    return start_server(*backend_options, *arguments, command="gateway", **options)
