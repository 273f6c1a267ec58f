"""Fixtures that run real redis-server processes on loopback."""

import subprocess
from contextlib import suppress

import pytest
import redis

from tests.support import get_free_port, require_program, wait_until


class RedisServer:
    """A password-protected redis-server on a free port, with `client` connected to it."""

    password = "redis-test-password"

    def __init__(self, directory):
        self.port, self._directory = get_free_port(), directory
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, retry=None)

    def start(self, *options):
        """Start the process with the extra command-line `options`, and wait until it responds."""
        config_path = self._directory / "redis.conf"  # a Sentinel requires a writable file
        config_path.write_text(f"bind 127.0.0.1\nport {self.port}\nrequirepass {self.password}\n")
        self.process = subprocess.Popen(
            [require_program("redis-server"), config_path, *map(str, options)],
            cwd=self._directory,
            stdout=subprocess.DEVNULL,
        )
        wait_until(self._is_responding)

    def kill(self):
        """Terminate the process with SIGKILL, so that it saves no data."""
        self.process.kill()
        self.process.wait()

    def _is_responding(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


@pytest.fixture
def start_redis(tmp_path_factory):
    """A function that starts a `RedisServer` with the given options and returns it."""
    servers = []

    def start_redis(*options):
        server = RedisServer(tmp_path_factory.mktemp("redis"))
        server.start(*options)
        servers.append(server)
        return server

    yield start_redis
    for server in servers:
        server.kill()


@pytest.fixture
def redis_server(start_redis):
    """A running standalone `RedisServer`."""
    return start_redis()
