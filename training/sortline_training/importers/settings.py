"""The labels and preprocessing of an imported model, merged from every source by priority."""

import logging
import re
from fractions import Fraction
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from sortline.core.errors import ErrorCode, SortlineError, format_validation_errors
from sortline.schemas.manifest import Interpolation
from sortline_training.importers import metadata
from sortline_training.importers.config import Activation, ImportConfig, ModelFormat, ResizeMode
from sortline_training.importers.metadata import UNNORMALIZED, Hints
from sortline_training.importers.source_graph import TARGET_SIZE_INPUT, SourceGraph

log = logging.getLogger(__name__)

MAX_SIDE = 4096
CONFIG_FILES = ("preprocessor_config.json", "config.json")
IMAGENET: Hints = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
DEFAULTS: dict[ModelFormat, Hints] = {
    "classifier": IMAGENET
    | {"size": [(224, 224)], "resize": "crop", "crop_fraction": 0.875, "interpolation": "bicubic"},
    "yolo": UNNORMALIZED | {"size": [(640, 640)], "resize": "letterbox"},
    "detr": IMAGENET
    | {
        "size": metadata.compute_detr_sizes(800, 1333),
        "resize": "stretch",
        "interpolation": "bilinear",
    },
}
RT_DETR_DEFAULTS = DEFAULTS["detr"] | UNNORMALIZED | {"size": [(640, 640)]}


def _parse_size(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (match := re.fullmatch(r"(\d+)(?:[xX×](\d+))?", value)):
        raise ValueError("expected WxH, such as 640x480")
    return match[1], match[2] or match[1]


def _parse_channels(value: Any) -> Any:
    channels = value.split(",") if isinstance(value, str) else value
    if not isinstance(channels, list | tuple) or len(channels) != 3:
        raise ValueError("expected R,G,B on the 0-1 scale")
    return channels


def _parse_fraction(value: Any) -> Any:
    return (
        float(Fraction(value)) if isinstance(value, str) and not re.search("/0+$", value) else value
    )


Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Level = Annotated[float, Field(ge=0, le=1)]
PositiveLevel = Annotated[float, Field(gt=0, le=1)]


class ImportSettings(BaseModel):
    """How an imported model's input is prepared, and what its classes are."""

    labels: list[str]
    size: list[Annotated[tuple[Side, Side], BeforeValidator(_parse_size)]]
    mean: Annotated[list[Level], BeforeValidator(_parse_channels)]
    std: Annotated[list[PositiveLevel], BeforeValidator(_parse_channels)]
    resize: ResizeMode
    crop_fraction: Annotated[PositiveLevel, BeforeValidator(_parse_fraction)] | None = None
    interpolation: Interpolation | None = None
    activation: Activation | None = None  # None is detected from the outputs

    def format_values(self) -> dict[str, str]:
        """Return each setting that has a value, except `labels`, as its option would give it."""
        return {name: str(value) for name, value in self if value and name != "labels"} | {
            "size": " ".join(f"{width}x{height}" for width, height in self.size),
            "mean": ",".join(f"{level:g}" for level in self.mean),
            "std": ",".join(f"{level:g}" for level in self.std),
        }


def resolve_settings(config: ImportConfig, graph: SourceGraph) -> ImportSettings:
    """Return the settings of `graph`, and log the source of each.

    Raises:
        SortlineError: A setting is invalid or contradicts the graph, or there are no labels.
    """
    values, sources = Hints(), dict[str, str]()
    for source, hints in _collect_hints(config, graph):
        for name, value in hints.items():
            if value is not None and name not in values:
                values[name], sources[name] = value, source
    if "labels" not in values:
        message = f"{graph.path.name} has no class names in its metadata. Give --labels."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    if values["resize"] != "crop":
        values["crop_fraction"] = None
    try:
        settings = ImportSettings.model_validate(values)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        reason = format_validation_errors([{**error.errors()[0], "loc": ()}])
        message = f"--{name.replace('_', '-')} ({sources[name]}) is invalid: {reason}"
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message) from None
    _check_settings(settings, config, graph)
    log.info("labels: %d (%s)", len(settings.labels), sources["labels"])
    for name, text in settings.format_values().items():
        log.info("%s: %s (%s)", name.replace("_", "-"), text, sources[name])
    return settings


def _collect_hints(config: ImportConfig, graph: SourceGraph) -> list[tuple[str, Hints]]:
    """Return the description and the settings of each source, in order of priority."""
    options = dict(config.overrides)
    if config.labels_file:
        options["labels"] = metadata.read_labels(config.labels_file, config.read_options.encoding)
    if options.get("crop_fraction"):
        if options.get("resize") not in (None, "crop"):
            message = "--crop-fraction requires --resize crop."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
        options["resize"] = "crop"
    shape = {"size": [(graph.width, graph.height)]} if graph.width and graph.height else {}
    config_files = config.config_files or [
        path for name in CONFIG_FILES if (path := graph.path.with_name(name)).is_file()
    ]
    file_hints = [
        (f"from {path.name}", metadata.read_config(path, config.format)) for path in config_files
    ]
    onnx_hints = [("from the graph's metadata", metadata.read_onnx_metadata(graph.metadata))]
    defaults = RT_DETR_DEFAULTS if TARGET_SIZE_INPUT in graph.inputs else DEFAULTS[config.format]
    return [
        ("from the option", options),
        ("from the graph's input", shape),
        *(file_hints + onnx_hints if config.config_files else onnx_hints + file_hints),
        ("the format's default", defaults),
    ]


def _check_settings(settings: ImportSettings, config: ImportConfig, graph: SourceGraph) -> None:
    is_classifier = config.format == "classifier"
    if settings.resize == ("letterbox" if is_classifier else "crop"):
        message = f"--resize {settings.resize} does not apply to --format {config.format}."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    if is_classifier and len(settings.size) > 1:
        raise SortlineError(ErrorCode.INVALID_PARAMETER, "A classifier takes one --size.")
    for width, height in settings.size:
        if graph.width not in (None, width) or graph.height not in (None, height):
            raise graph.create_mismatch_error(f"an input that accepts --size {width}x{height}")
