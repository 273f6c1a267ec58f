"""Classification accuracy. An out-of-distribution rejection counts as an error."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from sortline.inference.predictor import Predictor
from sortline.inference.requests import InferenceRequest
from sortline.schemas.inference import Classification
from sortline.schemas.manifest import ClassifySpec, Scores
from sortline_training.datasets.dataset import Dataset
from sortline_training.datasets.image_folder import ClassImage
from sortline_training.datasets.water_classes import load_water_classes
from sortline_training.metrics.result import EvaluationResult, map_concurrently

BoolArray = NDArray[np.bool_]

log = logging.getLogger(__name__)


async def evaluate_classifier(model: Predictor, dataset: Dataset[ClassImage]) -> EvaluationResult:
    """Return the accuracy and the confusion matrix of `model` on `dataset.val`.

    A generic class such as `litter` that is not among the model's labels matches any litter label.
    """
    spec = cast(ClassifySpec, model.manifest.spec)
    predictions = cast(
        list[Classification],
        await map_concurrently(
            lambda image: model.predict(InferenceRequest(image.path.read_bytes())), dataset.val
        ),
    )
    true_labels = [image.label for image in dataset.val]
    class_counts = Counter(sorted(true_labels))
    unknown_classes = [name for name in class_counts if name not in spec.labels]
    generic_litter_classes = [
        name
        for name in unknown_classes
        if spec.litter_labels and load_water_classes().is_litter(name)
    ]
    if unsupported_classes := [
        name for name in unknown_classes if name not in generic_litter_classes
    ]:
        log.warning(
            "The model has no label %s, so those samples count as errors.",
            ", ".join(unsupported_classes),
        )

    is_correct = np.array(
        [
            bool(prediction.litter)
            if true_label in generic_litter_classes
            else prediction.label == true_label
            for true_label, prediction in zip(true_labels, predictions, strict=True)
        ]
    )
    is_rejected = np.array([prediction.label is None for prediction in predictions])
    class_masks = {name: np.array(true_labels) == name for name in class_counts}
    per_class = {
        name: {
            "recall": is_correct[mask].mean(),
            "unfamiliar": is_rejected[mask].mean(),
            "photos": mask.sum(),
        }
        for name, mask in class_masks.items()
    }
    extra_metrics = {
        "balanced accuracy": float(np.mean([row["recall"] for row in per_class.values()])),
        "unfamiliar": is_rejected.mean(),
        **_compute_litter_scores(
            np.isin(true_labels, [*spec.litter_labels, *generic_litter_classes]), predictions
        ),
    }
    if spec.tiles and spec.tiles > 1:
        tile_fractions = [
            prediction.shares.get(label, 0)
            for label, prediction in zip(true_labels, predictions, strict=True)
        ]
        extra_metrics["tile accuracy"] = float(np.mean(tile_fractions))
    scores = Scores(
        metric="accuracy",
        value=is_correct.mean(),
        guess=max(class_counts.values()) / len(true_labels),
        samples=len(true_labels),
        more=extra_metrics,
        per_class=per_class,
    )
    predicted_labels = [prediction.label or "(unfamiliar)" for prediction in predictions]
    return EvaluationResult(scores, partial(_plot_confusion_matrix, true_labels, predicted_labels))


def _compute_litter_scores(
    is_litter: BoolArray, predictions: Sequence[Classification]
) -> dict[str, float]:
    if is_litter.all() or not is_litter.any():
        return {}
    is_predicted_litter = np.array([prediction.litter is True for prediction in predictions])
    is_predicted_clean = np.array([prediction.litter is False for prediction in predictions])
    return {
        "litter balanced accuracy": (
            is_predicted_litter[is_litter].mean() + is_predicted_clean[~is_litter].mean()
        )
        / 2,
        "litter found": is_predicted_litter[is_litter].mean(),
        "false alarms": is_predicted_litter[~is_litter].mean(),
    }


def _plot_confusion_matrix(
    true_labels: Sequence[str], predicted_labels: Sequence[str], axes: Axes
) -> None:
    rows = sorted(set(true_labels))
    columns = [*rows, *sorted(set(predicted_labels) - set(rows))]
    pair_counts = Counter(zip(true_labels, predicted_labels, strict=True))
    matrix = np.array([[pair_counts[row, column] for column in columns] for row in rows])
    axes.imshow(matrix / matrix.sum(1, keepdims=True), cmap="Blues", vmin=0, vmax=1.8)
    for y, x in np.argwhere(matrix).tolist():
        axes.text(x, y, str(matrix[y, x]), ha="center", va="center")
    # The font has no CJK glyphs, so a non-ASCII class is shown as its row number in the card.
    ticks = [name if name.isascii() else f"#{number}" for number, name in enumerate(columns, 1)]
    axes.set_xticks(range(len(columns)), ticks, rotation=45, ha="right")
    axes.set_yticks(range(len(rows)), ticks[: len(rows)])
    axes.set(xlabel="predicted", ylabel="true")
