"""Average precision at an IoU of 0.5, as COCO computes it."""

import contextlib
import io
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.predictor import Predictor
from sortline.inference.requests import InferenceRequest
from sortline.schemas.inference import Detail, Detections, InferenceOptions
from sortline.schemas.manifest import DetectSpec, Scores
from sortline_training.datasets.boxes import LabelledImage
from sortline_training.datasets.dataset import Dataset
from sortline_training.metrics.result import EvaluationResult, map_concurrently

MIN_CANDIDATE_SCORE = 0.01
CLASS_AGNOSTIC_LABEL = "object"

log = logging.getLogger(__name__)


async def evaluate_detector(
    model: Predictor, dataset: Dataset[LabelledImage], detail: Detail | None = None
) -> EvaluationResult:
    """Return the class-agnostic AP50 on `dataset.val`, or mAP50 if `model` has several labels.

    Raises:
        SortlineError: `dataset.val` has no boxes.
    """
    box_counts = Counter(
        dataset.classes[int(label)] for image in dataset.val for label in image.ground_truth[:, 4]
    )
    if not box_counts:
        message = f"The validation split of {dataset.name} has no boxes."
        raise SortlineError(ErrorCode.BAD_DATA, message)
    # COCOeval breaks score ties by image order, so the order must not depend on file names.
    dataset = replace(dataset, val=sorted(dataset.val, key=lambda image: image.digest))
    predictions = await predict_detections(model, dataset, detail)
    spec = cast(DetectSpec, model.manifest.spec)
    matches, labels = DetectionMatches(dataset, predictions, by_class=False), spec.labels
    curve = matches.compute_precision_curves()[CLASS_AGNOSTIC_LABEL]
    extra_metrics = {
        "recall at the default score": matches.count_matches(spec.min_score) / box_counts.total()
    }
    if len(labels) == 1:
        per_class = {labels[0]: {"AP50": curve.mean(), "boxes": box_counts.total()}}
        return _build_result(
            curve, len(predictions), metric="AP50", more=extra_metrics, per_class=per_class
        )

    if unknown_classes := ", ".join(name for name in box_counts if name not in labels):
        log.warning(
            "%s has classes that the model lacks, which score 0: %s", dataset.name, unknown_classes
        )
    curves = DetectionMatches(dataset, predictions, by_class=True).compute_precision_curves()
    return _build_result(
        np.mean(list(curves.values()), 0),
        len(predictions),
        metric="mAP50",
        more={"AP50": curve.mean(), **extra_metrics},
        per_class={
            name: {"AP50": class_curve.mean(), "boxes": box_counts[name]}
            for name, class_curve in curves.items()
        },
    )


async def predict_detections(
    model: Predictor, dataset: Dataset[LabelledImage], detail: Detail | None = None
) -> list[Detections]:
    """Return the detections down to MIN_CANDIDATE_SCORE for each image in `dataset.val`."""
    options = InferenceOptions(min_score=MIN_CANDIDATE_SCORE, detail=detail)
    predictions = await map_concurrently(
        lambda image: model.predict(InferenceRequest(image.path.read_bytes(), options)), dataset.val
    )
    return cast(list[Detections], predictions)


class DetectionMatches:
    """The matches between `predictions` and the ground-truth boxes of `dataset.val`."""

    def __init__(
        self, dataset: Dataset[LabelledImage], predictions: Sequence[Detections], by_class: bool
    ) -> None:
        self._classes = list(dataset.classes) if by_class else [CLASS_AGNOSTIC_LABEL]
        ground_truth = [
            _build_annotation(index, row[:4], int(row[4]) if by_class else 0)
            for index, image in enumerate(dataset.val)
            for row in image.ground_truth.tolist()
        ]
        detections = [
            _build_annotation(
                index, detection.box, self._classes.index(label), score=detection.score
            )
            for index, prediction in enumerate(predictions)
            for detection in prediction.detections
            if (label := detection.label if by_class else CLASS_AGNOSTIC_LABEL) in self._classes
        ]
        with contextlib.redirect_stdout(io.StringIO()):
            coco_datasets = (
                _build_coco_dataset(boxes, len(predictions), len(self._classes))
                for boxes in (ground_truth, detections)
            )
            self._evaluator: Any = COCOeval(*coco_datasets, "bbox")
            params = self._evaluator.params
            params.iouThrs, params.maxDets = np.array([0.5]), [100]
            params.areaRng, params.areaRngLbl = [[0, np.inf]], ["all"]
            self._evaluator.evaluate()
        self._image_matches = np.reshape(
            self._evaluator.evalImgs, (len(self._classes), len(predictions))
        )

    def count_matches(self, min_score: float) -> int:
        """Return how many labelled boxes are matched by a detection of at least `min_score`."""
        return sum(
            int(np.count_nonzero(image["dtMatches"][0][np.array(image["dtScores"]) >= min_score]))
            for image in self._image_matches.ravel()
            if image
        )

    def compute_precision_curves(
        self, resample: NDArray[np.int64] | None = None
    ) -> dict[str, NDArray[np.float64]]:
        """Return the precision at 101 recall levels for each class that has boxes.

        `resample` holds the image indices of a bootstrap sample.
        """
        image_matches = (
            self._image_matches if resample is None else self._image_matches[:, resample]
        )
        self._evaluator.evalImgs = image_matches.ravel().tolist()
        with contextlib.redirect_stdout(io.StringIO()):
            self._evaluator.accumulate()
        precisions = self._evaluator.eval["precision"][0, :, :, 0, 0].T
        return {
            name: curve
            for name, curve in zip(self._classes, precisions, strict=True)
            if curve[0] >= 0
        }


def _build_result(curve: NDArray[np.float64], sample_count: int, **scores: Any) -> EvaluationResult:
    def plot_curve(axes: Axes) -> None:
        axes.plot(np.linspace(0, 1, len(curve)), curve)
        axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))

    return EvaluationResult(
        Scores(value=curve.mean(), guess=0, samples=sample_count, **scores), plot_curve
    )


def _build_annotation(
    image_index: int, box: Sequence[float], label: int, **fields: float
) -> dict[str, Any]:
    x1, y1, x2, y2 = box
    geometry = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
    return {"image_id": image_index, "category_id": label, "iscrowd": 0, **geometry, **fields}


def _build_coco_dataset(
    annotations: list[dict[str, Any]], image_count: int, class_count: int
) -> COCO:
    coco: Any = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(image_count)],
        "categories": [{"id": index} for index in range(class_count)],
        "annotations": [
            {"id": index, **annotation} for index, annotation in enumerate(annotations, 1)
        ],
    }
    coco.createIndex()
    return cast(COCO, coco)
