"""Accuracy of the item classifier on labelled boxes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes

from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.predictor import Predictor
from sortline.inference.requests import InferenceRequest
from sortline.schemas.inference import Classification, InferenceOptions
from sortline.schemas.manifest import ClassifySpec, Scores
from sortline.schemas.rules import Category
from sortline.sorting.catalogue import Catalogue, load_shipped_catalogue
from sortline.sorting.category_resolver import CategoryResolver
from sortline.sorting.rules import DEFAULT_CITY, load_cities
from sortline_training.datasets.boxes import LabelledImage
from sortline_training.datasets.class_items import AcceptedLabels, get_accepted_labels
from sortline_training.datasets.crops import select_main_objects
from sortline_training.datasets.dataset import Dataset
from sortline_training.metrics.result import EvaluationResult, map_concurrently

HIGH_CONFIDENCE = 0.9


class ItemOutcome(NamedTuple):
    """The prediction for one object, and the values that its label accepts."""

    item: str
    material: str
    category: Category | None
    confidence: float
    expected: AcceptedLabels

    @property
    def is_item_correct(self) -> bool:
        return self.item in self.expected.items

    @property
    def is_material_correct(self) -> bool:
        return self.material in self.expected.materials

    @property
    def is_category_correct(self) -> bool:
        return self.category in self.expected.categories


async def evaluate_item_classifier(
    model: Predictor, dataset: Dataset[LabelledImage]
) -> EvaluationResult:
    """Return the accuracy of `model` on the main objects of each image in `dataset.val`."""
    custom_catalogue = Catalogue.model_validate(cast(ClassifySpec, model.manifest.spec).catalogue)
    catalogue = load_shipped_catalogue().merge_entries(custom_catalogue)
    resolver = CategoryResolver(catalogue, load_cities()[DEFAULT_CITY])
    expected = [get_accepted_labels(name, catalogue, dataset.name) for name in dataset.classes]

    async def classify_objects(image: LabelledImage) -> list[ItemOutcome]:
        objects = [
            (label, box)
            for label, box in select_main_objects(image)
            if expected[label].is_informative
        ]
        request = InferenceRequest(
            image.path.read_bytes(), InferenceOptions(boxes=[box for _, box in objects])
        )
        crops = cast(Classification, await model.predict(request)).crops
        predictions = (resolver.resolve_scores(crop.scores) for crop in crops)
        return [
            ItemOutcome(
                prediction.key,
                prediction.item.material,
                prediction.category,
                prediction.confidence,
                expected[label],
            )
            for (label, _), prediction in zip(objects, predictions, strict=True)
        ]

    outcomes_by_image = await map_concurrently(classify_objects, dataset.val)
    return summarize_outcomes([outcome for outcomes in outcomes_by_image for outcome in outcomes])


def summarize_outcomes(outcomes: Sequence[ItemOutcome], **extra_metrics: float) -> EvaluationResult:
    """Aggregate `outcomes` into scores that also hold `extra_metrics`.

    Raises:
        SortlineError: `outcomes` is empty.
    """
    if not outcomes:
        raise SortlineError(
            ErrorCode.TOO_LITTLE_DATA, "The data has no object that can be evaluated."
        )
    categorized = [outcome for outcome in outcomes if outcome.category]
    confident = [outcome for outcome in categorized if outcome.confidence >= HIGH_CONFIDENCE]
    extra_metrics |= {
        "right item": _compute_fraction([outcome.is_item_correct for outcome in outcomes])
    }
    extra_metrics |= {"share left unsure": 1 - len(categorized) / len(outcomes)}
    for name, subset in (
        ("answered", categorized),
        (f"at confidence {HIGH_CONFIDENCE} or more", confident),
    ):
        if subset:
            extra_metrics[f"objects {name}"] = len(subset)
            extra_metrics[f"right category, of those {name}"] = _compute_fraction(
                [outcome.is_category_correct for outcome in subset]
            )
    class_counts = Counter(outcome.expected.name for outcome in outcomes)
    material_counts = Counter(
        material for outcome in outcomes for material in outcome.expected.materials
    )
    scores = Scores(
        metric="right material",
        value=_compute_fraction([outcome.is_material_correct for outcome in outcomes]),
        guess=max(material_counts.values()) / len(outcomes),
        samples=len(outcomes),
        more=extra_metrics,
        per_class={
            name: {
                "right material": _compute_fraction(
                    [
                        outcome.is_material_correct
                        for outcome in outcomes
                        if outcome.expected.name == name
                    ]
                ),
                "right item": _compute_fraction(
                    [
                        outcome.is_item_correct
                        for outcome in outcomes
                        if outcome.expected.name == name
                    ]
                ),
                "objects": count,
            }
            for name, count in class_counts.most_common()
        },
    )

    def plot_reliability(axes: Axes) -> None:
        points = np.array(
            sorted((outcome.confidence, outcome.is_category_correct) for outcome in categorized)
        )
        bin_means = np.array([bin_.mean(0) for bin_ in np.array_split(points, min(5, len(points)))])
        axes.plot([0.4, 1], [0.4, 1], ":", color="grey")
        axes.plot(*bin_means.T, "o-")
        axes.set(xlabel="confidence", ylabel="share with the right category")

    return EvaluationResult(scores, plot_reliability if categorized else None)


def _compute_fraction(flags: Sequence[bool]) -> float:
    return sum(flags) / len(flags)
