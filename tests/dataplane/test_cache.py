import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sortline.dataplane.cache_backends import MemoryCache
from tests.gateway.traffic import (
    PREDICT_PATH,
    create_unique_image,
    generate_traffic,
    get_model_server_options,
    get_red_image,
)
from tests.images import encode_can_image
from tests.support import get_metric, start_gateway, start_server, wait_until

MODEL_REQUESTS = "sortline_model_requests_total"


def get_cache_header(server, image, **query):
    return server.post(PREDICT_PATH, content=image, params=query).headers["x-cache"]


def is_caching(server):
    image = create_unique_image()
    return [get_cache_header(server, image) for _ in range(2)] == ["miss", "hit"]


def test_identical_concurrent_requests_run_model_once(server):
    path, image = "/v1/models/water-surface/predict", encode_can_image() + b"x"
    initial_count = get_metric(server, MODEL_REQUESTS, model="water-surface")
    with ThreadPoolExecutor(100) as pool:
        responses = list(pool.map(lambda _: server.post(path, content=image), range(100)))
    assert get_metric(server, MODEL_REQUESTS, model="water-surface") == initial_count + 1
    assert sorted(response.headers["x-cache"] for response in responses) == ["hit"] * 99 + ["miss"]
    assert len({response.json()["request_id"] for response in responses}) == 100
    assert len({str(response.json()["scores"]) for response in responses}) == 1


def test_cache_hit_uses_city_and_site_of_current_request(server):
    image = encode_can_image() + b"y"
    first_response = server.post("/v1/sort?site=a", content=image)
    second_response = server.post("/v1/sort?site=b&city=shanghai", content=image)
    assert first_response.headers["x-cache"] == "miss"
    assert second_response.headers["x-cache"] == "hit"
    assert (second_response.json()["site"], second_response.json()["city"]) == ("b", "shanghai")
    assert first_response.json()["items"][0]["box"] == second_response.json()["items"][0]["box"]


def test_regression_results_are_not_cached(server):
    row = {"temperature_c": 20, "humidity_pct": 65, "resistance_ohm": 1e8}
    row |= {"staple": "fine", "picking": "hand", "version": "demo"}
    response = server.post("/v1/models/cotton-moisture/predict", json=row)
    assert (response.status_code, response.headers["x-cache"]) == (200, "off")


def test_gateways_share_cache_and_tolerate_redis_outages(colour_store, redis_server):
    options, image = ("--redis", redis_server.url, "--cache-seconds", 600), get_red_image()
    with (
        start_server(*get_model_server_options(colour_store)) as model_server,
        start_gateway([("colours", model_server.grpc)], *options) as gateway,
    ):
        with start_gateway([("colours", model_server.grpc)], *options) as second_gateway:
            get_cache_header(second_gateway, image)
            wait_until(lambda: redis_server.client.dbsize() == 1)
        wait_until(lambda: get_cache_header(gateway, image) == "hit")
        assert get_metric(model_server, MODEL_REQUESTS) <= 2
        assert get_cache_header(gateway, image, tiles=2) == "miss"
        assert get_cache_header(gateway, image, version=2) == "miss"
        assert gateway.post(PREDICT_PATH, content=b"text").status_code == 415
        keys = redis_server.client.keys()
        assert len(keys) == 3 and all(0 < redis_server.client.ttl(key) <= 600 for key in keys)

        redis_server.client.mset(dict.fromkeys(keys, b"{invalid json"))
        send_signal = redis_server.process.send_signal
        outages = [
            (partial(send_signal, signal.SIGSTOP), partial(send_signal, signal.SIGCONT)),
            (redis_server.kill, redis_server.start),
        ]
        with generate_traffic(gateway) as responses:
            for start_outage, end_outage in outages:
                start_outage()
                wait_until(lambda: get_metric(gateway, "sortline_redis_up") == 0)
                responses.wait_for_responses()
                end_outage()
                wait_until(lambda: is_caching(gateway))
            redis_server.client.config_set("maxmemory", 1)
        assert {response.json()["label"] for response in responses} == {"red"}
        assert redis_server.password not in gateway.log()


def test_memory_cache_evicts_least_recently_used_entries():
    cache = MemoryCache(ttl_seconds=60, max_bytes=5000)
    for key in "abcdefgh":
        cache.put(key, b"x" * 1000)
        asyncio.run(cache.get("a"))
    assert [key for key in "abcdefgh" if asyncio.run(cache.get(key))] == ["a", "g", "h"]


def test_memory_cache_skips_value_larger_than_max_bytes():
    cache = MemoryCache(ttl_seconds=60, max_bytes=5000)
    cache.put("small", b"x")
    cache.put("large", b"x" * 5000)
    assert [asyncio.run(cache.get(key)) for key in ("small", "large")] == [b"x", None]


def test_memory_cache_returns_none_when_entry_has_expired():
    cache = MemoryCache(ttl_seconds=-1)
    cache.put("key", b"x")
    assert asyncio.run(cache.get("key")) is None
