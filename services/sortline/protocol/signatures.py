"""The input and output tensors of each task, and their conversion from requests and results."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.comparison import get_label_predictions
from sortline.inference.predictor import InferenceResult
from sortline.inference.tasks.regression_output import RegressionOutput
from sortline.inputs.tables import Table
from sortline.protocol.tensors import BYTES, DTYPES, Tensor, create_tensor_error
from sortline.schemas.inference import Classification, Detections
from sortline.schemas.manifest import (
    ClassifySpec,
    DetectSpec,
    Manifest,
    NumberColumn,
    RegressSpec,
    Spec,
)

# The datatype and shape of each tensor, by name. -1 is a dimension of variable size.
Signature = dict[str, tuple[str, list[int]]]

STRINGS, FLOATS, BOOLEANS = (BYTES, [-1]), ("FP64", [-1]), ("BOOL", [-1])
BOXES, IMAGE_SIZE = ("INT32", [-1, 4]), ("INT32", [2])


def get_input_signature(spec: Spec) -> Signature:
    """Return one input for each field of a regressor, or the input `image`."""
    if isinstance(spec, RegressSpec):
        return {
            field.name: FLOATS if isinstance(field, NumberColumn) else STRINGS
            for field in spec.fields
        }
    return {"image": (BYTES, [1])}


def get_output_signature(spec: Spec) -> Signature:
    """Return the outputs of a model, in the order of a response."""
    match spec:
        case DetectSpec():
            return {
                "boxes": BOXES,
                "labels": STRINGS,
                "scores": FLOATS,
                "image_size": IMAGE_SIZE,
                "region": ("INT32", [4]),
                "warnings": STRINGS,
            }
        case ClassifySpec(labels=labels):
            return {
                "label": STRINGS,
                "confidence": FLOATS,
                "litter": BOOLEANS,
                "reason": STRINGS,
                "labels": STRINGS,
                "scores": ("FP64", [-1, len(labels)]),
                "boxes": BOXES,
                "tiles": STRINGS,
                "shares": FLOATS,
                "mixed": BOOLEANS,
                "image_size": IMAGE_SIZE,
                "warnings": STRINGS,
            }
    return {"value": FLOATS, "interval": ("FP64", [-1, 2]), "error": STRINGS, "code": STRINGS}


def extract_image(inputs: Sequence[Tensor]) -> Any:
    """Return the one element of the input `image`. Raise `SortlineError` for other `inputs`."""
    if [(tensor.name, tensor.datatype) for tensor in inputs] != [("image", BYTES)]:
        message = "This model takes one input, `image`: an image file as a BYTES element."
        raise SortlineError(ErrorCode.IMAGE_MISSING, message)
    if len(inputs[0].values) != 1:
        raise create_tensor_error("image", "must contain exactly one image")
    return inputs[0].values[0]


def extract_table(inputs: Sequence[Tensor]) -> Table:
    """Return a table with a column per input. Raise `SortlineError` if empty or ragged."""
    for tensor in inputs:
        if len(tensor.values) != len(inputs[0].values):
            reason = f"has a different length from {inputs[0].name[:100]!r}"
            raise create_tensor_error(tensor.name, reason)
    if not (row_count := len(inputs[0].values) if inputs else 0):
        raise SortlineError(ErrorCode.TABLE_EMPTY, "The inputs have no rows.", 400)
    columns = [
        _decode_cells(tensor.values) if tensor.datatype == BYTES else tensor.values
        for tensor in inputs
    ]
    return Table([tensor.name for tensor in inputs], columns, range(1, row_count + 1))


def build_output_tensors(
    spec: Spec, result: InferenceResult, output_names: Sequence[str]
) -> list[Tensor]:
    """Return the outputs in `output_names`, or all outputs if it is empty.

    Raises:
        SortlineError: If a name is unknown, or the outputs cannot represent a null `litter`.
    """
    signature, values = get_output_signature(spec), _get_output_values(spec, result)
    if isinstance(result, Classification):
        _check_null_litter(result, output_names)
    tensors = []
    for name in dict.fromkeys(output_names) or signature:
        if name not in signature:
            raise create_tensor_error(name, f"is not one of the outputs: {', '.join(signature)}")
        (datatype, shape), rows = signature[name], values[name]
        flat_values = rows if datatype == BYTES else np.array(rows, DTYPES[datatype]).ravel()
        tensors.append(Tensor(name, datatype, [len(rows), *shape[1:]], flat_values))
    return tensors


def get_response_parameters(manifest: Manifest) -> dict[str, str]:
    """Return the response `parameters` that describe the model version."""
    parameters = {"trained_on": str(manifest.trained_on)}
    if isinstance(spec := manifest.spec, RegressSpec):
        target = spec.target
        parameters |= {"target": target.name, "unit": target.unit, "coverage": str(spec.coverage)}
    return parameters


def _check_null_litter(result: Classification, output_names: Sequence[str]) -> None:
    """A BOOL tensor has no null, so a null `litter` requires the output `reason` or `label`."""
    if "litter" not in output_names or {"reason", "label"}.intersection(output_names):
        return
    for prediction in get_label_predictions(result):
        if prediction.litter is None and "litter" in prediction.model_fields_set:
            message = (
                f"`litter` is unknown ({', '.join(prediction.warnings) or prediction.reason}). "
                "Add `reason` to the requested outputs to get a result for such an image."
            )
            raise SortlineError(ErrorCode.LITTER_UNKNOWN, message)


def _decode_cells(values: Sequence[Any]) -> list[Any]:
    try:
        return list(map(bytes.decode, values))
    except TypeError, UnicodeDecodeError:
        return list(map(_decode_cell, values))


def _decode_cell(value: Any) -> Any:
    """Decode UTF-8 bytes. Other bytes are an image cell, and are returned unchanged."""
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError:
        return value


def _get_output_values(spec: Spec, result: InferenceResult) -> Mapping[str, Any]:
    match result:
        case Detections():
            return _get_detection_values(result)
        case Classification():
            return _get_classification_values(result, cast(ClassifySpec, spec).labels)
        case RegressionOutput():
            return _get_regression_values(result)


def _get_detection_values(result: Detections) -> Mapping[str, Any]:
    return {
        "boxes": [detection.box for detection in result.detections],
        "labels": [detection.label for detection in result.detections],
        "scores": [detection.score for detection in result.detections],
        "image_size": [result.image.width, result.image.height],
        "region": result.region,
        "warnings": result.warnings,
    }


def _get_classification_values(result: Classification, labels: list[str]) -> Mapping[str, Any]:
    predictions = get_label_predictions(result)
    return {
        "label": [prediction.label or "" for prediction in predictions],
        "confidence": [prediction.confidence for prediction in predictions],
        "litter": [bool(prediction.litter) for prediction in predictions],
        "reason": [prediction.reason or "" for prediction in predictions],
        "labels": labels,
        "scores": [list(map(prediction.scores.get, labels)) for prediction in predictions],
        "boxes": [crop.box for crop in result.crops],
        "tiles": [label or "" for row in result.tiles for label in row],
        "shares": [result.shares.get(label, 0.0) for label in labels],
        "mixed": [result.mixed],
        "warnings": result.warnings,
        "image_size": [result.image.width, result.image.height],
    }


def _get_regression_values(result: RegressionOutput) -> Mapping[str, Any]:
    intervals = result.compute_intervals()
    codes, messages = [""] * len(intervals), [""] * len(intervals)
    for row_index, error in result.errors.items():
        codes[row_index], messages[row_index] = error
    values, bounds = intervals[:, 0], intervals[:, 1:]
    return {"value": values, "interval": bounds, "error": messages, "code": codes}
