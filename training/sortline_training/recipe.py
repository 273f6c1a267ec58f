"""The input and output types of a recipe's `train` function."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx
from pydantic import BaseModel, ConfigDict

from sortline.artifacts.store import Artifact
from sortline.schemas.manifest import HubWeights, Precision, Spec
from sortline_training.datasets.dataset import Dataset, Sample


class RecipeSettings(BaseModel):
    """Base class of a recipe's hyperparameters, which `--set NAME=VALUE` overrides."""

    model_config = ConfigDict(frozen=True, extra="forbid")


@dataclass(frozen=True)
class TrainingRun[S: Sample]:
    """The input of a recipe."""

    datasets: Sequence[Dataset[S]]  # `val` is empty, so validation data cannot leak into training
    seed: int
    directory: Path  # for checkpoints and TensorBoard logs; identical for identical commands
    default_version: Artifact | None

    @property
    def samples(self) -> list[S]:
        """The training samples of all datasets."""
        return [sample for dataset in self.datasets for sample in dataset.train]


@dataclass(frozen=True)
class TrainingResult:
    """The output of a recipe."""

    spec: Spec
    graphs: Mapping[Precision, onnx.ModelProto]
    description: str  # a paragraph for the model card
    limitations: Sequence[str]
    hub_weights: HubWeights | None = None
    unscored_datasets: Collection[str] = ()  # names of datasets used only as background
    parent_version: Artifact | None = None  # its training data counts as this version's too
