"""The arguments of an import. The CLI loads this module, so it must not import `onnx`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from sortline_training.datasets.dataset import ReadOptions

ModelFormat = Literal["classifier", "yolo", "detr"]
ResizeMode = Literal["crop", "letterbox", "stretch"]
Activation = Literal["softmax", "sigmoid", "none"]


@dataclass(frozen=True)
class ImportConfig:
    """The arguments of one `sortline models import` command."""

    file: Path
    name: str
    format: ModelFormat
    labels_file: Path | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)  # fields of `ImportSettings`
    config_files: Sequence[Path] = ()
    origin: str = "not stated"  # the model's author and licence
    data: Sequence[Path] = ()
    read_options: ReadOptions = field(default_factory=ReadOptions)
