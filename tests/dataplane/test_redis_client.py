"""The Redis health check, against real servers that all reply to PING."""

import asyncio
import logging
from contextlib import asynccontextmanager

import pytest
from prometheus_client import REGISTRY

from sortline.dataplane import redis_client
from sortline.dataplane.redis_client import RedisClient
from tests.support import get_free_port, wait_until


@pytest.fixture(autouse=True)
def _short_intervals(monkeypatch, caplog):
    monkeypatch.setattr(redis_client, "HEALTH_CHECK_INTERVAL_SECONDS", 0.05)
    monkeypatch.setattr(redis_client, "RECONNECT_DELAY_SECONDS", 0.05)
    monkeypatch.setattr(redis_client, "COMMAND_TIMEOUT_SECONDS", 10)
    caplog.set_level(logging.WARNING, redis_client.__name__)


@asynccontextmanager
async def run_client(url):
    client = RedisClient(url)
    client_task = asyncio.create_task(client.run())
    try:
        async with asyncio.timeout(60):
            await client.connection_attempted.wait()
            yield client
    finally:
        client_task.cancel()
        await asyncio.wait([client_task])


def is_reported_up():
    return REGISTRY.get_sample_value("sortline_redis_up") == 1


def assert_reported_down(server, caplog, expected_cause):
    async def check_client():
        async with run_client(server.url) as client:
            await asyncio.sleep(0.3)  # several health checks, which must log the cause only once
            assert not is_reported_up()
            assert await client.execute_command("GET", "key") is None

    assert server.client.ping()
    asyncio.run(check_client())
    (message,) = caplog.messages
    assert expected_cause in message and server.password not in message


def start_cluster_node(start_redis):
    options = "--cluster-enabled", "yes", "--cluster-require-full-coverage", "no"
    bus_port = get_free_port()
    node = start_redis(*options, "--cluster-port", bus_port)
    node.bus_port = bus_port
    return node


def test_read_only_replica_is_reported_down(start_redis, redis_server, caplog):
    primary_options = "--replicaof", "127.0.0.1", redis_server.port
    replica = start_redis(*primary_options, "--masterauth", redis_server.password)
    assert_reported_down(replica, caplog, "read-only replica")


def test_sentinel_is_reported_down(start_redis, caplog):
    assert_reported_down(start_redis("--sentinel"), caplog, "Sentinel")


def test_cluster_node_without_slots_is_reported_down(start_redis, caplog):
    assert_reported_down(start_cluster_node(start_redis), caplog, "Redis Cluster node")


def test_every_shard_of_healthy_cluster_is_reported_down(start_redis, caplog):
    first_node, second_node = nodes = [start_cluster_node(start_redis) for _ in range(2)]
    first_node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
    second_node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
    second_address = "127.0.0.1", second_node.port, second_node.bus_port
    first_node.client.execute_command("CLUSTER", "MEET", *second_address)

    def is_cluster_ready():
        states = [node.client.cluster("INFO") for node in nodes]
        return all(
            (state["cluster_state"], state["cluster_slots_ok"]) == ("ok", "16384")
            for state in states
        )

    wait_until(is_cluster_ready)
    for node in nodes:
        caplog.clear()
        assert_reported_down(node, caplog, "Redis Cluster node")


@pytest.mark.parametrize(
    ("command", "expected_cause"),
    [
        ("CONFIG SET min-replicas-to-write 1", "NOREPLICAS"),
        ("ACL SETUSER default -set", "'set' command"),
        ("ACL SETUSER default -get", "'get' command"),
    ],
)
def test_primary_is_reported_down_when_it_rejects_commands(
    redis_server, caplog, command, expected_cause
):
    redis_server.client.execute_command(*command.split())
    assert_reported_down(redis_server, caplog, expected_cause)


def test_status_follows_demotion_and_promotion_under_continuous_reads(start_redis, caplog):
    server, new_primary = start_redis(), start_redis()

    async def fail_over():
        async with run_client(server.url) as client:
            assert is_reported_up() and server.client.dbsize() == 0
            server.client.replicaof("127.0.0.1", new_primary.port)
            while is_reported_up():
                await client.execute_command("GET", "key")
            assert "read-only replica" in caplog.text
            server.client.replicaof("NO", "ONE")
            while not await client.execute_command("SET", "key", "value"):
                await asyncio.sleep(0.01)
            assert is_reported_up()

    asyncio.run(fail_over())


def test_full_redis_stays_up_and_serves_reads(redis_server):
    redis_server.client.set("key", "value")
    redis_server.client.config_set("maxmemory", 1)

    async def check_client():
        async with run_client(redis_server.url) as client:
            assert await client.execute_command("SET", "other", "value") is None
            assert await client.execute_command("GET", "key") == b"value"
            assert is_reported_up()

    asyncio.run(check_client())
