"""Startup time, memory and single-client latency of the sorting models."""

import time
from dataclasses import replace
from functools import partial
from itertools import cycle
from statistics import fmean

import orjson

from benchmarks import servers
from benchmarks.comparison import RoundConfig, compute_percentiles
from benchmarks.inputs import EIGHT_MEGAPIXELS
from benchmarks.load import encode_get, generate_load
from benchmarks.peers.pipelines import Json
from benchmarks.workloads import DETECTOR_MODELS, SORT_MODELS, Workload, create_scene

SORT_WORKLOAD = Workload("", SORT_MODELS, partial(create_scene, EIGHT_MEGAPIXELS, 1), input_count=4)
ROUTES = {
    "waste-detector": replace(SORT_WORKLOAD, models=DETECTOR_MODELS),
    "/v1/sort": SORT_WORKLOAD,
    "/v1/sort?bin=recyclable": replace(SORT_WORKLOAD, query={"bin": "recyclable"}),
}


def measure_single_client(config: RoundConfig) -> Json:
    """Start a server, and measure its startup time, memory and latency on each of `ROUTES`."""
    bodies, start_time = SORT_WORKLOAD.bodies, time.perf_counter()
    with servers.start_model_server(SORT_MODELS) as server:
        server.wait_until_ready(encode_get("/readyz"))
        startup = {
            "ready_seconds": time.perf_counter() - start_time,
            "megabytes": server.get_resident_megabytes(),
        }
        routes = []
        for route, workload in ROUTES.items():
            requests = cycle(enumerate(map(workload.encode_request, bodies)))
            result = generate_load(server.port, requests, 1, 2 * config.round_seconds, len(bodies))
            mean_box_count = fmean(
                len(response.get("items", response.get("detections")))
                for response in map(orjson.loads, result.responses.values())
            )
            percentiles = compute_percentiles(result.latencies)
            routes.append({"route": route, "item_count": mean_box_count, **percentiles})
        return startup | {
            "peak_megabytes": server.pop_peak_megabytes(),
            "bytes": fmean(map(len, bodies)),
            "routes": routes,
        }
