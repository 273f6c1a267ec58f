"""Normalization of a table's headings, and parsing of its cells as numbers."""

import math
import re
import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from sortline.core.text import normalize_text

Cell = Any  # a JSON or spreadsheet value, or an image's bytes or path
DecimalMark = Literal[".", ","]

MAX_HEADING_LENGTH = 200
CHUNK_CELLS = 512  # a chunk with an irregular cell is parsed cell by cell

_NUMBER = re.compile(r"[+-]?(?=\.?\d)([1-9]\d{0,2}([, ']\d{3})+|\d*)(\.\d*)?(e[+-]?\d+)?")
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_SWAP_MARKS = str.maketrans(".,", ",.")
_UNIFY_DIGITS = str.maketrans("23456789", "1" * 8)
_DELETE_GROUPING = str.maketrans("", "", ", '")


def format_cell(cell: Cell) -> str:
    """Return `cell` as stripped text. A spreadsheet's 12.0 becomes `12`, and None is empty."""
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return "" if cell is None else str(cell).strip()


def normalize_key(cell: Cell) -> str:
    """Return the lookup key of a heading: `Humidity (%)` and `humidity` have the same one."""
    return _normalize_key_text(format_cell(cell)[:MAX_HEADING_LENGTH])


def detect_decimal_mark(cells: Iterable[Cell]) -> DecimalMark | None:
    """Return the decimal mark of most of the unambiguous `cells`, or None if there is a tie."""
    # The outcome does not depend on which digit from 1 to 9 is used, so few patterns are distinct.
    texts = "\0".join([cell for cell in cells if isinstance(cell, str)])
    point_majority = 0
    for pattern, count in Counter(texts.translate(_UNIFY_DIGITS).split("\0")).items():
        if "." in (text := _normalize_number(pattern)) or "," in text:
            is_valid_with_point = not math.isnan(_parse_with_mark(text, "."))
            is_valid_with_comma = not math.isnan(_parse_with_mark(text, ","))
            point_majority += count * (is_valid_with_point - is_valid_with_comma)
    return None if point_majority == 0 else "." if point_majority > 0 else ","


def convert_numeric_cells(
    cells: Sequence[Cell], accepts_text: bool = False
) -> NDArray[np.float64] | None:
    """Return `cells` as an array, or None unless every cell is an int or a float.

    With `accepts_text`, a cell may also be a number's text in JSON's syntax.
    """
    try:
        return pack_floats(msgspec.convert(cells, list[float], strict=not accepts_text))
    except ValueError:
        return None


def pack_floats(values: Sequence[float]) -> NDArray[np.float64]:
    """Return `values` as a writable array, faster than `np.array`. None raises `struct.error`."""
    return np.frombuffer(bytearray(struct.Struct(f"{len(values)}d").pack(*values)))


def parse_numbers(
    cells: Sequence[Cell], mark: DecimalMark | None, units: Sequence[str]
) -> NDArray[np.float64]:
    """Return the value of each cell, or NaN where it is not a number.

    Args:
        cells: Numbers, or text with optional thousands separators.
        mark: The table's decimal mark, if it is known.
        units: The suffixes that a number may have. With none, it is a ratio, and 35% is 0.35.
    """

    def parse_cell(cell: Cell) -> float:
        cell_type = type(cell)
        if cell_type in (float, int) or (cell_type is str and mark != "," and "_" not in cell):
            try:
                return float(cell)
            except ValueError, OverflowError:
                pass
        if cell_type is not str:
            return math.nan
        if not cell.rstrip().endswith(("%", "％")):
            return _parse_with_preferred_mark(_normalize_number(cell, units), mark)
        # A workbook's percentages have a decimal point, whatever the mark of its text cells.
        text = _normalize_number(cell, units or ["%"])
        value = _parse_with_preferred_mark(text, mark if "," in cell else ".")
        return value if units else float(format_cell(value / 100))

    values = np.empty(len(cells))
    for start in range(0, len(cells), CHUNK_CELLS):
        chunk = cells[start : start + CHUNK_CELLS]
        numbers = convert_numeric_cells(
            _replace_decimal_commas(chunk) if mark == "," else chunk, accepts_text=True
        )
        values[start : start + len(chunk)] = (
            [*map(parse_cell, chunk)] if numbers is None else numbers
        )
    return values


def is_ambiguous_number(cell: Cell) -> bool:
    """Return whether the value of `cell` depends on the decimal mark, as that of `1,234` does."""
    return isinstance(cell, str) and bool(_AMBIGUOUS_NUMBER.fullmatch(_normalize_number(cell)))


@lru_cache(1024)
def _normalize_key_text(text: str) -> str:
    return re.sub(r"[\W_]", "", normalize_text(text))


def _replace_decimal_commas(cells: Sequence[Cell]) -> list[Cell]:
    """Return `cells` with decimal points for commas. A point becomes invalid syntax."""
    return [
        cell.replace(".", " ").replace(",", ".") if isinstance(cell, str) else cell
        for cell in cells
    ]


def _parse_with_preferred_mark(text: str, mark: DecimalMark | None) -> float:
    if mark is None and is_ambiguous_number(text):
        return math.nan
    value = _parse_with_mark(text, mark or ".")
    return _parse_with_mark(text, "." if mark == "," else ",") if math.isnan(value) else value


def _parse_with_mark(text: str, mark: DecimalMark) -> float:
    text = text.translate(_SWAP_MARKS) if mark == "," else text
    return float(text.translate(_DELETE_GROUPING)) if _NUMBER.fullmatch(text) else math.nan


def _normalize_number(text: str, units: Sequence[str] = ()) -> str:
    """Return `text` with ASCII digits and signs, and without a suffix that is in `units`."""
    text = normalize_text(text).strip().replace("−", "-").replace("’", "'")
    if not text[-1:].isdigit():
        for unit in units:
            if text.endswith(suffix := normalize_text(unit)):
                return text.removesuffix(suffix).rstrip()
    return text
