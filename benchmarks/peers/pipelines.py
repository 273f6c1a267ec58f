"""The request processing that all peers share: Pillow, NumPy and the FP32 graph.

This module runs in the peers' environments, which lack Sortline. A JSON job configures it.
"""

import io
import os
import sys
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import onnxruntime as ort
import orjson
from PIL import Image, ImageOps

Json = dict[str, Any]

MAX_DETECTIONS = 200
MIN_VOTING_IOU = 0.6
PIPELINE_CLASSES = {
    "detect": "pipelines:Detector",
    "classify": "pipelines:Classifier",
    "sort": "sorter:Sorter",
    "regress": "regressor:Regressor",
}


@cache
def load_job() -> Json:
    """Return the job in the file that BENCH_JOB names."""
    return orjson.loads(Path(os.environ["BENCH_JOB"]).read_bytes())


def create_pipeline(job: Json) -> "Pipeline":
    """Return the pipeline for the task of `job`. Only the module that it needs is imported."""
    if job["sortline_path"]:
        sys.path += job["sortline_path"]
        return resolve_name("benchmarks.peers.like_for_like:LikeForLikePipeline")(job)
    return resolve_name(f"benchmarks.peers.{PIPELINE_CLASSES[job['task']]}")(job)


class PillowImage:
    """An image decoded at full resolution, with the interface of Sortline's `SourceImage`."""

    def __init__(self, data: bytes) -> None:
        image = Image.open(io.BytesIO(data))
        ImageOps.exif_transpose(image, in_place=True)
        self._image = image if image.mode == "RGB" else image.convert("RGB")
        self.width, self.height = image.size

    def crop_and_resize(
        self, boxes: Sequence[Sequence[float]], size: Sequence[int]
    ) -> list[np.ndarray]:
        """Return each of `boxes` as an RGB array of `size`."""
        return [
            np.asarray(self._image.resize(size, Image.Resampling.BILINEAR, box)) for box in boxes
        ]


class Graph:
    """An ONNX Runtime session for one model of a job."""

    def __init__(self, model: Json, device: str) -> None:
        options = ort.SessionOptions()
        options.log_severity_level = 3
        if model["weights"]:
            key = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(key, model["weights"])
        if device == "cuda":
            ort.preload_dlls()
        else:
            options.intra_op_num_threads = 1  # Peers run one worker process per core.
        provider = f"{device.upper()}ExecutionProvider"
        self._session = ort.InferenceSession(Path(model["graph"]).read_bytes(), options, [provider])
        if self._session.get_providers()[0] != provider:
            raise RuntimeError(f"ONNX Runtime failed to initialize {provider}.")
        self._device, self.spec = device, model["spec"]
        self._input_name = self._session.get_inputs()[0].name
        self._output_names = [output.name for output in self._session.get_outputs()]

    def run_batch(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        """Return the outputs for `batch` by name."""
        outputs = self._session.run(None, {self._input_name: batch})
        return dict(zip(self._output_names, outputs, strict=True))

    def run_crops(self, crops: list[np.ndarray]) -> dict[str, np.ndarray]:
        """Run `crops` as one batch on CUDA, and singly on a CPU for better cache locality."""
        batches = [np.stack(crops)] if self._device == "cuda" else [crop[None] for crop in crops]
        batch_outputs = [self.run_batch(batch) for batch in batches]
        return {
            name: np.concatenate([outputs[name] for outputs in batch_outputs])
            for name in self._output_names
        }


class Pipeline:
    """A callable that maps request bodies to JSON response bodies."""

    def __init__(self, job: Json) -> None:
        self.job, self.open_image = job, PillowImage
        self.graphs = [Graph(model, job["device"]) for model in job["models"]]

    def __call__(self, bodies: Sequence[bytes]) -> list[bytes]:
        return [orjson.dumps(self.predict_body(body)) for body in bodies]

    def predict_body(self, body: bytes) -> Json:
        """Return the response to one request body."""
        raise NotImplementedError


class Detector(Pipeline):
    """Object detection with per-class non-maximum suppression and box voting."""

    def predict_body(self, body: bytes) -> Json:
        return {"detections": self.detect_objects(self.open_image(body))}

    def detect_objects(self, image: PillowImage) -> list[Json]:
        """Return the box, label and score of each detection, by descending score."""
        graph, width, height = self.graphs[0], image.width, image.height
        input_size = min(
            graph.spec["sizes"], key=lambda size: abs(np.log(size[0] / size[1] * height / width))
        )
        batch = np.stack(image.crop_and_resize([(0, 0, width, height)], tuple(input_size)))
        outputs = graph.run_batch(batch)
        boxes, scores, classes = (outputs[name][0] for name in ("boxes", "scores", "classes"))
        boxes = (boxes / np.tile(input_size, 2)).clip(0, 1) * (width, height, width, height)
        min_score, detections = graph.spec["min_score"], []
        indices = np.flatnonzero(scores > min_score / 2)
        indices = indices[np.argsort(-scores[indices])]
        while len(indices) and scores[indices[0]] >= min_score and len(detections) < MAX_DETECTIONS:
            top_index, remaining_boxes = indices[0], boxes[indices]
            iou = _compute_iou(boxes[top_index], remaining_boxes)
            iou *= classes[indices] == classes[top_index]
            weights = (scores[indices] - scores[top_index] / 2).clip(0) * (iou > MIN_VOTING_IOU)
            if weights.any():  # An empty box has no overlap with itself.
                box = (weights @ remaining_boxes / weights.sum()).round().tolist()
                label, score = graph.spec["labels"][classes[top_index]], float(scores[top_index])
                detections.append({"box": box, "label": label, "score": score})
            indices = indices[1:][iou[1:] <= graph.spec["max_overlap"]]
        return detections


class Classifier(Pipeline):
    """Image classification by majority vote over a grid of tiles."""

    def predict_body(self, body: bytes) -> Json:
        graph, image = self.graphs[0], self.open_image(body)
        labels, tiles_per_side = graph.spec["labels"], graph.spec["tiles"] or 1
        xs = np.linspace(0, image.width, tiles_per_side + 1).tolist()
        ys = np.linspace(0, image.height, tiles_per_side + 1).tolist()
        tiles = [(x1, y1, x2, y2) for y1, y2 in pairwise(ys) for x1, x2 in pairwise(xs)]
        outputs = graph.run_crops(image.crop_and_resize(tiles, tuple(graph.spec["size"])))
        scores, familiarity = outputs["scores"], float(np.median(outputs["familiarity"]))
        label = labels[np.bincount(scores.argmax(1)).argmax()]
        mean_scores = dict(zip(labels, scores.mean(0).tolist(), strict=True))
        return {"label": label, "scores": mean_scores, "familiarity": familiarity}


def compute_areas(boxes: np.ndarray) -> np.ndarray:
    """Return the area of each of `boxes`, whose last axis is x1, y1, x2, y2."""
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1)


def compute_intersections(box: np.ndarray, other_boxes: np.ndarray) -> np.ndarray:
    """Return the area that `box` shares with each of `other_boxes`."""
    sides = np.minimum(box[2:], other_boxes[:, 2:]) - np.maximum(box[:2], other_boxes[:, :2])
    return sides.clip(0).prod(1)


def _compute_iou(box: np.ndarray, other_boxes: np.ndarray) -> np.ndarray:
    intersections = compute_intersections(box, other_boxes)
    unions = compute_areas(box) + compute_areas(other_boxes) - intersections
    return intersections / np.maximum(unions, 1e-9)
