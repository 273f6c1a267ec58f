"""The gateway's throughput overhead and cache latency."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import count, cycle

from prometheus_client.parser import text_string_to_metric_families

from benchmarks import servers
from benchmarks.comparison import Comparison, RoundConfig, compute_percentiles
from benchmarks.load import LoadError, generate_load
from benchmarks.peers.pipelines import Json
from benchmarks.servers import Server
from benchmarks.workloads import DETECTOR_1080P, SORT_3_ITEMS, Workload

SUITES = {"detector": [DETECTOR_1080P], "sort": [SORT_3_ITEMS]}


def measure_throughput(workloads: Sequence[Workload], config: RoundConfig) -> Json:
    """Measure `workloads` on a model server directly, and through a gateway in front of it."""
    with Comparison(workloads, config) as comparison:
        backend = comparison.add_sortline("Direct")
        gateway = servers.start_gateway(workloads[0].models, backend, "--no-cache")
        comparison.add_server("Gateway", gateway)
        return comparison.measure_workloads()


def measure_cache_latency(config: RoundConfig) -> Json:
    """Measure the single-connection latency of direct requests, cache misses and cache hits."""
    workload = DETECTOR_1080P
    with ExitStack() as stack:
        backend = stack.enter_context(servers.start_model_server(workload.models))
        redis_port = servers.find_free_port()
        redis_command = ["redis-server", "--port", redis_port, "--save", ""]
        stack.enter_context(Server(redis_command, redis_port))
        cache_options = {"memory": [], "Redis": [f"--redis=redis://127.0.0.1:{redis_port}"]}
        gateways = {
            cache: stack.enter_context(servers.start_gateway(workload.models, backend, *options))
            for cache, options in cache_options.items()
        }
        cached_requests = [(0, workload.encode_request(body)) for body in workload.bodies]
        unique_requests = _generate_unique_requests(workload)
        for gateway in gateways.values():
            for _, request in cached_requests:
                gateway.wait_until_ready(request)
        scenarios = [("direct", None, backend)]
        scenarios += [
            (kind, cache, gateways[cache]) for kind in ("miss", "hit") for cache in gateways
        ]
        latencies: dict[tuple, list[float]] = {scenario: [] for scenario in scenarios}
        for _ in range(2 * config.round_count):
            for scenario in scenarios:
                kind, _, server = scenario
                requests = cycle(cached_requests) if kind == "hit" else unique_requests
                initial_hit_count = _get_cache_hit_count(server)
                result = generate_load(server.port, requests, 1, config.round_seconds / 5)
                hit_count = _get_cache_hit_count(server) - initial_hit_count
                expected_hit_count = len(result.latencies) if kind == "hit" else 0
                if hit_count != expected_hit_count:
                    raise LoadError(f"expected {expected_hit_count} cache hits, got {hit_count:g}")
                latencies[scenario] += result.latencies
        return {
            "scenarios": [
                {"kind": kind, "cache": cache, **compute_percentiles(samples)}
                for (kind, cache, _), samples in latencies.items()
            ]
        }


def _generate_unique_requests(workload: Workload) -> Iterator[tuple[int, bytes]]:
    """Append a counter after the JPEG end marker, which changes the cache key but no pixel."""
    for request_index, body in zip(count(), cycle(workload.bodies)):
        yield 0, workload.encode_request(body + b"%d" % request_index)


def _get_cache_hit_count(server: Server) -> float:
    return sum(
        sample.value
        for family in text_string_to_metric_families(server.fetch_path("/metrics").decode())
        for sample in family.samples
        if sample.name == "sortline_cache_lookups_total" and sample.labels["result"] == "hit"
    )
