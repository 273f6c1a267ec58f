"""The peers' /v1/sort, which runs the classifier on the same crops as Sortline's.

It follows `sortline.sorting.crop_classification` for a request without `bin`, with its thresholds.
"""

import numpy as np

from benchmarks.peers.pipelines import (
    Detector,
    Json,
    PillowImage,
    compute_areas,
    compute_intersections,
)

MAX_ITEMS = 30
CROP_SCALE, MIN_CROP_ASPECT_RATIO, MIN_CROP_SIDE = 1.16, 0.5, 32
MIN_WASTE_PROBABILITY, MIN_CONFIDENCE, MIN_HAZARDOUS_CONFIDENCE = 0.5, 0.6, 0.4
MIN_CLOSE_UP_SCORE, MIN_JOINT_SCORE = 0.8, 0.3
MIN_CONTAINMENT, MAX_ENCLOSING_SCORE_RATIO = 0.85, 0.75


class Sorter(Detector):
    """Detection, then classification of each box, and of the whole image if no box is certain."""

    def __init__(self, job: Json) -> None:
        super().__init__(job)
        self._categories = [*dict.fromkeys(item["category"] for item in job["items"] if item)]
        self._category_matrix = np.array(
            [
                [bool(item) and item["category"] == category for category in self._categories]
                for item in job["items"]
            ],
            np.float32,
        )

    def predict_body(self, body: bytes) -> Json:
        image = self.open_image(body)
        detections = self.detect_objects(image)[:MAX_ITEMS]
        crop_boxes = [_expand_box(detection["box"], image) for detection in detections]
        items: list[Json] = []
        predictions = self._classify_boxes(image, crop_boxes)
        for detection, prediction in zip(detections, predictions, strict=True):
            item = detection | prediction
            if item["waste"] >= MIN_WASTE_PROBABILITY and not _is_duplicate(item, items):
                items.append(item)
        if any(item["confidence"] >= (0.9 if item["score"] >= 0.5 else 0.98) for item in items):
            return {"items": items}
        whole_box = (0, 0, image.width, image.height)
        context = self._classify_boxes(image, [whole_box])[0] | {"box": whole_box, "score": None}
        return {"items": _apply_context(items, context)}

    def _classify_boxes(self, image: PillowImage, boxes: list[tuple]) -> list[Json]:
        if not boxes:
            return []
        graph = self.graphs[1]
        crops = image.crop_and_resize(boxes, tuple(graph.spec["size"]))
        return [*map(self._resolve_scores, graph.run_crops(crops)["scores"])]

    def _resolve_scores(self, scores: np.ndarray) -> Json:
        probabilities = scores @ self._category_matrix
        category_index = probabilities.argmax()
        label_index = (scores * self._category_matrix[:, category_index]).argmax()
        item, confidence = self.job["items"][label_index], float(probabilities[category_index])
        threshold = MIN_HAZARDOUS_CONFIDENCE if item["category"] == "hazardous" else MIN_CONFIDENCE
        return item | {
            "item": self.graphs[1].spec["labels"][label_index],
            "item_score": float(scores[label_index]),
            "category": item["category"] if confidence >= threshold else None,
            "confidence": confidence,
            "waste": float(probabilities.sum()),
            "non_waste_subject": float(scores[self.job["is_non_waste_subject"]].sum()),
        }


def _apply_context(items: list[Json], context: Json) -> list[Json]:
    """Return `items`, adjusted by `context`, the prediction for the whole image."""
    if not items:
        return [context] if context["waste"] >= MIN_CONFIDENCE else []
    if context["non_waste_subject"] >= MIN_CONFIDENCE:
        return [item | {"category": None} for item in items]
    if context["waste"] < MIN_WASTE_PROBABILITY:
        return [
            item | {"category": None}
            if item["score"] * item["confidence"] < MIN_JOINT_SCORE
            else item
            for item in items
        ]
    is_close_up = context["item_score"] >= MIN_CLOSE_UP_SCORE and not context["is_heap"]
    is_new_material = all(item["material"] != context["material"] for item in items)
    return [context, *items] if is_close_up and is_new_material else items


def _is_duplicate(item: Json, listed_items: list[Json]) -> bool:
    """Return whether `item` is nested with one of `listed_items` of its category and material."""
    others = [
        other
        for other in listed_items
        if (other["category"], other["material"]) == (item["category"], item["material"])
    ]
    box, other_boxes = (
        np.array(item["box"]),
        np.reshape([other["box"] for other in others], (-1, 4)),
    )
    max_areas = compute_intersections(box, other_boxes) / MIN_CONTAINMENT
    is_weaker = [item["score"] < MAX_ENCLOSING_SCORE_RATIO * other["score"] for other in others]
    is_enclosing = (compute_areas(other_boxes) < max_areas) & np.array(is_weaker, bool)
    return bool(((compute_areas(box) < max_areas) | is_enclosing).any())


def _expand_box(box: list[float], image: PillowImage) -> tuple:
    centre, sides = np.add(box[:2], box[2:]) / 2, np.subtract(box[2:], box[:2]) * CROP_SCALE
    sides = sides.clip(max(MIN_CROP_ASPECT_RATIO * sides.max(), MIN_CROP_SIDE))
    edges = np.concatenate([np.floor(centre - sides / 2), np.ceil(centre + sides / 2)])
    return tuple(edges.clip(0, (image.width, image.height) * 2).tolist())
