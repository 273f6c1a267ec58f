"""Computes a load's verdict. A load passes only if no reason for failure or review applies."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sortline.core.box_types import PixelBox
from sortline.core.boxes import compute_visible_areas
from sortline.schemas.rules import Category
from sortline.schemas.sorting import Audit, Reason
from sortline.sorting.category_resolver import ItemPrediction

MIN_HAZARD_PROBABILITY = 0.1
MIN_CONTAMINANT_PROBABILITY = 0.3
MIN_EXPECTED_PURITY = 0.9


class DetectedItem(NamedTuple):
    box: PixelBox
    prediction: ItemPrediction
    score: float | None = 1  # the detector's; None if `box` is the whole region


def audit_load(
    items: Sequence[DetectedItem],
    target_category: Category,
    min_purity: float,
    unlisted_predictions: Sequence[ItemPrediction] = (),
    review_reasons: Sequence[Reason] = (),
) -> Audit:
    """Return the audit of a load that should contain only `target_category`.

    Args:
        items: The items of the sort result.
        target_category: The category of the bin.
        min_purity: The least share of the items' area that must be of `target_category`.
        unlisted_predictions: Predictions for crops that are not reported as items.
        review_reasons: Reasons from outside this function, each of which prevents a pass.
    """
    predictions = [item.prediction for item in items]
    all_predictions = [*predictions, *unlisted_predictions]
    areas = compute_visible_areas([item.box for item in items])
    is_correct = np.array([p.category == target_category for p in predictions], bool)
    is_uncertain = np.array([p.category is None for p in predictions], bool)
    correct_area, classified_area = areas[is_correct].sum(), areas[~is_uncertain].sum()
    uncertain_area = areas[is_uncertain].sum()
    total_area = classified_area + uncertain_area
    has_hazard = any(p.category == "hazardous" for p in predictions)

    # The upper bound of purity counts uncertain items as correct, and the lower bound as wrong.
    is_impure = bool(classified_area and (correct_area + uncertain_area) / total_area < min_purity)
    is_lower_bound_impure = bool(
        uncertain_area and (not classified_area or correct_area / total_area < min_purity)
    )
    # The expected purity also accounts for the error rate of the confident predictions.
    expected_area = areas @ [p.get_probability(target_category) for p in predictions] + 1e-9
    is_expected_impure = bool(expected_area < min(min_purity, MIN_EXPECTED_PURITY) * total_area)
    has_unlisted_contaminant = any(
        p.waste_probability - p.get_probability(target_category) >= MIN_CONTAMINANT_PROBABILITY
        for p in unlisted_predictions
    )
    # An item whose box is the whole region may add more than its real area to `correct_area`.
    is_purity_overestimated = not is_correct.all() and any(
        score is None and not prediction.item.heap and prediction.category == target_category
        for _, prediction, score in items
    )

    rejects_hazards = target_category != "hazardous"
    # A listed hazard takes `possibly_hazardous`, which a review can clear. An unlisted one remains.
    has_unlisted_contaminant |= (
        rejects_hazards
        and any(map(_may_be_hazardous, predictions))
        and any(map(_may_be_hazardous, unlisted_predictions))
    )
    failures: dict[Reason, bool] = {
        "hazardous_item": has_hazard and rejects_hazards,
        "low_purity": is_impure,
    }
    reviews: dict[Reason, bool] = {
        "nothing_found": not items,
        "closed_bag": any(map(_may_be_closed_bag, all_predictions)),
        "mixed_heap": any(map(_is_mixed_heap, predictions)),
        "unsure_items": (is_lower_bound_impure or is_expected_impure) and not is_impure,
        "possibly_hazardous": rejects_hazards
        and not has_hazard
        and any(map(_may_be_hazardous, all_predictions)),
        "unboxed_waste": bool(items) and (has_unlisted_contaminant or is_purity_overestimated),
    }
    reasons = [reason for reason, applies in (failures | reviews).items() if applies]
    reasons += review_reasons
    wrong_items = np.flatnonzero(~is_correct & ~is_uncertain).tolist()

    def find_items(is_cause: Callable[[ItemPrediction], bool]) -> list[int]:
        return [index for index, prediction in enumerate(predictions) if is_cause(prediction)]

    causes: dict[Reason, list[int]] = {
        "hazardous_item": find_items(lambda p: p.category == "hazardous"),
        "low_purity": wrong_items,
        "closed_bag": find_items(_may_be_closed_bag),
        "mixed_heap": find_items(_is_mixed_heap),
        "unsure_items": find_items(
            lambda p: p.category is None or p.get_probability(target_category) < MIN_EXPECTED_PURITY
        ),
        "possibly_hazardous": find_items(_may_be_hazardous),
    }
    return Audit(
        bin=target_category,
        verdict="fail" if any(failures.values()) else "review" if reasons else "pass",
        purity=round(correct_area / classified_area, 4) if classified_area else None,
        wrong_items=wrong_items,
        hazardous=has_hazard,
        reasons=[*reasons],
        reason_items={reason: causes.get(reason, []) for reason in reasons},
    )


def _may_be_closed_bag(prediction: ItemPrediction) -> bool:
    return prediction.get_probability(None) >= MIN_CONTAMINANT_PROBABILITY


def _may_be_hazardous(prediction: ItemPrediction) -> bool:
    return prediction.get_probability("hazardous") >= MIN_HAZARD_PROBABILITY


def _is_mixed_heap(prediction: ItemPrediction) -> bool:
    return prediction.item.heap and prediction.rule.category == "other"
