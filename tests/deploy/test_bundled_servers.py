"""The start-up scripts of the bundled PostgreSQL and Redis, run with the real programs."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import redis

from tests.deploy.tools import CHART_DIRECTORY
from tests.support import get_free_port, require_program, wait_until

PASSWORD = 'it\'s a "pass\\word" $HOME; `id`'
USER = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.


@pytest.fixture
def volume():
    """An empty directory that USER owns. pytest's own are not accessible to another user."""
    with tempfile.TemporaryDirectory(prefix="sortline-volume-") as directory:
        if USER:
            shutil.chown(directory, USER)
        yield Path(directory)


@contextmanager
def start_script(name, volume, password, *arguments, user=None):
    """Run script `name` as the chart does. SIGQUIT stops PostgreSQL as a crash does."""
    command = ["sh", "-c", (CHART_DIRECTORY / name).read_text(), name, *map(str, arguments)]
    env = {"PASSWORD": password, "PGDATA": str(volume / "data"), "PGHOST": str(volume)}
    with subprocess.Popen(command, env=os.environ | env, cwd=volume, user=user) as process:
        try:
            yield process
        finally:
            # Redis has no handler for SIGQUIT, which a background job inherits as ignored.
            process.send_signal(signal.SIGTERM if name == "redis.sh" else signal.SIGQUIT)


@contextmanager
def start_postgresql(volume, password):
    """Yield a function that runs a statement over TCP and returns the completed `psql`."""
    psql, port = require_program("psql"), str(get_free_port())

    def run_statement(statement, user="sortline", password=password):
        command = [psql, "-h127.0.0.1", f"-p{port}", f"-U{user}", "-XAtc", statement, "sortline"]
        return subprocess.run(command, env={"PGPASSWORD": password}, capture_output=True, text=True)

    options = "-h", "127.0.0.1", "-p", port
    with start_script("postgresql.sh", volume, password, *options, user=USER) as process:
        wait_until(lambda: process.poll() is not None or run_statement("SELECT 1").returncode == 0)
        assert process.poll() is None
        yield run_statement


def test_postgresql_retains_data_after_crash_and_password_change(volume):
    subprocess.run(["mkdir", "-p", "data.partial/interrupted"], cwd=volume, user=USER, check=True)
    with start_postgresql(volume, "first") as run_statement:
        run_statement("CREATE TABLE records AS SELECT 7 AS number").check_returncode()
    (volume / "data").chmod(0o2770)  # as the kubelet does for fsGroup

    with start_postgresql(volume, PASSWORD) as run_statement:
        assert run_statement("SELECT number FROM records").stdout == "7\n"
        assert run_statement("SHOW is_superuser").stdout == "off\n"
        assert "authentication failed" in run_statement("SELECT 1", password="first").stderr
        assert "no pg_hba.conf entry" in run_statement("SELECT 1", user="postgres").stderr


def test_redis_requires_password_with_special_characters(tmp_path):
    require_program("redis-server")
    port = get_free_port()
    client = redis.Redis("127.0.0.1", port, password=PASSWORD, retry=None, decode_responses=True)

    def get_configuration():
        with suppress(redis.ConnectionError):
            return client.config_get("requirepass", "save")

    with start_script("redis.sh", tmp_path, PASSWORD, "--bind", "127.0.0.1", "--port", port):
        assert wait_until(get_configuration) == {"requirepass": PASSWORD, "save": ""}
        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", port, retry=None).ping()
