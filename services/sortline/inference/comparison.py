"""Summaries of inference results, for drift metrics and for comparing two versions."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from sortline.core.boxes import compute_iou
from sortline.inference.predictor import InferenceResult
from sortline.inference.tasks.regression_output import RegressionOutput
from sortline.schemas.inference import Classification, Detections, LabelPrediction

MIN_MATCHING_IOU = 0.5


def get_label_predictions(result: Classification) -> list[LabelPrediction]:
    """Return the prediction for each crop, then the prediction for the image if there is one."""
    return [*result.crops, result] if "label" in result.model_fields_set else [*result.crops]


def count_outcomes(result: InferenceResult) -> Mapping[str, int]:
    """Count the images, crops or rows of `result` by the `kind` label of `sortline_answers`."""
    match result:
        case RegressionOutput(steps=steps, errors=errors):
            error_counts = Counter[str](error.code for error in errors.values())
            return error_counts + Counter(answered=len(steps) - len(errors))
        case Classification():
            return Counter(map(_get_outcome, get_label_predictions(result)))
    return {"answered": 1}


def _get_outcome(prediction: LabelPrediction) -> str:
    """Distinguish `poor_quality` from `unfamiliar`, so that night frames do not count as drift."""
    if prediction.reason and prediction.warnings and "litter" in prediction.model_fields_set:
        return "poor_quality"
    return prediction.reason or "answered"


def results_agree(live_result: InferenceResult, other_result: InferenceResult) -> bool:
    """Return whether objects or labels match, or values are inside `live_result`'s intervals."""
    match live_result, other_result:
        case Detections(detections=expected), Detections(detections=actual):
            return len(expected) == len(actual) and all(
                any(
                    a.label == b.label and compute_iou(a.box, b.box) > MIN_MATCHING_IOU
                    for b in actual
                )
                for a in expected
            )
        case Classification() as live_labels, Classification() as other_labels:
            return _get_labels(live_labels) == _get_labels(other_labels)
        case RegressionOutput() as live_output, RegressionOutput() as other_output:
            _, lower_bounds, upper_bounds = live_output.compute_intervals().T
            values = other_output.compute_intervals()[:, 0]
            has_outlier = np.any((values < lower_bounds) | (values > upper_bounds))
            return live_output.errors.keys() == other_output.errors.keys() and not has_outlier
    return False


def _get_labels(result: Classification) -> list[str | None]:
    return [prediction.label for prediction in get_label_predictions(result)]
