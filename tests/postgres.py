"""Fixtures that provide empty databases: SQLite files, and a real PostgreSQL on loopback."""

import asyncio
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import asyncpg
import pytest

from tests.support import get_free_port, require_program, wait_until


class PostgresServer:
    """A password-protected PostgreSQL cluster in `directory`, on a free port.

    Without `fsync`, data survives a crash of the server but not of the machine.
    """

    password = "postgres-test-password"

    def __init__(self, directory, fsync):
        self._fsync = fsync
        self.port, self._directory = get_free_port(), directory
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(directory, self._user)
        (directory / "password").write_text(self.password)
        options = "-D data -U sortline -A scram-sha-256 --pwfile password -E UTF8 --no-sync"
        assert self._start_program("initdb", options + " --no-locale").wait() == 0

    def get_url(self, database_name="postgres"):
        """Return the URL of a database, with the password."""
        return f"postgresql://sortline:{self.password}@127.0.0.1:{self.port}/{database_name}"

    def start(self):
        """Start the server, and wait until it accepts queries."""
        options = f"-D data -h 127.0.0.1 -p {self.port} -c unix_socket_directories="
        self.process = self._start_program("postgres", f"{options} -c fsync={self._fsync}")
        wait_until(self._is_responding)

    def stop(self):
        """Shut down immediately, as in a crash: the next start replays the write-ahead log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def create_database(self):
        """Create an empty database, and return its URL."""
        name = f"test_{uuid.uuid4().hex}"
        self._execute_statement(f"CREATE DATABASE {name}")
        return self.get_url(name)

    def _start_program(self, name, options):
        return subprocess.Popen(
            [require_program(name), *options.split()],
            cwd=self._directory,
            user=self._user,
            stdout=subprocess.DEVNULL,
        )

    def _execute_statement(self, statement):
        async def execute_statement():
            connection = await asyncpg.connect(self.get_url())
            await connection.execute(statement)
            await connection.close()

        asyncio.run(execute_statement())

    def _is_responding(self):
        with suppress(OSError, asyncpg.CannotConnectNowError):
            self._execute_statement("SELECT 1")
            return True


@contextmanager
def start_postgres(fsync=False):
    """Yield a running `PostgresServer`, and delete its data afterwards."""
    # pytest's temporary directories are not accessible to another user.
    with tempfile.TemporaryDirectory(prefix="sortline-postgres-") as directory:
        server = PostgresServer(Path(directory), fsync)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres_server():
    """The `PostgresServer` that all tests share. A test that stops it must start it again."""
    with start_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """The URL of an empty database, once for each supported kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/sortline.db"
    return request.getfixturevalue("postgres_server").create_database()
