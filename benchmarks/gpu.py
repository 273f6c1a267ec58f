"""Sortline and FastAPI on a GPU, with responses checked against CPU inference.

The images are drawn, so the `gpu` steps need no data set and no package beyond the `gpu` extra.
"""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import orjson

from benchmarks import inputs
from benchmarks.comparison import Comparison, RoundConfig
from benchmarks.load import CPU_COUNT, LoadError
from benchmarks.machine import describe_gpu, describe_processor
from benchmarks.peers.pipelines import Json
from benchmarks.servers import SORTLINE_COMMAND
from benchmarks.workloads import DETECTOR_1080P, SORT_3_ITEMS, Workload
from sortline.artifacts.store import ModelStore
from sortline.inputs.images import list_images

WORKLOADS = {
    name: replace(workload, create_body=partial(inputs.draw_image, inputs.FULL_HD, 3))
    for name, workload in {"detector": DETECTOR_1080P, "sort": SORT_3_ITEMS}.items()
}
TARGET_RATIO = 3
CONNECTION_COUNT = 64
ROUND_SCALE = 4  # A round must be long relative to the requests in flight at its end.
# Each worker has its own CUDA context, so a worker per core may be slower than a few.
WORKER_COUNTS = sorted({min(CPU_COUNT, 4), CPU_COUNT})
FULL_SIZE_OPTIONS = ["--epochs=10"]
TINY_OPTIONS = [
    "--epochs=1",
    "--set=size=64",
    "--set=width=0.125",
    "--set=depth=0.1",
    "--set=batch=6",
]


def compare_on_device(workload: Workload, device: str, config: RoundConfig) -> Json:
    """Compare Sortline with FastAPI on `device`. On `cpu`, use two images and two connections.

    Raises:
        LoadError: Sortline ran a model on another device.
    """
    is_gpu = device == "cuda"
    workload = replace(
        workload,
        device=device,
        target_ratio=TARGET_RATIO,
        input_count=8 if is_gpu else 2,
        connection_count=CONNECTION_COUNT if is_gpu else 2,
    )
    config = replace(config, round_seconds=ROUND_SCALE * config.round_seconds)
    with Comparison([workload], config) as comparison:
        server = comparison.add_sortline("Sortline")
        for worker_count in WORKER_COUNTS:
            job = workload.build_job() | {"worker_count": worker_count}
            comparison.add_peer("fastapi", job, sys.executable, f"FastAPI, {worker_count} workers")
        result = comparison.measure_workloads()
        if not comparison.competitors[0].failure:
            responses = [server.fetch_path(f"/v1/models/{model}") for model in workload.models]
            actual_devices = {orjson.loads(response)["device"] for response in responses}
            if actual_devices != {device}:
                raise LoadError(f"expected Sortline's models on {device}, got {actual_devices}")
    if is_gpu:
        result["processor"] = f"{describe_gpu()}; {describe_processor()}"
    return result | {"device": device}


def compare_yolov4(device: str, config: RoundConfig) -> Json:
    """Train a YOLOv4, a tiny one on `cpu`, and compare on it. Needs the `train` extra and data."""
    _train_yolov4(is_full_size=device == "cuda")
    workload = replace(DETECTOR_1080P, title="YOLOv4, 1080p", models=("yolov4",))
    return compare_on_device(workload, device, config)


def _train_yolov4(is_full_size: bool) -> None:
    """Train a YOLOv4, which is not shipped, for long enough to produce comparable detections."""
    data_directory = inputs.get_dataset_path(inputs.WASTE_DATASET).parent
    if not is_full_size:
        data_directory = _link_tiny_dataset(data_directory)
    command = ["train", "waste-detector", "--recipe=paper", "--name=yolov4", "--set=one_class=true"]
    command += [f"--data={data_directory}", *(FULL_SIZE_OPTIONS if is_full_size else TINY_OPTIONS)]
    # Checkpoints are written to the cache directory, and the next run must not resume from them.
    env = os.environ | {"XDG_CACHE_HOME": mkdtemp()}
    if not is_full_size:
        env["OMP_NUM_THREADS"] = "1"
    subprocess.run([*SORTLINE_COMMAND, *command], stdout=sys.stderr, env=env, check=True)
    # Bypass the promotion check, which a briefly trained model may fail.
    ModelStore(os.environ["SORTLINE_STORE"]).set_default("yolov4", "1")


def _link_tiny_dataset(source_directory: Path) -> Path:
    """Return a temporary YOLO dataset with symlinks to six images of each split."""
    directory = Path(mkdtemp())
    (directory / "classes.txt").symlink_to(source_directory / "classes.txt")
    for split in "train", "val":
        for image_path in list_images(source_directory / split)[::100][:6]:
            for path in (
                f"{split}/images/{image_path.name}",
                f"{split}/labels/{image_path.stem}.txt",
            ):
                (directory / path).parent.mkdir(parents=True, exist_ok=True)
                (directory / path).symlink_to(source_directory / path)
    return directory
