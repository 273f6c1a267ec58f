"""Classifies one image's detected boxes, the area outside them, and the whole region."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from msgspec import structs

from sortline.core.box_types import PixelBox
from sortline.core.boxes import compute_areas, compute_intersections
from sortline.inference.predictor import Predictor
from sortline.inference.requests import InferenceRequest
from sortline.schemas.inference import Classification, Detection, InferenceOptions
from sortline.schemas.rules import Category
from sortline.sorting.audit import DetectedItem
from sortline.sorting.category_resolver import MIN_CONFIDENCE, CategoryResolver, ItemPrediction

MIN_WASTE_PROBABILITY = 0.5
MIN_CLOSE_UP_SCORE = 0.8  # for the whole region to be listed as one item
MIN_JOINT_SCORE = 0.3  # detection score times confidence; the detector's default threshold
MAX_ENCLOSING_SCORE_RATIO = 0.75  # under it, a box that encloses one of its class is a duplicate
MIN_CONTAINMENT = 0.85  # the share of a box's area inside another that makes it contained
MAX_REJECTED_AREA_SHARE = 0.05  # of the region; over it, rejected boxes are not masked


class CropClassifier:
    """Runs `classifier` on crops of `region` in the image of `request`, and resolves its scores."""

    def __init__(
        self,
        classifier: Predictor,
        resolver: CategoryResolver,
        request: InferenceRequest,
        region: PixelBox,
    ) -> None:
        self._classifier, self._resolver = classifier, resolver
        self._request, self._region = request, region

    async def classify_items(
        self, detections: Sequence[Detection], target_category: Category | None
    ) -> tuple[list[DetectedItem], list[ItemPrediction]]:
        """Return the items, and the predictions that are not items but affect an audit.

        With `target_category`, or if no box is waste, the area outside the boxes is classified too.
        """
        crops = await self.classify_boxes(detections)
        waste = [crop for crop in crops if _is_waste(crop.prediction)]
        rejected = [crop for crop in crops if not _is_waste(crop.prediction)]
        items, unlisted = _remove_duplicates(waste), [crop.prediction for crop in rejected]
        if items and not any(map(_is_high_confidence, items)):
            items = await self._verify_with_context(items)
        if items and not (target_category and items[0].score is not None):
            return items, unlisted

        # A rejected box around the bin itself must not mask the bin's contents.
        rejected_area = compute_areas([crop.box for crop in rejected]).sum()
        is_rejected_area_small = (
            rejected_area <= MAX_REJECTED_AREA_SHARE * compute_areas(self._region)[0]
        )
        masked_crops = crops if target_category and is_rejected_area_small else waste
        result = await self._predict_crops(exclude=[crop.box for crop in masked_crops])
        remainder = self._resolver.resolve_scores(result.scores)
        if (
            _is_decisive(remainder, target_category)
            if items
            else remainder.waste_probability >= MIN_CONFIDENCE
        ):
            return [*items, DetectedItem(self._region, remainder, score=None)], unlisted
        return items, [*unlisted, remainder]

    async def classify_boxes(self, detections: Sequence[Detection]) -> list[DetectedItem]:
        """Return one item for each of `detections`, unfiltered."""
        if not detections:
            return []
        result = await self._predict_crops(boxes=[detection.box for detection in detections])
        return [
            DetectedItem(crop.box, self._resolver.resolve_scores(crop.scores), detection.score)
            for crop, detection in zip(result.crops, detections, strict=True)
        ]

    async def _verify_with_context(self, items: list[DetectedItem]) -> list[DetectedItem]:
        """Classify the whole region, since a low-score box may be part of a larger object."""
        scores = (await self._predict_crops()).scores
        if self._resolver.is_non_waste_subject(scores):
            return list(map(_mark_uncertain, items))
        context = self._resolver.resolve_scores(scores)
        if not _is_waste(context):
            return [_mark_uncertain(item) if _has_low_score(item) else item for item in items]
        materials = {item.prediction.item.material for item in items}
        if (
            scores[context.key] >= MIN_CLOSE_UP_SCORE
            and not context.item.heap
            and context.item.material not in materials
        ):
            return [DetectedItem(self._region, context, score=None), *items]
        return items

    async def _predict_crops(self, **box_options: list[PixelBox] | None) -> Classification:
        options = InferenceOptions.model_validate({"region": self._region, **box_options})
        request = structs.replace(self._request, options=options)
        return cast(Classification, await self._classifier.predict(request))


def _is_waste(prediction: ItemPrediction) -> bool:
    return prediction.waste_probability >= MIN_WASTE_PROBABILITY


def _is_high_confidence(item: DetectedItem) -> bool:
    """A lower detection score requires a higher classification confidence."""
    return item.prediction.confidence >= (0.9 if (item.score or 0) >= 0.5 else 0.98)


def _has_low_score(item: DetectedItem) -> bool:
    """The confidence is conditional on the box containing an object, so the two are multiplied."""
    return (item.score or 0) * item.prediction.confidence < MIN_JOINT_SCORE


def _mark_uncertain(item: DetectedItem) -> DetectedItem:
    return item._replace(prediction=replace(item.prediction, is_confident=False))


def _is_decisive(remainder: ItemPrediction, target_category: Category | None) -> bool:
    """Return whether `remainder`, the prediction for the area outside all boxes, is an item.

    Its area is unknown unless it is a heap, so otherwise only a hazard is listed.
    """
    is_hazard = remainder.category == "hazardous" and target_category != "hazardous"
    return remainder.is_confident and (remainder.item.heap or is_hazard)


def _remove_duplicates(items: Sequence[DetectedItem]) -> list[DetectedItem]:
    """Remove each box that is nested with an earlier box of the same category and material."""
    boxes = [item.box for item in items]
    is_inside = (
        compute_intersections(boxes, boxes) > MIN_CONTAINMENT * compute_areas(boxes)[:, None]
    )
    classes = [(item.prediction.category, item.prediction.item.material) for item in items]
    scores = np.array([item.score for item in items], float)
    is_nested = is_inside | (is_inside.T & (scores[:, None] < MAX_ENCLOSING_SCORE_RATIO * scores))
    unique_indexes: list[int] = []
    for index, item_class in enumerate(classes):
        if not any(is_nested[index, n] and classes[n] == item_class for n in unique_indexes):
            unique_indexes.append(index)
    return [items[index] for index in unique_indexes]
