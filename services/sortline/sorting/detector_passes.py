"""The detector's runs on one image: the first pass, and an audit's pass for small objects."""

from typing import cast

from msgspec import structs

from sortline.inference.predictor import Predictor
from sortline.inference.requests import InferenceRequest
from sortline.schemas.inference import Detail, Detection, Detections, InferenceOptions
from sortline.schemas.manifest import DetectSpec
from sortline.schemas.sorting import SortOptions
from sortline.sorting.small_items import MIN_CANDIDATE_SCORE, select_candidates


class DetectorPasses:
    """Runs `detector` on the image of `request`. With `detail=high`, one run serves both passes."""

    def __init__(
        self, detector: Predictor, request: InferenceRequest, options: SortOptions
    ) -> None:
        self._detector, self._request, self._options = detector, request, options
        self._tiled_result: Detections | None = None

    async def detect_objects(self) -> Detections:
        """Return the detections at the detector's default score."""
        detail: Detail | None = "high" if self._options.detail == "high" else None
        # An INT8 detector would save little of a sort's time, and lose over a point of accuracy.
        options = InferenceOptions(region=self._options.region, detail=detail, precision="fp32")
        if not detail or self._options.bin is None:
            return await self._run_detector(options)
        # A lower `min_score` only appends detections, since NMS runs in order of score.
        default_score = cast(DetectSpec, self._detector.manifest.spec).min_score
        self._tiled_result = result = await self._run_detector(
            options.model_copy(update={"min_score": min(MIN_CANDIDATE_SCORE, default_score)})
        )
        detections = [d for d in result.detections if d.score >= default_score]
        return result.model_copy(update={"detections": detections})

    async def detect_small_objects(self, first_pass: Detections) -> list[Detection]:
        """Return the candidates for small items that have no box in `first_pass`."""
        region = first_pass.region
        result = self._tiled_result or await self._run_detector(
            InferenceOptions(region=region, detail="high", min_score=MIN_CANDIDATE_SCORE)
        )
        classified_boxes = [detection.box for detection in first_pass.detections]
        return select_candidates(result.detections, classified_boxes, region)

    async def _run_detector(self, options: InferenceOptions) -> Detections:
        request = structs.replace(self._request, options=options)
        return cast(Detections, await self._detector.predict(request))
