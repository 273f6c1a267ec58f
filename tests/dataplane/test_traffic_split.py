from sortline.artifacts.store import ModelStore
from tests.gateway.traffic import (
    PREDICT_PATH,
    create_unique_image,
    get_model_server_options,
    get_red_image,
    get_served_version,
)
from tests.support import get_metric, start_gateway, start_server, wait_until


def test_canary_serves_its_share_of_requests_that_name_no_version(colour_store):
    with (
        start_server(*get_model_server_options(colour_store)) as model_server,
        start_gateway([("colours", model_server.grpc)], "--canary", "colours=2:0.25") as gateway,
    ):
        wait_until(lambda: get_served_version(gateway) == "2")
        assert 50 < [get_served_version(gateway) for _ in range(400)].count("2") < 150
        for _ in range(30):
            response = gateway.post(f"{PREDICT_PATH}?version=1", content=get_red_image())
            assert response.json()["label"] == "red"


def test_shadow_is_only_compared_and_corrupt_canary_gets_no_traffic(colour_store):
    store = ModelStore(str(colour_store))
    store.publish(store.open("colours").manifest, {"model.onnx": b"invalid graph"}, "9")
    options = "--shadow", "colours=2", "--canary", "colours=9:1"
    with start_server("--model=colours", "--store", colour_store, *options) as server:

        def count_comparisons(result, expected_version):
            response = server.post(PREDICT_PATH, content=create_unique_image())
            assert response.json()["version"] == expected_version
            metric_name = "sortline_shadow_comparisons_total"
            return get_metric(server, metric_name, version="2", result=result)

        wait_until(lambda: count_comparisons("disagree", expected_version="1") >= 3)
        assert count_comparisons("agree", expected_version="1") == 0
        assert "colours 9 gets no traffic" in server.log()
        store.set_default("colours", "2")
        wait_until(lambda: get_served_version(server) == "2")
        wait_until(lambda: count_comparisons("agree", expected_version="2"))
