import time

from tests.classifiers import publish_colour_model
from tests.gateway.traffic import generate_traffic, get_model_server_options, get_served_version
from tests.support import get_metric, run_cli, start_gateway, start_server, wait_until

LABELS_BY_VERSION = {"1": "red", "2": "rouge"}


def wait_for_version(version, servers):
    wait_until(lambda: all(get_served_version(server) == version for server in servers))


def test_gateway_returns_no_stale_result_after_promotion_or_rollback(colour_store, redis_server):
    options = get_model_server_options(colour_store)
    with (
        start_server(*options) as first_replica,
        start_server(*options) as second_replica,
        start_gateway(
            [("colours", first_replica.grpc), ("colours", second_replica.grpc)],
            f"--redis={redis_server.url}",
        ) as gateway,
        generate_traffic(gateway) as responses,
    ):
        replicas = first_replica, second_replica
        for command, expected_version in [
            (("promote", "colours", "2", "--force"), "2"),
            (("rollback", "colours"), "1"),
        ]:
            run_cli("models", *command, "--store", colour_store)
            wait_for_version(expected_version, [gateway])
            switched_at = time.monotonic()
            wait_for_version(expected_version, replicas)
            responses.wait_for_responses()
            assert {
                response.json()["version"]
                for response in responses
                if response.sent_at > switched_at
            } == {expected_version}

        publish_colour_model(colour_store)
        (colour_store / "colours/3/model.onnx").write_bytes(b"corrupt")
        (colour_store / "pointer").write_text('{"version": "3", "previous": ["1"]}')
        (colour_store / "pointer").replace(colour_store / "colours/default.json")
        metric_name = "sortline_version_refusals_total"
        wait_until(lambda: all(get_metric(replica, metric_name) for replica in replicas))
        assert get_served_version(gateway) == "1"
        assert "does not match its digest" in first_replica.log()
    for response in responses:
        assert response.json()["label"] == LABELS_BY_VERSION[response.json()["version"]]


def test_pinned_version_overrides_default(colour_store):
    with start_server(*get_model_server_options(colour_store), "--pin", "colours=2") as server:
        assert get_served_version(server) == "2"
        assert server.get("/v1/models/colours").json()["version"] == "2"
