"""The benchmark workloads: their requests and expected responses."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import urlencode

import numpy as np
import orjson

from benchmarks import inputs
from benchmarks.inputs import CAMERA_DATASET, EIGHT_MEGAPIXELS, FULL_HD, create_image
from benchmarks.load import CPU_COUNT, encode_post
from benchmarks.peers.pipelines import Json, Pipeline, create_pipeline
from sortline.artifacts import hub
from sortline.artifacts.store import Artifact, ModelStore
from sortline.core.box_types import Size
from sortline.core.boxes import compute_areas, compute_intersections, compute_iou
from sortline.schemas.manifest import GRAPH_FILES, Precision
from sortline.sorting.catalogue import load_shipped_catalogue
from sortline.sorting.rules import DEFAULT_CITY, load_cities

DETECTOR_MODELS, SORT_MODELS = ("waste-detector",), ("waste-detector", "waste-item")
SCORE_TOLERANCE = 0.2  # Scaled decoding and INT8 can change a score by this much.
FAMILIARITY_TOLERANCE = 0.03
VALUE_TOLERANCE = 0.01
MAX_SCENE_ATTEMPTS = 11


@dataclass
class Workload:
    """A set of inputs for one endpoint, and the load under which to measure it.

    Attributes:
        create_body: Returns the request body for an input index.
        version: The version that each request names.
        pinned_version: The version of every model, which the server gets with `--pin`.
        query: Further parameters of each request to Sortline.
        max_round_count: Limits the rounds of a workload whose inputs take long.
        max_batch_size: The maximum number of requests that a peer batches.
        target_ratio: The throughput target, relative to the fastest peer.
    """

    title: str
    models: tuple[str, ...]
    create_body: Callable[[int], bytes]
    input_count: int = 8
    content_type: str = "image/jpeg"
    version: str | None = None
    pinned_version: str | None = None
    query: dict[str, str] = field(default_factory=dict)
    device: str = "cpu"
    connection_count: int = 2 * CPU_COUNT
    max_round_count: int = sys.maxsize
    max_batch_size: int = 1
    target_ratio: float | None = None

    @cached_property
    def bodies(self) -> list[bytes]:
        return [self.create_body(input_index) for input_index in range(self.input_count)]

    @cached_property
    def artifacts(self) -> list[Artifact]:
        store = ModelStore(os.environ["SORTLINE_STORE"])
        return [store.open(name, self.version or self.pinned_version) for name in self.models]

    @cached_property
    def expected_responses(self) -> list[Json]:
        """The responses of the FP32 graph on the CPU, for images decoded at full resolution."""
        pipeline = create_pipeline(self.build_job() | {"device": "cpu"})
        with ThreadPoolExecutor(CPU_COUNT) as executor:
            responses = executor.map(lambda body: pipeline([body])[0], self.bodies)
        return [*map(orjson.loads, responses)]

    @property
    def task(self) -> str:
        return "sort" if self.models == SORT_MODELS else self.artifacts[0].manifest.spec.task

    def encode_request(self, body: bytes) -> bytes:
        """Return the HTTP request that posts `body` to Sortline's endpoint."""
        path = "/v1/sort" if self.task == "sort" else f"/v1/models/{self.models[0]}/predict"
        query = urlencode(self.query | ({"version": self.version} if self.version else {}))
        return encode_post(f"{path}?{query}" if query else path, body, self.content_type)

    def build_job(self, is_like_for_like: bool = False) -> Json:
        """Return the configuration from which a peer builds its pipeline.

        With `is_like_for_like`, the peer gets the graph that Sortline serves, and its decoding.
        """
        precision: Precision = "int8" if is_like_for_like else "fp32"
        job = {
            "task": self.task,
            "models": [_extract_model(artifact, precision) for artifact in self.artifacts],
            "device": self.device,
            "worker_count": CPU_COUNT,
            "max_batch_size": self.max_batch_size,
            "sortline_path": sys.path if is_like_for_like else None,
        }
        if self.task == "sort":
            job |= _describe_catalogue(job["models"][1]["spec"]["labels"])
        return job

    def matches_expected(self, input_index: int, response: Json) -> bool:
        """Return whether `response` is within tolerance of the one expected for `input_index`.

        There is no reference implementation of an audit, so that only has to be present.
        """
        if "bin" in self.query:
            return response["audit"]["bin"] == self.query["bin"]
        expected, spec = self.expected_responses[input_index], self.artifacts[0].manifest.spec
        if self.task == "regress":
            return _values_match(response["predictions"], expected["predictions"])
        if self.task == "classify":
            if response["label"] is None:
                return expected["familiarity"] < spec.min_familiarity + FAMILIARITY_TOLERANCE
            scores = expected["scores"]
            return scores[response["label"]] >= scores[expected["label"]] - SCORE_TOLERANCE
        min_score = spec.min_score + SCORE_TOLERANCE
        if self.task == "sort":
            return all(
                _contains_item(response["items"], item)
                for item in expected["items"]
                if item["category"]
                and (item["score"] or 0) > min_score
                and item["confidence"] > 1 - SCORE_TOLERANCE
            )
        return all(
            _contains_detection(target["detections"], detection)
            for source, target in ((response, expected), (expected, response))
            for detection in source["detections"]
            if detection["score"] > min_score
        )


def _values_match(actual: list[Json], expected: list[Json]) -> bool:
    actual_values = np.array([prediction["value"] for prediction in actual], float)
    expected_values = np.array([prediction["value"] for prediction in expected], float)
    return len(actual) == len(expected) and np.allclose(
        actual_values, expected_values, rtol=0, atol=VALUE_TOLERANCE, equal_nan=True
    )


