"""Options and results of a model's inference. A result's JSON omits the fields that are unset."""

import re
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from sortline.core import limits
from sortline.core.box_types import Box, PixelBox
from sortline.schemas.manifest import Manifest, Precision


def _parse_boxes(value: Any) -> Any:
    """Split a string such as `1,2,3,4;5,6,7,8` or `[[1, 2, 3, 4]]` into a list of boxes."""
    if not isinstance(value, str):
        return value
    numbers = re.findall(r"[^\s,;\[\]]+", value[: 100 * limits.MAX_ITEMS])
    if len(numbers) % 4:
        raise ValueError("a box is four numbers, x1,y1,x2,y2")
    return [numbers[start : start + 4] for start in range(0, len(numbers), 4)]


def _parse_single_box(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if len(boxes := _parse_boxes(value)) != 1:
        raise ValueError("give one box, x1,y1,x2,y2")
    return boxes[0]


def _check_corner_order(box: Box) -> Box:
    if box[0] >= box[2] or box[1] >= box[3]:
        raise ValueError("a box is x1,y1,x2,y2 with x1 < x2 and y1 < y2")
    return box


Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]
Corners = Annotated[
    tuple[Coordinate, Coordinate, Coordinate, Coordinate], AfterValidator(_check_corner_order)
]
Region = Annotated[Corners, BeforeValidator(_parse_single_box), WithJsonSchema({"type": "string"})]
Boxes = Annotated[
    list[Corners],
    Field(max_length=limits.MAX_ITEMS),
    BeforeValidator(_parse_boxes),
    WithJsonSchema({"type": "string"}),
]
Detail = Literal["standard", "high"]
DETAIL_DESCRIPTION = "`high` also finds small and distant objects, in up to 17 times the CPU time."
ImageWarning = Literal["dark", "blurred", "overexposed", "too_small"]
RowErrorCode = Literal["invalid_row", "out_of_range"]


class ImageOptions(BaseModel):
    """Options of every request that has an image."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    region: Region | None = Field(
        default=None, description="Process only the region `x1,y1,x2,y2`, in pixels."
    )


class InferenceOptions(ImageOptions):
    """Options of one inference request. Each task accepts a subset and rejects the others."""

    min_score: float | None = Field(
        default=None, ge=0, le=1, description="Detectors: the minimum score to report."
    )
    detail: Detail | None = Field(default=None, description=f"Detectors: {DETAIL_DESCRIPTION}")
    precision: Literal["fp32"] | None = Field(
        default=None, description="Detectors: on a CPU, `fp32` selects the slower FP32 graph."
    )
    boxes: Boxes | None = Field(
        default=None, description="Classifiers: classify each of `x1,y1,x2,y2;x1,…`."
    )
    exclude: Boxes | None = Field(
        default=None, description="Classifiers: classify the image with these boxes masked."
    )
    tiles: int | None = Field(
        default=None,
        ge=1,
        le=limits.MAX_TILES_PER_SIDE,
        description="Classifiers: vote over an N×N grid of tiles.",
    )
    grid: bool | None = Field(
        default=None,
        description="With tiles: `false` stops once the vote is decided, and omits `tiles`, "
        "`shares` and `mixed`.",
    )


NO_OPTIONS = InferenceOptions()


class ImageSize(BaseModel):
    """The size of an image in pixels, after its EXIF orientation is applied."""

    width: int
    height: int


class ModelReference(BaseModel):
    """The model version that produced a result."""

    model: str
    version: str
    trained_on: Literal["real", "simulated"]


class Detection(BaseModel):
    """One detected object."""

    box: PixelBox
    label: str
    score: float


class Detections(ModelReference):
    """The result of a detector."""

    image: ImageSize
    region: PixelBox = Field(description="The region of the image that was processed.")
    warnings: list[ImageWarning]
    detections: list[Detection] = Field(description="In descending order of score.")


class LabelPrediction(BaseModel):
    """The predicted label of an image, a crop or a tile."""

    label: str | None = None
    confidence: float | None = None
    scores: dict[str, float] = Field(
        {}, description="The probability of each label, highest first."
    )
    reason: Literal["unfamiliar"] | None = Field(
        None, description="Set when `label` is null. `warnings` lists any defect of the image."
    )
    litter: bool | None = Field(
        None,
        description="Only from models that have litter labels. "
        "Null if the image has warnings or is unfamiliar.",
    )
    warnings: list[ImageWarning] = Field(
        [], description="Defects of the image. On a crop, only from models that report `litter`."
    )


class Crop(LabelPrediction):
    """The prediction for one of the request's `boxes`."""

    box: PixelBox


class Classification(LabelPrediction, ModelReference):
    """The result of a classifier."""

    image: ImageSize
    crops: list[Crop] = Field([], description="With `boxes`: a prediction for each box.")
    tiles: list[list[str | None]] = Field(
        [], description="With tiles: the label of each tile, row by row."
    )
    shares: dict[str, float] = Field(
        {}, description="With tiles: the fraction of tiles that have each label."
    )
    mixed: bool = Field(False, description="With tiles: whether the vote was split.")


# A TypedDict, because a result can have 250,000 of them.
class Prediction(TypedDict):
    """`value` and `interval` are null exactly when there is an `error`, which names the field."""

    value: float | None
    interval: tuple[float, float] | None
    unit: str
    error: NotRequired[str]
    code: NotRequired[RowErrorCode]


class Predictions(ModelReference):
    """The result of a regressor."""

    target: str = Field(description="The name of the predicted quantity.")
    coverage: float = Field(
        description="The expected fraction of true values that are inside their interval."
    )
    predictions: list[Prediction] = Field(description="One for each row, in order.")


class CanaryStatus(BaseModel):
    """A version that serves a share of the requests that name no version."""

    version: str
    share: float


class ModelStatus(Manifest):
    """The manifest of a model's default version or, if it has none, of its newest."""

    status: Literal["ready", "not_calibrated"]
    versions: list[str]
    cards: dict[str, str] = Field(description="Each version's model card, in Markdown.")
    device: str | None = Field(description="The device that runs the default version.")
    precision: Precision | None = Field(description="The precision of the graph on that device.")
    canary: CanaryStatus | None = Field(default=None, description="Set while it receives traffic.")
    shadow: str | None = Field(default=None, description="The version that receives copies.")
