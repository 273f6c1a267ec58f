"""The trainable model families, with the dataset reader, evaluator and recipes of each.

Components are named as `module:attribute` and imported lazily, because a recipe can import
PyTorch or TensorFlow.
"""

import pkgutil
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from sortline.core.errors import ErrorCode, SortlineError, format_install_hint


@dataclass(frozen=True)
class Family:
    """The import paths of one model family's components, relative to this package."""

    reader: str  # (path, ReadOptions) -> Dataset
    evaluator: str  # async (Predictor, Dataset) -> EvaluationResult on `dataset.val`
    recipes: dict[str, str]
    needs_data: bool = True
    simulator: str | None = None  # (output_path, count, seed, spectra) -> None


FAMILIES = {
    "waste-detector": Family(
        "datasets.boxes:read_box_dataset",
        "metrics.detection:evaluate_detector",
        {"default": "recipes.detector", "paper": "recipes.yolov4"},
    ),
    "station-detector": Family(
        "datasets.boxes:read_box_dataset",
        "metrics.detection:evaluate_detector",
        {"default": "recipes.station_detector"},
    ),
    "waste-item": Family(
        "datasets.item_images:read_item_dataset",
        "metrics.items:evaluate_item_classifier",
        {"default": "recipes.items"},
        needs_data=False,
    ),
    "water-surface": Family(
        "datasets.image_folder:read_image_folder",
        "metrics.classification:evaluate_classifier",
        {"default": "recipes.water", "paper": "recipes.caffenet"},
    ),
    "aggregate-grade": Family(
        "datasets.image_folder:read_image_folder",
        "metrics.classification:evaluate_classifier",
        {"default": "recipes.aggregate", "paper": "recipes.aggregate_paper"},
        simulator="simulators.piles:write_dataset",
    ),
    "waste-composition": Family(
        "datasets.composition:read_composition_dataset",
        "metrics.regression:evaluate_regressor",
        {"default": "recipes.regressor", "paper": "recipes.composition_paper"},
        simulator="simulators.rig:write_dataset",
    ),
    "cotton-moisture": Family(
        "datasets.cotton:read_cotton_dataset",
        "metrics.regression:evaluate_regressor",
        {"default": "recipes.regressor", "paper": "recipes.cotton_paper"},
        simulator="simulators.meter:write_dataset",
    ),
}
# A model that was only ever imported can be evaluated, but has no recipe.
ALL_FAMILIES = FAMILIES | {
    "imported-detector": replace(FAMILIES["waste-detector"], recipes={}),
    "imported-classifier": replace(FAMILIES["water-surface"], recipes={}),
}


def import_component(import_path: str) -> Any:
    """Return the module or `module:attribute` at `import_path`, relative to this package."""
    separator = "" if ":" in import_path else ":"
    with require_training_extra():
        return pkgutil.resolve_name(f"sortline_training.{import_path}{separator}")


@contextmanager
def require_training_extra() -> Generator[None]:
    """Convert a ModuleNotFoundError into a SortlineError that has the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"This needs {error.name}. {format_install_hint('train')}"
        raise SortlineError(ErrorCode.MISSING_EXTRA, message) from error
