"""A fast path for JSON arrays of uniform objects, which it decodes directly into numbers.

It is several times faster than `read_table`, which handles every other input.
"""

import math
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from sortline.inputs.cells import normalize_key, pack_floats
from sortline.inputs.table_headers import ColumnKeys
from sortline.inputs.table_limits import check_table_size
from sortline.inputs.units import parse_unit_heading

MAX_FIRST_OBJECT_BYTES, CHUNK_BYTES = 2**11, 2**16
OBJECT_BOUNDARY = re.compile(rb"\}\s*+,\s*+\{")
Scalar = str | int | float | bool | None


class RecordReader:
    """Decodes the required columns of an array of objects.

    Args:
        column_keys: The heading keys of each required column.
        codes: For each column, the code of each categorical value; empty for a numeric column.
    """

    def __init__(self, column_keys: ColumnKeys, codes: Mapping[str, Mapping[str, int]]) -> None:
        self._columns_by_key = {key: name for name, keys in column_keys.items() for key in keys}
        self._codes: list[dict[str | None, float]] = [
            dict([*choices.items(), (None, math.nan)]) if choices else {}
            for choices in codes.values()
        ]
        self._column_types: dict[str, Any] = {
            name: Literal[*choices] if choices else float for name, choices in codes.items()
        }
        self._get_decoder = lru_cache(16)(self._create_decoder)

    def read(self, data: bytes) -> NDArray[np.float64] | None:
        """Return rows × columns, or None if an object has other keys or types than expected.

        A value that is null or absent is NaN.

        Raises:
            SortlineError: The array is over the limits on a table's size.
        """
        chunks, row_count = [], 0
        try:
            prefix = data[: data.index(b"}", 0, MAX_FIRST_OBJECT_BYTES) + 1] + b"]"
            (first_object,) = msgspec.json.decode(prefix, type=list[dict[str, Scalar]])
            decoder = self._get_decoder(*first_object)
            for chunk in _split_array(data):
                records = decoder.decode(chunk)
                check_table_size(row_count := row_count + len(records), len(first_object))
                chunks.append(self._extract_columns(records))
        except ValueError:
            return None
        return np.concatenate(chunks, axis=1).T

    def _extract_columns(self, records: list[Any]) -> list[NDArray[np.float64]]:
        columns = zip(*map(msgspec.structs.astuple, records), strict=True)
        return [
            _pack_optional_floats([*map(codes.__getitem__, cells)] if codes else cells)
            for codes, cells in zip(self._codes, columns, strict=False)
        ]

    def _create_decoder(self, *names: str) -> msgspec.json.Decoder[Any]:
        """Return a decoder to structs whose first fields are the required columns, in order."""
        columns = {name: self._columns_by_key.get(normalize_key(name), "") for name in names}
        if sorted(filter(None, columns.values())) != sorted(self._column_types):
            raise ValueError("a column is missing or duplicated")
        column_order = [*self._column_types, ""]
        ordered_names = sorted(names, key=lambda name: column_order.index(columns[name]))
        json_names = {f"field{index}": name for index, name in enumerate(ordered_names)}
        fields: list[Any] = [
            (field, self._column_types.get(columns[name], Scalar))
            for field, name in json_names.items()
        ]
        # `read_table` fills a blank cell from a column that has the same name and another unit.
        unit_headings = filter(None, (parse_unit_heading(n) for n in names if not columns[n]))
        if not any(heading.base_key in self._columns_by_key for heading in unit_headings):
            fields = [(field, field_type | None, None) for field, field_type in fields]
        record_type: Any = msgspec.defstruct(
            "Record", fields, rename=json_names, forbid_unknown_fields=True, gc=False
        )
        return msgspec.json.Decoder(list[record_type])


def _pack_optional_floats(values: Sequence[Any]) -> NDArray[np.float64]:
    try:
        return pack_floats(values)
    except struct.error:
        return np.array(values, float)  # converts None to NaN


def _split_array(array: bytes) -> Iterator[bytes]:
    """Yield arrays that fit in the CPU cache. A split inside a string yields invalid JSON."""
    view, start = memoryview(array), array.index(b"[") + 1
    while boundary := OBJECT_BOUNDARY.search(array, start + CHUNK_BYTES):
        yield b"".join([b"[", view[start : boundary.start()], b"}]"])
        start = boundary.end() - 1
    yield b"[" + view[start:]
