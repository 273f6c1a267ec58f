"""Tensors of the Open Inference Protocol: validation, and the binary encoding."""

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sortline.core import limits
from sortline.core.errors import ErrorCode, SortlineError

BYTES = "BYTES"
DTYPES = {
    "BOOL": "?",
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
LENGTH_PREFIX = struct.Struct("<I")
MAX_INPUT_COUNT = limits.MAX_CELLS // limits.MAX_ROWS


class Tensor(NamedTuple):
    """A named input or output, with its values flattened in row-major order."""

    name: str
    datatype: str
    shape: Sequence[int]
    values: Any  # a list or an array; a BYTES element is `bytes` or `str`


def create_tensor(name: str, datatype: str, shape: Sequence[int], values: Sequence[Any]) -> Tensor:
    """Return an input tensor. Raise `SortlineError` if `datatype` or `shape` is invalid."""
    if len(values) != _count_elements(name, datatype, shape):
        reason = f"has {len(values)} values, which does not match the shape {list(shape)}"
        raise create_tensor_error(name, reason)
    return Tensor(name, datatype, shape, values)


def decode_tensor(name: str, datatype: str, shape: Sequence[int], data: bytes) -> Tensor:
    """Return the input tensor whose binary encoding is `data`, or raise `SortlineError`."""
    element_count = _count_elements(name, datatype, shape)
    try:
        if datatype == BYTES:
            return Tensor(name, datatype, shape, _decode_elements(data, element_count))
        return create_tensor(name, datatype, shape, np.frombuffer(data, DTYPES[datatype]).tolist())
    except ValueError, struct.error:
        reason = f"has bytes that are not {element_count} {datatype} values"
        raise create_tensor_error(name, reason) from None


def encode_tensor(tensor: Tensor) -> bytes:
    """Return the binary encoding of the values of `tensor`."""
    if tensor.datatype != BYTES:
        return np.asarray(tensor.values, DTYPES[tensor.datatype]).tobytes()
    # Most values are duplicates, such as the empty `error` of each valid row.
    encoded_values = {value: _encode_element(value) for value in set(tensor.values)}
    return b"".join([encoded_values[value] for value in tensor.values])


def check_input_count(input_count: int) -> None:
    """Raise `SortlineError` if a request has more than `MAX_INPUT_COUNT` input tensors."""
    if input_count > MAX_INPUT_COUNT:
        message = f"A request may have at most {MAX_INPUT_COUNT} inputs."
        raise SortlineError(ErrorCode.INVALID_TENSOR, message, 400)


def create_tensor_error(name: str, reason: str) -> SortlineError:
    """Return the 400 error for the tensor `name`. `reason` is the predicate of its message."""
    return SortlineError(ErrorCode.INVALID_TENSOR, f"The tensor {name[:100]!r} {reason}.", 400)


def _count_elements(name: str, datatype: str, shape: Sequence[int]) -> int:
    if datatype != BYTES and datatype not in DTYPES:
        reason = f"must have one of the datatypes {BYTES}, {', '.join(DTYPES)}"
        raise create_tensor_error(name, reason)
    if len(shape) > 2 or min(shape, default=0) < 0 or math.prod(shape[1:]) != 1:
        reason = "must have the shape [N] or [N, 1]. An image is one BYTES element"
        raise create_tensor_error(name, reason)
    if math.prod(shape) > limits.MAX_ROWS:
        message = f"A tensor has over {limits.MAX_ROWS:,} rows."
        raise SortlineError(ErrorCode.TABLE_TOO_LARGE, message, 413)
    return math.prod(shape)


def _encode_element(value: bytes | str) -> bytes:
    element = value.encode() if isinstance(value, str) else value
    return LENGTH_PREFIX.pack(len(element)) + element


def _decode_elements(data: bytes, element_count: int) -> list[bytes]:
    read_length, prefix_size = LENGTH_PREFIX.unpack_from, LENGTH_PREFIX.size
    elements, end = [], 0
    for _ in range(element_count):
        start = end + prefix_size
        end = start + read_length(data, end)[0]
        elements.append(data[start:end])
    if end != len(data):
        raise ValueError
    return elements
