"""Labels and preprocessing settings, from a label file, ONNX metadata or a library's config."""

import ast
import json
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from sortline.core.box_types import Size
from sortline.core.errors import ErrorCode, SortlineError
from sortline_training.importers.config import ModelFormat

Hints = dict[str, Any]  # fields of `ImportSettings`; None is an absent value

LABEL_KEYS = ("names", "labels", "id2label", "label_names", "class_names")
UNNORMALIZED: Hints = {"mean": (0, 0, 0), "std": (1, 1, 1)}
PILLOW_FILTERS = {2: "bilinear", 3: "bicubic"}
CAMERA_ASPECT_RATIOS = ((1, 1), (4, 3), (3, 2), (16, 9), (20, 9))


def read_labels(path: Path, encoding: str | None) -> list[str]:
    """Return the class names in a JSON or YAML file, or in a text file with one per line.

    Raises:
        SortlineError: The file cannot be decoded, or does not name every index from 0.
    """
    with _translate_parse_errors(f"--labels {path}"):
        text = path.read_text(encoding or "utf-8").removeprefix("\ufeff")
        match path.suffix.lower():
            case ".json":
                return _parse_labels(json.loads(text))
            case ".yaml" | ".yml":  # BaseLoader reads a class named `no` or `007` as text
                return _parse_labels(yaml.load(text, yaml.BaseLoader))
        return _parse_labels(text.rstrip().splitlines())


def read_onnx_metadata(metadata: Mapping[str, str]) -> Hints:
    """Return the settings in a graph's `metadata_props`, whose values are JSON or Python literals.

    Raises:
        SortlineError: A known key has an invalid value, or `task` is not supported.
    """
    if (task := metadata.get("task")) in ("segment", "pose", "obb"):
        message = f"The graph's task is `{task}`. Export a detection or classification model."
        raise SortlineError(ErrorCode.INVALID_FILE, message)
    with _translate_parse_errors("The graph's metadata"):
        values = {
            key: _parse_literal(metadata[key])
            for key in (*LABEL_KEYS, "imgsz", "mean", "std")
            if key in metadata
        }
        hints: Hints = {key: values[key] for key in ("mean", "std") if key in values}
        if size := values.get("imgsz"):
            height, width = (size, size) if isinstance(size, int) else size
            hints["size"] = [(width, height)]
        if task == "classify":  # Ultralytics' classifiers
            hints = UNNORMALIZED | {"crop_fraction": 1, "interpolation": "bilinear"} | hints
        return hints | {"labels": _find_labels(values)}


def read_config(path: Path, model_format: ModelFormat) -> Hints:
    """Return the settings in a config.json or preprocessor_config.json of timm or Transformers.

    Raises:
        SortlineError: The file is not a JSON object, or a known key has an invalid value.
    """
    with _translate_parse_errors(str(path)):
        config = json.loads(path.read_bytes())
        hints: Hints = {"labels": _find_labels(config)}
        if "input_size" in (timm_config := config.get("pretrained_cfg", config)):
            return hints | _parse_timm_config(timm_config) if model_format == "classifier" else {}
        return hints | _parse_processor_config(config, model_format) if "size" in config else hints


def compute_detr_sizes(shortest_edge: int, longest_edge: int) -> list[Size]:
    """Return the size to which DETR resizes each camera aspect ratio, in both orientations."""
    sizes = []
    for long_side, short_side in CAMERA_ASPECT_RATIOS:
        height = min(shortest_edge, longest_edge * short_side / long_side)
        size = int(height * long_side / short_side), round(height)
        sizes += [size, size[::-1]]
    return list(dict.fromkeys(sizes))


def _parse_timm_config(config: Mapping[str, Any]) -> Hints:
    _, height, width = config["input_size"]
    hints = {key: config.get(key) for key in ("mean", "std", "interpolation")}
    if config.get("crop_mode") == "squash":
        return hints | {"size": [(width, height)], "resize": "stretch"}
    return hints | {
        "size": [(width, height)],
        "resize": "crop",
        "crop_fraction": config.get("crop_pct"),
    }


def _parse_processor_config(config: Mapping[str, Any], model_format: ModelFormat) -> Hints:
    hints: Hints = {"interpolation": PILLOW_FILTERS.get(config.get("resample", 2))}
    if config.get("do_normalize", True):
        hints |= {"mean": config.get("image_mean"), "std": config.get("image_std")}
    else:
        hints |= UNNORMALIZED
    size = config["size"]
    if isinstance(size, int):  # the format before Transformers 4.25
        is_square = model_format == "classifier" and "crop_pct" not in config
        size = {"height": size, "width": size} if is_square else {"shortest_edge": size}
    width, height = (size.get(key) or size["shortest_edge"] for key in ("width", "height"))
    if model_format != "classifier":
        if size.get("shortest_edge"):
            longest_edge = size.get("longest_edge") or config.get("max_size") or 2 * height
            return hints | {"size": compute_detr_sizes(height, longest_edge)}
        return hints | {"size": [(width, height)]}
    if config.get("do_center_crop"):
        crop = config["crop_size"]
        crop_size = (crop, crop) if isinstance(crop, int) else (crop["width"], crop["height"])
        return hints | {
            "size": [crop_size],
            "resize": "crop",
            "crop_fraction": crop_size[1] / height,
        }
    if config.get("crop_pct") and height < 384:  # ConvNextImageProcessor stretches larger sizes
        return hints | {
            "size": [(width, height)],
            "resize": "crop",
            "crop_fraction": config["crop_pct"],
        }
    return hints | {"size": [(width, height)], "resize": "stretch"}


def _parse_literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return ast.literal_eval(text)


def _find_labels(document: Mapping[str, Any]) -> list[str] | None:
    return next((_parse_labels(document[key]) for key in LABEL_KEYS if document.get(key)), None)


def _parse_labels(value: Any) -> list[str]:
    """Return the names in a list, in a mapping by index, or under one of `LABEL_KEYS`."""
    if isinstance(value, dict):
        if labels := _find_labels(value):
            return labels
        names_by_index = {str(index): name for index, name in value.items()}
        value = [names_by_index.get(str(index), "") for index in range(len(value))]
    if not value or not isinstance(value, list):
        raise ValueError("expected a list of class names, or a mapping from index to name")
    # imagenet_class_index.json has a [synset, name] pair for each index.
    labels = [str(name[-1] if isinstance(name, list) else name).strip() for name in value]
    if "" in labels:
        raise ValueError(f"class {labels.index('')} has no name (indices start at 0)")
    return labels


@contextmanager
def _translate_parse_errors(source: str) -> Generator[None]:
    try:
        yield
    except UnicodeError as error:
        message = f"{source} cannot be decoded. Save it as UTF-8, or give --encoding."
        raise SortlineError(ErrorCode.WRONG_ENCODING, message) from error
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        SyntaxError,
        yaml.YAMLError,
    ) as error:
        reason = " ".join(str(error).split())
        raise SortlineError(ErrorCode.INVALID_FILE, f"{source} is invalid: {reason}.") from error
