"""manifest.json: the metadata of a model version."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from sortline.core.box_types import Box, Size

# The newest readable format. Only imported versions have format 2: a server that reads format 1
# would ignore their resize settings and return wrong results.
FORMAT = 2

# Names become paths, so they contain no separator and cannot start with a dot.
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]

Precision = Literal["fp32", "fp16", "int8"]
GRAPH_FILES: dict[Precision, str] = {
    "fp32": "model.onnx",
    "fp16": "model.fp16.onnx",
    "int8": "model.int8.onnx",
}

# The filter of a resize at full resolution. None selects a faster approximation of bilinear.
Interpolation = Literal["bilinear", "bicubic"]


class FrozenModel(BaseModel):
    """An immutable model that ignores unknown keys, so that newer files still load."""

    model_config = ConfigDict(frozen=True)


class HubWeights(FrozenModel):
    """The byte range of a file on the Hugging Face hub that holds a graph's external data."""

    repo: str
    revision: str
    file: str
    start: int
    end: int
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]

    @property
    def local_name(self) -> str:
        """The name of the file in the weights directory."""
        return f"{self.sha256[:16]}.bin"


class DetectSpec(FrozenModel):
    """The graph maps uint8 `photos` to candidate `boxes` (in its pixels), `scores`, `classes`."""

    task: Literal["detect"] = "detect"
    labels: list[str]
    sizes: list[Size] = Field(description="An image is resized to the nearest aspect ratio.")
    min_score: float = 0.3
    max_overlap: float = 0.5
    suppression: Literal["iou", "diou"] = "iou"
    box_voting: bool = Field(default=True, description="Whether overlapping boxes are averaged.")
    letterbox: bool = Field(default=False, description="Whether an image is padded, not stretched.")
    interpolation: Interpolation | None = None


class ClassifySpec(FrozenModel):
    """The graph maps uint8 `photos` to `scores` (probabilities), and optionally `familiarity`."""

    task: Literal["classify"] = "classify"
    labels: list[str]
    size: Size
    crop_fraction: float | None = Field(
        default=None,
        description="The side of a centre crop over the image's shorter side. None stretches.",
    )
    interpolation: Interpolation | None = None
    tiles: int | None = Field(
        default=None, description="Tiles per side, if the model was trained on tiles."
    )
    min_familiarity: float | None = None
    litter_labels: list[str] = []
    catalogue: dict[str, Any] = Field(
        default={}, description="The user's additions to the catalogue."
    )


class AliasedName(FrozenModel):
    """A name and its synonyms."""

    name: str
    aliases: list[str] = Field(default=[], description="Alternative names.")


class NumberColumn(AliasedName):
    """A numeric feature or target."""

    kind: Literal["number"] = "number"
    unit: str = ""
    unit_aliases: list[str] = []
    range: tuple[float, float]
    logarithmic: bool = Field(default=False, description="Whether it spans orders of magnitude.")
    photo: bool = Field(
        default=False, description="Whether it accepts an image, as its mean RGB value."
    )


class Choice(AliasedName):
    """One value of a categorical feature."""

    code: int = Field(description="The value in the graph's input.")


class ChoiceColumn(AliasedName):
    """A categorical feature."""

    kind: Literal["choice"] = "choice"
    choices: list[Choice]


Column = Annotated[NumberColumn | ChoiceColumn, Field(discriminator="kind")]


class SampleRegion(FrozenModel):
    """The region of a rig's images that contains the sample."""

    box: Box
    photo_size: Size | None = Field(default=None, description="The size of the training images.")


class RegressSpec(FrozenModel):
    """The graph maps float32 `readings`, a column for each of `fields`, to `value`."""

    task: Literal["regress"] = "regress"
    fields: list[Column] = Field(description="Each with its calibrated range or choices.")
    target: NumberColumn = Field(description="The output, with its physically valid range.")
    coverage: float = Field(description="The nominal coverage of a prediction interval.")
    half_width: float = Field(description="Half the width of a prediction interval.")
    frame: SampleRegion | None = None


Spec = Annotated[DetectSpec | ClassifySpec | RegressSpec, Field(discriminator="task")]


class DataSource(FrozenModel):
    """The provenance of one training dataset."""

    name: str
    origin: str = Field(description="Its author and licence.")
    samples: int
    sha256: str


class Scores(FrozenModel):
    """A version's metrics on one held-out dataset."""

    metric: str
    value: float
    lower_is_better: bool = False
    guess: float = Field(description="The score of a trivial baseline.")
    samples: int
    precision: Precision = Field(default="fp32", description="That of the evaluated graph.")
    more: dict[str, float] = {}
    per_class: dict[str, dict[str, float]] = {}


class Manifest(FrozenModel):
    """The interface, files, scores and provenance of one model version."""

    format: int = 1
    name: Name
    version: Name
    family: str = Field(description="The model family whose recipe trained this version.")
    recipe: str
    created: datetime
    trained_on: Literal["real", "simulated"]
    spec: Spec
    files: dict[Name, str] = Field(description="The SHA-256 of each file of the version.")
    hub_weights: HubWeights | None = None
    scores: dict[str, Scores] = Field(description="By dataset name.")
    data: list[DataSource]
    settings: dict[str, Any]
    seed: int
    libraries: dict[str, str]