def _contains_detection(candidates: list[Json], detection: Json) -> bool:
    boxes = [other["box"] for other in candidates if other["label"] == detection["label"]]
    return (compute_iou(detection["box"], boxes) > 0.5).any()


def _contains_item(candidates: list[Json], item: Json) -> bool:
    """Match by intersection over the smaller area, because Sortline merges nested boxes."""
    boxes = [other["box"] for other in candidates if other["category"] == item["category"]]
    smaller_areas = np.minimum(compute_areas(item["box"]), compute_areas(boxes))
    return (compute_intersections(item["box"], boxes) > smaller_areas / 2).any()


def _extract_model(artifact: Artifact, precision: Precision) -> Json:
    """Copy the graph to a temporary file, and return the model's entry in a job."""
    manifest = artifact.manifest
    file_name = GRAPH_FILES[precision if GRAPH_FILES[precision] in manifest.files else "fp32"]
    graph_path = Path(mkdtemp(), file_name)
    graph_path.write_bytes(artifact.read(file_name))
    return {
        "graph": str(graph_path),
        "weights": manifest.hub_weights and str(hub.ensure_weights(manifest.hub_weights).parent),
        "spec": manifest.spec.model_dump(mode="json"),
    }


def _describe_catalogue(labels: list[str]) -> Json:
    """Return what a peer needs to know of each label, under the default city's rules."""
    catalogue, city = load_shipped_catalogue(), load_cities([])[DEFAULT_CITY]
    items = {
        label: {
            "category": city.resolve_image_rule(catalogue, label).category,
            "material": item.material,
            "is_heap": item.heap,
        }
        for label, item in catalogue.items.items()
    }
    subjects = {label for label, entry in catalogue.not_waste.items() if not entry.backdrop}
    return {
        "items": [items.get(label) for label in labels],
        "is_non_waste_subject": [label in subjects for label in labels],
    }


@cache
def create_scene(size: Size, item_count: int, input_index: int) -> bytes:
    """Return a JPEG with `item_count` detections if possible, so that inputs have equal cost."""
    for attempt in range(MAX_SCENE_ATTEMPTS):
        seed = input_index * MAX_SCENE_ATTEMPTS + attempt
        image = create_image(inputs.SAND_DATASET, size, seed, item_count)
        if len(_load_detector().predict_body(image)["detections"]) == item_count:
            break
    return image


@cache
def _load_detector() -> Pipeline:
    return create_pipeline(DETECTOR_1080P.build_job())


def create_table_workload(
    model: str, row_count: int, file_format: str = "JSON", **overrides: object
) -> Workload:
    """Return a workload of `row_count` rows per request, in a format of `TABLE_FORMATS`."""
    content_type, create_table = TABLE_FORMATS[file_format]
    title = f"{row_count:,} rows as {file_format}" if row_count > 1 else "one row"
    create_body = partial(create_table, model, row_count)
    options = {"input_count": 4, "content_type": content_type, "version": "demo"} | overrides
    return Workload(f"{model}, {title}", (model,), create_body, **options)


TABLE_FORMATS = {
    "JSON": ("application/json", inputs.create_json_table),
    "JSON with a null": ("application/json", partial(inputs.create_json_table, has_null=True)),
    "CSV": ("text/csv", inputs.create_csv_table),
}

DETECTOR_1080P = Workload(
    "waste-detector, 1080p",
    DETECTOR_MODELS,
    partial(create_image, CAMERA_DATASET, FULL_HD, item_count=3),
    target_ratio=2,
)
DETECTOR_8MP = Workload(
    "waste-detector, 8 megapixels",
    DETECTOR_MODELS,
    partial(create_image, CAMERA_DATASET, EIGHT_MEGAPIXELS, item_count=3),
    input_count=4,
)
SORT_3_ITEMS = Workload(
    "/v1/sort, 1080p, 3 items",
    SORT_MODELS,
    partial(create_scene, FULL_HD, 3),
    input_count=max(CPU_COUNT, 4),
    target_ratio=4,
)
# A frame has 20 boxes, and takes a peer seconds, so each core gets one frame in a round.
SORT_BELT = Workload(
    "/v1/sort, a belt frame",
    SORT_MODELS,
    inputs.read_belt_frame,
    input_count=max(CPU_COUNT, 2),
    connection_count=CPU_COUNT,
    content_type="image/webp",
    target_ratio=4,
)
JSON_ROWS = create_table_workload("cotton-moisture", 10_000, target_ratio=2)
ONE_ROW = create_table_workload(
    "cotton-moisture", 1, input_count=128, connection_count=16 * CPU_COUNT, max_batch_size=16
)

# The workloads of a suite have the same models, so they are measured on the same servers.
SUITES = {
    "sort": [SORT_3_ITEMS, SORT_BELT],
    "detector": [DETECTOR_1080P, DETECTOR_8MP],
    "tables": [
        JSON_ROWS,
        create_table_workload("cotton-moisture", 10_000, "JSON with a null"),
        create_table_workload("cotton-moisture", 10_000, "CSV", target_ratio=2),
    ],
    "aggregate": [
        Workload(
            "aggregate-grade, 2496×2048, 25 tiles",
            ("aggregate-grade",),
            partial(inputs.create_pile_image, (2496, 2048)),
            input_count=4,
            version="demo",
        )
    ],
    "water": [
        Workload(
            "water-surface, 1080p",
            ("water-surface",),
            partial(create_image, inputs.WATER_DATASET, FULL_HD),
            input_count=4,
        )
    ],
    "one-row": [ONE_ROW],
}
