"""One client's latency for each model and route, on small and large inputs, over each interface."""

import logging
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import repeat
from pathlib import Path

import grpc
import orjson

from benchmarks import inputs, servers
from benchmarks.comparison import RoundConfig
from benchmarks.load import TIMEOUT_SECONDS, LoadError, generate_load
from benchmarks.peers.pipelines import Json
from benchmarks.servers import Server
from benchmarks.workloads import (
    SORT_BELT,
    SORT_MODELS,
    Workload,
    create_scene,
    create_table_workload,
)
from sortline.core.box_types import Size
from sortline.protocol.stubs import Message, create_stub, get_message_class

log = logging.getLogger(__name__)

IMAGE_SIZES = {"640×480": (640, 480), "12 megapixels": (4000, 3000)}
ROUND_SHARE = 0.25  # Each interface is measured for this share of a round, and at least once.
SUFFIXES = {
    "image/jpeg": ".jpg",
    "image/webp": ".webp",
    "application/json": ".json",
    "text/csv": ".csv",
}

create_camera_image = partial(inputs.create_image, inputs.CAMERA_DATASET, item_count=3)


def _create_image_workloads(
    title: str, create_body: Callable[[Size, int], bytes] = create_camera_image, **options: object
) -> list[Workload]:
    """Return a workload for each of `IMAGE_SIZES`. The model is the first word of `title`."""
    model = title.split()[0]
    return [
        Workload(f"{title}, {size_title}", (model,), partial(create_body, size), **options)
        for size_title, size in IMAGE_SIZES.items()
    ]


def _create_sort_workload(title: str, size: Size, item_count: int, **query: str) -> Workload:
    return Workload(title, SORT_MODELS, partial(create_scene, size, item_count), query=query)


SUITES = {
    "sort": [
        _create_sort_workload("/v1/sort, 1080p, 1 item", inputs.FULL_HD, 1),
        SORT_BELT,
        _create_sort_workload("/v1/sort with detail=high, 640×480", (640, 480), 1, detail="high"),
        _create_sort_workload(
            "/v1/sort with detail=high, 8 megapixels", inputs.EIGHT_MEGAPIXELS, 1, detail="high"
        ),
    ],
    "detector": [
        *_create_image_workloads("waste-detector"),
        *_create_image_workloads("waste-detector with detail=high", query={"detail": "high"}),
    ],
    "imported": [
        *_create_image_workloads("resnet18 (imported)"),
        *_create_image_workloads("detr (imported)"),
    ],
    "tables": [
        create_table_workload("cotton-moisture", 1),
        create_table_workload("cotton-moisture", 100_000),
        create_table_workload("cotton-moisture", 100_000, "JSON with a null"),
        create_table_workload("cotton-moisture", 100_000, "CSV"),
        create_table_workload("waste-composition", 100_000),
    ],
    "classifiers": [
        *_create_image_workloads("waste-item"),
        *_create_image_workloads(
            "water-surface", partial(inputs.create_image, inputs.WATER_DATASET)
        ),
        *_create_image_workloads("aggregate-grade", inputs.create_pile_image, version="demo"),
    ],
}


def measure_workloads(workloads: Sequence[Workload], config: RoundConfig) -> Json:
    """Measure the first input of each of `workloads`, directly and through a gateway."""
    models = [*dict.fromkeys(model for workload in workloads for model in workload.models)]
    seconds, cases = ROUND_SHARE * config.round_seconds, []
    with servers.start_deployment(models) as (server, gateway):
        for workload in workloads:
            body = workload.create_body(0)
            request = workload.encode_request(body)
            server.pop_peak_megabytes()
            idle_megabytes = server.pop_peak_megabytes()
            measure_rest(gateway, request, 0)  # Loads a version that is not the default.
            added_megabytes = server.pop_peak_megabytes() - idle_megabytes
            measurements = {
                "rest": partial(measure_rest, server, request, seconds),
                "gateway_rest": partial(measure_rest, gateway, request, seconds),
                "cli": partial(measure_job, workload, body),
                "gateway_cli": partial(measure_job, workload, body, "--server", gateway.url),
            }
            if grpc_call := _build_grpc_call(workload, body):
                measurements["grpc"] = partial(_measure_grpc, server, *grpc_call, seconds)
                measurements["gateway_grpc"] = partial(_measure_grpc, gateway, *grpc_call, seconds)
            cases.append(
                measure_case(workload.title, measurements) | {"megabytes": added_megabytes}
            )
    return {"cases": cases}


