"""The classify task: a label for an image, for each of its boxes, or by a vote of its tiles."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from sortline.core.box_types import Box, PixelBox
from sortline.core.errors import ErrorCode, SortlineError
from sortline.engine.session import Outputs, Tensor
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.base import (
    InferenceStep,
    create_example_image,
    create_model_reference,
)
from sortline.inference.tasks.codecs import PydanticCodec, ResultCodec
from sortline.inference.tasks.crops import compute_tile_boxes, extract_crops
from sortline.inference.tasks.resizing import compute_center_crop, open_source_image
from sortline.inference.tasks.view_quality import get_view_warnings, summarize_warnings
from sortline.inputs.images import Pixels, SourceImage
from sortline.schemas.inference import (
    Classification,
    Crop,
    ImageSize,
    ImageWarning,
    InferenceOptions,
    LabelPrediction,
)
from sortline.schemas.manifest import ClassifySpec, Manifest

# Keyword arguments of a result. Only the fields that apply are set, since the JSON omits the rest.
Fields = dict[str, Any]

MIN_MAJORITY_FRACTION = 0.75  # a smaller majority of the votes sets `mixed`
SAMPLED_VIEW_COUNT = 3


class ClassificationTask:
    """The `Task` for a `ClassifySpec`."""

    codec: ClassVar[ResultCodec] = PydanticCodec(Classification)
    cacheable: ClassVar[bool] = True

    def __init__(self, manifest: Manifest, spec: ClassifySpec) -> None:
        self._model_reference, self._spec = create_model_reference(manifest), spec
        self._is_litter = np.isin(spec.labels, spec.litter_labels)
        self.option_names = {"region", "grid"} | (
            set() if spec.tiles else {"boxes", "exclude", "tiles"}
        )

    def create_examples(self) -> list[Tensor]:
        return [create_example_image(self._spec.size)]

    def count_samples(self, request: InferenceRequest) -> int:
        options = request.options
        if grid_size := self._spec.tiles or options.tiles:
            return grid_size**2
        return len(options.boxes or []) + (options.boxes is None or options.exclude is not None)

    def prepare(self, request: InferenceRequest) -> InferenceStep:
        options = request.options
        image = open_source_image(request.image, self._spec.interpolation, request.decode_cache)
        region = image.clip_box(options.region)
        image_fields: Fields = dict(
            self._model_reference, image=ImageSize(width=image.width, height=image.height)
        )
        if grid_size := self._spec.tiles or options.tiles:
            if options.boxes is not None or options.exclude is not None:
                message = "tiles cannot be combined with boxes or exclude."
                raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
            stop_early = options.grid is False
            return self._prepare_tiles(image, region, grid_size, stop_early, image_fields)
        if options.grid is not None:
            raise SortlineError(ErrorCode.INVALID_PARAMETER, "grid requires tiles.")
        return self._prepare_crops(image, region, options, image_fields)

    def _prepare_tiles(
        self,
        image: SourceImage,
        region: PixelBox,
        grid_size: int,
        stop_early: bool,
        image_fields: Fields,
    ) -> InferenceStep:
        boxes = compute_tile_boxes(region, grid_size)
        views = image.crop_and_resize(boxes, self._spec.size)
        if self._spec.litter_labels:
            tile_warnings = get_view_warnings(region, views, boxes, is_outdoor=True)
            image_fields["warnings"] = summarize_warnings(region, tile_warnings)
            is_rejected = [bool(warning or image_fields["warnings"]) for warning in tile_warnings]
        else:
            image_fields["warnings"] = _sample_warnings(region, views, boxes)
            is_rejected = [False] * len(views)
        tiles = [view[None] for view in views]
        if stop_early:  # every second tile runs first, to spread the first votes over the image
            return self._prepare_early_stopping(
                tiles[::2] + tiles[1::2], is_rejected[::2] + is_rejected[1::2], image_fields
            )
        return InferenceStep(
            tiles,
            lambda outputs: Classification(
                **image_fields, **self._summarize_grid(outputs, is_rejected, grid_size)
            ),
        )

    def _prepare_crops(
        self, image: SourceImage, region: PixelBox, options: InferenceOptions, image_fields: Fields
    ) -> InferenceStep:
        boxes = [image.clip_box(box, "box") for box in options.boxes or []]
        exclude = [] if options.boxes is None and options.exclude is None else options.exclude
        reports_litter = bool(self._spec.litter_labels)
        # The quality check needs an unmasked view of the region, which is not always a model input.
        extra_boxes = [region] if reports_litter and exclude != [] else []
        size, fraction = self._spec.size, self._spec.crop_fraction
        region_box = compute_center_crop(region, size, fraction) if fraction else region
        views = extract_crops(image, region_box, [*boxes, *extra_boxes], size, exclude)
        crop_fields: list[Fields] = [{} for _ in boxes]
        if reports_litter:
            *box_warnings, region_warning = get_view_warnings(
                region, views[: len(boxes) + 1], [*boxes, region], is_outdoor=True
            )
            image_fields["warnings"] = summarize_warnings(region, [region_warning])
            crop_fields = [
                {"warnings": [warning] if warning else image_fields["warnings"]}
                for warning in box_warnings
            ]
            del views[len(boxes) : len(boxes) + len(extra_boxes)]
        else:
            image_fields["warnings"] = _sample_warnings(region, views, [*boxes, region])

        def build_result(outputs: list[Outputs]) -> Classification:
            label_fields: Fields = {}
            if exclude is not None:
                is_rejected = reports_litter and bool(image_fields["warnings"])
                label_fields = self._decode_output(outputs[-1], is_rejected)
            if options.boxes is not None:
                label_fields["crops"] = [
                    Crop(
                        box=box,
                        **fields,
                        **self._decode_output(output, bool(fields.get("warnings"))),
                    )
                    for box, fields, output in zip(boxes, crop_fields, outputs, strict=False)
                ]
            return Classification(**image_fields, **label_fields)

        return InferenceStep([view[None] for view in views], build_result)

    def _prepare_early_stopping(
        self, tiles: list[Tensor], is_rejected: list[bool], image_fields: Fields
    ) -> InferenceStep:
        """Run `tiles` in steps, until the remaining tiles cannot change the label."""
        outputs: list[Outputs] = []
        predictions: list[LabelPrediction] = []

        def continue_vote(new_outputs: list[Outputs]) -> Classification | InferenceStep:
            outputs.extend(new_outputs)
            predictions.extend(
                self._decode_tiles(new_outputs, is_rejected[len(predictions) : len(outputs)])
            )
            required_count = count_required_votes([tile.label for tile in predictions], len(tiles))
            if self._spec.litter_labels and not any(tile.litter for tile in predictions):
                required_count = len(tiles)  # any remaining tile may contain litter
            if next_tiles := tiles[len(predictions) : len(predictions) + required_count]:
                return InferenceStep(next_tiles, continue_vote)
            return Classification(**image_fields, **self._aggregate_votes(outputs, predictions))

        return InferenceStep(tiles[: count_required_votes([], len(tiles))], continue_vote)

    def _decode_output(self, output: Outputs, is_rejected: bool) -> Fields:
        """Return the fields of a `LabelPrediction`, with no label if the view `is_rejected`."""
        scores, min_familiarity = output["scores"][0], self._spec.min_familiarity
        if is_rejected or (
            min_familiarity is not None and output["familiarity"][0] < min_familiarity
        ):
            return self._create_unfamiliar_fields()
        fields: Fields = {}
        candidate_scores = scores
        if self._spec.litter_labels:
            # `litter` depends on the sum over the litter labels, and the label must agree with it.
            fields["litter"] = bool(scores[self._is_litter].sum() > 0.5)
            candidate_scores = scores * (self._is_litter == fields["litter"])
        return fields | self._create_label_fields(int(candidate_scores.argmax()), scores)

    def _decode_tiles(
        self, outputs: list[Outputs], is_rejected: list[bool]
    ) -> list[LabelPrediction]:
        return [
            LabelPrediction(**fields)
            for fields in map(self._decode_output, outputs, is_rejected, strict=True)
        ]

    def _create_label_fields(self, label_index: int, scores: Tensor) -> Fields:
        labels, rounded_scores = self._spec.labels, scores.astype(float).round(4).tolist()
        return {
            "label": labels[label_index],
            "confidence": rounded_scores[label_index],
            "scores": {labels[i]: rounded_scores[i] for i in np.argsort(-scores).tolist()},
        }

    def _create_unfamiliar_fields(self) -> Fields:
        fields: Fields = {"label": None, "confidence": None, "scores": {}, "reason": "unfamiliar"}
        return fields | ({"litter": None} if self._spec.litter_labels else {})

    def _summarize_grid(
        self, outputs: list[Outputs], is_rejected: list[bool], grid_size: int
    ) -> Fields:
        """Return the fields of the vote over all tiles, with `tiles`, `shares` and `mixed`."""
        predictions = self._decode_tiles(outputs, is_rejected)
        labels = [prediction.label for prediction in predictions]
        votes = Counter(filter(None, labels))
        return self._aggregate_votes(outputs, predictions) | {
            "tiles": [labels[i : i + grid_size] for i in range(0, len(labels), grid_size)],
            "shares": {
                label: round(count / len(labels), 4) for label, count in votes.most_common()
            },
            "mixed": max(votes.values(), default=0) < MIN_MAJORITY_FRACTION * votes.total(),
        }

    def _aggregate_votes(self, outputs: list[Outputs], tiles: list[LabelPrediction]) -> Fields:
        """Return the fields of the label with the most votes. The mean score breaks a tie."""
        voting_scores = [
            output["scores"][0] for output, tile in zip(outputs, tiles, strict=True) if tile.label
        ]
        if 2 * len(voting_scores) < len(tiles):
            return self._create_unfamiliar_fields()
        votes, mean_scores = Counter(tile.label for tile in tiles), np.mean(voting_scores, 0)
        label_index = max(
            range(len(mean_scores)), key=lambda i: (votes[self._spec.labels[i]], mean_scores[i])
        )
        fields = self._create_label_fields(label_index, mean_scores)
        if self._spec.litter_labels:
            fields["litter"] = any(tile.litter for tile in tiles)
            # `litter: false` requires a strict majority of the tiles to have a label.
            if not fields["litter"] and 2 * len(voting_scores) == len(tiles):
                return self._create_unfamiliar_fields()
        return fields


def _sample_warnings(
    region: PixelBox, views: Sequence[Pixels], boxes: Sequence[Box]
) -> list[ImageWarning]:
    """Return the image's warnings from at most `SAMPLED_VIEW_COUNT` evenly spaced views."""
    stride = math.ceil(len(views) / SAMPLED_VIEW_COUNT) or 1
    sample = slice(stride // 2, len(views), stride)
    warnings = get_view_warnings(region, views[sample], boxes[sample], is_outdoor=False)
    return summarize_warnings(region, warnings)


def count_required_votes(labels: list[str | None], tile_count: int) -> int:
    """Return the minimum number of additional tiles that could decide the vote, or 0 if decided.

    Args:
        labels: The labels of the tiles classified so far. None is an abstention.
        tile_count: The total number of tiles.
    """
    votes, remaining_count = Counter(filter(None, labels)), tile_count - len(labels)
    top_count, second_count, *_ = [*sorted(votes.values(), reverse=True), 0, 0]
    votes_to_win = max(
        (remaining_count - (top_count - second_count)) // 2 + 1,
        (tile_count + 1) // 2 - votes.total(),
    )
    abstentions_to_reject = tile_count // 2 + 1 - labels.count(None)
    return max(0, min(votes_to_win, abstentions_to_reject, remaining_count))
