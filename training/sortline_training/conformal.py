"""Cross-validation folds, conformal intervals and input ranges for the regression recipes."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sortline.core.box_types import Box
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.tasks.feature_parser import FeatureParser, FloatArray
from sortline.inference.tasks.image_features import open_image
from sortline.schemas.manifest import ChoiceColumn, Column, RegressSpec, SampleRegion
from sortline_training.datasets.splits import group_samples
from sortline_training.datasets.tabular import TabularSample, build_table, get_target_values

log = logging.getLogger(__name__)

COVERAGE = 0.9
FOLD_COUNT = 5
MIN_ROWS = 20
MIN_RESIDUAL_COUNT = 9  # the minimum for which a 90% conformal quantile exists
MIN_RELIABLE_GROUP_COUNT = 50
RANGE_MARGIN = 0.05
OUTLIER_HALF_WIDTHS = 4


@dataclass(frozen=True)
class RegressionData:
    """Tabular samples as arrays, with their cross-validation folds."""

    samples: Sequence[TabularSample]
    features: FloatArray
    targets: FloatArray
    folds: NDArray[np.int64]  # each sample's fold index; a group stays in one fold
    frame: SampleRegion | None

    @property
    def fields(self) -> Sequence[Column]:
        return self.samples[0].fields


def build_regression_data(
    samples: Sequence[TabularSample], seed: int, box: Box | None = None
) -> RegressionData:
    """Parse `samples` into arrays and assign their folds. Images are cropped to `box`.

    Raises:
        SortlineError: There are too few samples, the target is constant, or `box` does not fit
            an image.
    """
    groups = group_samples(samples)
    if len({sample.digest for sample in samples}) < MIN_ROWS or len(groups) < FOLD_COUNT:
        raise create_too_little_data_error(
            f"{len(samples)} rows, in {len(groups)} independent groups, are left to train on. "
            f"The minimum is {MIN_ROWS} distinct rows in {FOLD_COUNT} groups, after 20% is held out"
        )
    np.random.default_rng(seed).shuffle(groups)
    folds: list[list[TabularSample]] = [[] for _ in range(FOLD_COUNT)]
    for group in sorted(groups, key=len, reverse=True):
        min(folds, key=len).extend(group)
    samples = [sample for fold in folds for sample in fold]

    targets, frame = get_target_values(samples), _create_sample_region(samples, box)
    if np.ptp(targets) == 0:
        message = (
            f"{samples[0].target.name} is {targets[0]:g} in every row: nothing can be learned."
        )
        raise SortlineError(ErrorCode.BAD_DATA, message)
    features = FeatureParser(samples[0].fields, "possible").parse_table(build_table(samples), frame)
    if features.errors:
        row_errors = [
            f"{samples[row].location}: {text}" for row, (_, text) in features.errors.items()
        ]
        raise SortlineError(
            ErrorCode.BAD_DATA, "\n".join(["The frame does not suit the data:", *row_errors])
        )
    fold_indices = np.repeat(range(FOLD_COUNT), [len(fold) for fold in folds])
    return RegressionData(samples, features.values, targets, fold_indices, frame)


def create_too_little_data_error(reason: str) -> SortlineError:
    """Return the error for a table that is too small to calibrate an interval on."""
    message = f"The table is too small for a {COVERAGE:.0%} interval: {reason}. Add rows."
    return SortlineError(ErrorCode.TOO_LITTLE_DATA, message)


def calibrate_interval(data: RegressionData, predictions: FloatArray) -> RegressSpec:
    """Return a spec with the conformal interval and the input ranges of `data`.

    `predictions` holds each sample's out-of-fold prediction, or NaN if it has none.
    """
    target = data.samples[0].target
    residuals = np.abs(predictions.clip(*target.range) - data.targets)
    sorted_residuals = np.sort(residuals[~np.isnan(residuals)])
    half_width = sorted_residuals[math.ceil((len(sorted_residuals) + 1) * COVERAGE) - 1]
    # Outliers are usually data-entry errors, which must not widen the calibrated ranges.
    is_outlier = residuals > max(OUTLIER_HALF_WIDTHS * half_width, 0.25 * data.targets.std())
    for index in np.flatnonzero(is_outlier).tolist():
        sample = data.samples[index]
        log.warning(
            "Check %s: %s is %g, but the other rows predict %.3g.",
            *(sample.location, target.name, sample.target_value, predictions[index]),
        )
    columns = data.features[~is_outlier].T
    return RegressSpec(
        fields=[_narrow_field(*pair) for pair in zip(data.fields, columns, strict=True)],
        target=target,
        coverage=COVERAGE,
        half_width=half_width,
        frame=data.frame,
    )


def describe_limitations(spec: RegressSpec, data: RegressionData) -> list[str]:
    """Return the limitations for a regressor's model card."""
    ranges = [
        f"{field.name} {' or '.join(choice.name for choice in field.choices)}"
        if isinstance(field, ChoiceColumn)
        else "{} {:g} to {:g}".format(field.name, *field.range)
        for field in spec.fields
    ]
    limitations = [
        "It holds for the instrument that gave its readings, set up as it was then.",
        f"It answers only within its calibrated ranges: {'; '.join(ranges)}. Each is checked by "
        "itself, so a combination that it never saw is still answered.",
        f"Its interval is ±{spec.half_width:.3g}{spec.target.unit}, and is meant to hold "
        f"{spec.coverage:.0%} of true values over readings like those that it trained on, not in "
        "every part of the range.",
    ]
    if (group_count := len(group_samples(data.samples))) < MIN_RELIABLE_GROUP_COUNT:
        limitations.append(
            f"With only {group_count} independent samples, its interval and scores are rough."
        )
    return limitations


def _create_sample_region(samples: Sequence[TabularSample], box: Box | None) -> SampleRegion | None:
    if box is None:
        return None
    images = (
        open_image(cell) for sample in samples for cell in sample.cells if isinstance(cell, Path)
    )
    return SampleRegion(
        box=box, photo_size=next(((image.width, image.height) for image in images), None)
    )


def _narrow_field(field: Column, values: FloatArray) -> Column:
    """Restrict `field` to the choices in `values`, or to their range plus RANGE_MARGIN."""
    if isinstance(field, ChoiceColumn):
        choices = [choice for choice in field.choices if choice.code in values]
        return field.model_copy(update={"choices": choices})
    low, high = values.min(), values.max()
    if field.logarithmic:
        bounds = low / (high / low) ** RANGE_MARGIN, high * (high / low) ** RANGE_MARGIN
    else:
        bounds = low - RANGE_MARGIN * (high - low), high + RANGE_MARGIN * (high - low)
    rounded_low, rounded_high = (float(f"{bound:.3g}") for bound in np.clip(bounds, *field.range))
    return field.model_copy(
        update={"range": (min(rounded_low, float(low)), max(rounded_high, float(high)))}
    )