def measure_case(title: str, measurements: Mapping[str, Callable[[], float]]) -> Json:
    """Run each interface's measurement, and return its milliseconds, or None where it fails."""
    latencies_ms = dict.fromkeys(measurements)
    for interface, measure_latency in measurements.items():
        try:
            latencies_ms[interface] = measure_latency()
        except (LoadError, grpc.RpcError, subprocess.SubprocessError) as error:
            log.error("%s, %s: %s %s", title, interface, error, getattr(error, "stderr", ""))
    return {"title": title, "latencies_ms": latencies_ms}


def measure_rest(server: Server, request: bytes, seconds: float) -> float:
    """Return the median milliseconds of `request`, sent repeatedly for `seconds`."""
    result = generate_load(server.port, repeat((0, request)), 1, seconds)
    return 1000 * statistics.median(result.latencies)


def measure_job(workload: Workload, body: bytes, *options: str) -> float:
    """Return the milliseconds of `sortline sort` or `sortline predict` on a file with `body`."""
    arguments = ["sort"] if workload.task == "sort" else ["predict", *workload.models]
    arguments += ["--version", workload.version] if workload.version else []
    arguments += [f"--{name}={value}" for name, value in workload.query.items()]
    with tempfile.NamedTemporaryFile(suffix=SUFFIXES[workload.content_type]) as input_file:
        Path(input_file.name).write_bytes(body)
        return measure_command(*arguments, input_file.name, *options)


def measure_command(*arguments: object) -> float:
    """Return the milliseconds of one `sortline` command, including its startup."""
    command = [*servers.SORTLINE_COMMAND, *map(str, arguments)]
    run_command = partial(
        subprocess.run, command, capture_output=True, check=True, timeout=TIMEOUT_SECONDS
    )
    return _measure_median_ms(run_command, 0)


def _measure_grpc(server: Server, method: str, request: Message, seconds: float) -> float:
    options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(f"127.0.0.1:{server.port + 1}", options) as channel:
        grpc.channel_ready_future(channel).result(TIMEOUT_SECONDS)
        send_request = partial(create_stub(channel, method), request, TIMEOUT_SECONDS)
        return _measure_median_ms(send_request, seconds)


def _build_grpc_call(workload: Workload, body: bytes) -> tuple[str, Message] | None:
    """Return the method and request, or None for a table that has no equivalent in tensors."""
    if workload.task == "sort":
        request = get_message_class("sortline.SortRequest")(image=body, **workload.query)
        return "sortline.Sorting.Sort", request
    columns = {"image": [body]}
    if workload.task == "regress":
        if workload.content_type == "text/csv" or b"null" in body:
            return None
        document = orjson.loads(body)
        rows = document if isinstance(document, list) else [document]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
    request = get_message_class("inference.ModelInferRequest")(
        model_name=workload.models[0],
        model_version=workload.version,
        parameters={name: {"string_param": value} for name, value in workload.query.items()},
    )
    for name, cells in columns.items():
        is_numeric = isinstance(cells[0], float)
        tensor = request.inputs.add(
            name=name, datatype="FP64" if is_numeric else "BYTES", shape=[len(cells)]
        )
        if is_numeric:
            tensor.contents.fp64_contents.extend(cells)
        else:
            tensor.contents.bytes_contents.extend(
                cell.encode() if isinstance(cell, str) else cell for cell in cells
            )
    return "inference.GRPCInferenceService.ModelInfer", request


def _measure_median_ms(function: Callable[[], object], min_seconds: float) -> float:
    durations: list[float] = []
    while not durations or sum(durations) < min_seconds:
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return 1000 * statistics.median(durations)
