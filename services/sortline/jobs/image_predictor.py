"""Computes and draws one model's prediction for an image or a video frame."""

from typing import NamedTuple, cast

from sortline.jobs.backends import ImageResult, PredictBackend
from sortline.results.drawing import Canvas
from sortline.results.tables import Row
from sortline.schemas.inference import Classification, Detection, Detections, InferenceOptions

BOX_COLOUR = "firebrick"
MAX_CAPTIONED_BOXES = 12  # more captions would hide small objects


class ImagePrediction(NamedTuple):
    """A model's result and, if a litter detector ran too, that detector's boxes."""

    result: ImageResult
    litter_boxes: list[Detection] | None = None

    def to_row(self) -> Row:
        """Return the prediction as JSON values."""
        row = self.result.model_dump(mode="json", exclude_unset=True)
        if self.litter_boxes is not None:
            row["litter_boxes"] = [list(detection.box) for detection in self.litter_boxes]
        return row

    def draw_annotations(self, canvas: Canvas) -> None:
        """Draw the boxes and a one-line summary on `canvas`."""
        result = self.result
        if isinstance(result, Detections):
            detections, summary = result.detections, f"{len(result.detections)} found"
        else:
            detections, summary = self.litter_boxes or [], self._summarize_classification(result)
        has_captions = self.litter_boxes is None and len(detections) <= MAX_CAPTIONED_BOXES
        for detection in reversed(detections):  # the highest score is drawn last, on top
            caption = f"{detection.label} {detection.score:.0%}"
            canvas.draw_box(detection.box, BOX_COLOUR, caption if has_captions else "")
        notices = ["trained on simulated data"] * (result.trained_on == "simulated")
        canvas.draw_footer(", ".join([summary, *result.warnings, *notices]))

    def _summarize_classification(self, result: Classification) -> str:
        if self.litter_boxes is None:
            return result.label or "unfamiliar"
        if result.litter or self.litter_boxes:
            verdict = "litter found" if result.litter else "possible litter"
            return f"{verdict}, {len(self.litter_boxes)} boxed"
        return "cannot tell whether there is litter" if result.litter is None else "no litter found"


class ImagePredictor:
    """Runs `model` and, if it is given, `litter_detector`, which takes the detection `options`."""

    def __init__(
        self,
        model: PredictBackend,
        options: InferenceOptions,
        litter_detector: PredictBackend | None,
    ) -> None:
        self._model, self._options, self._litter_detector = model, options, litter_detector
        self._detector_options = InferenceOptions(
            region=options.region, min_score=options.min_score, detail=options.detail or "high"
        )
        if litter_detector:
            self._options = options.model_copy(update={"min_score": None, "detail": None})

    async def describe_models(self) -> dict[str, str]:
        """Return the identifiers of both models."""
        description = await self._model.describe_models()
        if self._litter_detector:
            description |= await self._litter_detector.describe_models()
        return description

    async def predict_image(self, image: bytes) -> ImagePrediction:
        """Run the models on the image file `image`."""
        result = await self._model.predict_image(image, self._options)
        if not self._litter_detector:
            return ImagePrediction(result)
        litter_result = await self._litter_detector.predict_image(image, self._detector_options)
        return ImagePrediction(result, cast(Detections, litter_result).detections)
