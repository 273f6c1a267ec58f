"""Tables with a header, read from JSON, CSV or xlsx."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from msgspec import Struct
from pydantic_core import from_json

from sortline.core import limits
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inputs.cells import Cell, DecimalMark, detect_decimal_mark, normalize_key
from sortline.inputs.directories import is_user_file
from sortline.inputs.memory_budget import DECODING_BUDGET
from sortline.inputs.plain_csv import split_columns
from sortline.inputs.spreadsheets import (
    DEFAULT_ENCODING,
    SEPARATORS,
    has_content,
    is_workbook,
    read_csv_sheets,
    read_worksheets,
)
from sortline.inputs.table_headers import ColumnKeys as ColumnKeys
from sortline.inputs.table_headers import HeaderMatch, describe_missing_columns, find_header
from sortline.inputs.table_limits import check_count, check_table_size, measure_json
from sortline.inputs.units import UnitHeading, parse_unit_heading

SUFFIXES = {".csv", ".tsv", ".xlsx", ".json"}
SHEET_COLUMN = "sheet"
DECIMAL_MARK_SAMPLE_CELLS = 2000
# The peak memory of reading the largest table, and of reading each byte of JSON or CSV.
MAX_TABLE_BYTES, BYTES_PER_INPUT_BYTE = 576 * 2**20, 32

# A CSV that starts with a word in brackets, such as an instrument's `[Data]`, is not JSON.
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*+(\{|\[(?![^][{"\n]{1,200}\]\s*+\S))')
_BLANK_CELLS = (None, "")


class TableFile(Struct, frozen=True):
    """An unparsed table, which the process that runs the model will parse."""

    data: bytes
    encoding: str | None = None


class Table(Struct, dict=True):
    """Cells in columns, under the user's headings and in the user's units."""

    header: Sequence[str]
    columns: Sequence[Sequence[Cell]]
    row_numbers: Sequence[int]  # as a spreadsheet shows them
    row_errors: Mapping[int, str] = {}  # by row index
    is_single_object: bool = False  # if so, an error in its row fails the request

    def iter_rows(self) -> Iterable[Sequence[Cell]]:
        """Return the cells of each row."""
        return zip(*self.columns, strict=True) if self.columns else [()] * len(self.row_numbers)

    def get_column(self, keys: frozenset[str]) -> Sequence[Cell]:
        """Return the cells under the headings that match `keys`, or None where there is none.

        Blank cells are filled from a column that has the same name and another unit.

        Raises:
            SortlineError: Two matching columns have different values in one row.
        """
        cells = self._merge_columns({i: self.columns[i] for i in self.find_column_indices(keys)})
        converted_columns = {
            index: heading.unit.convert_cells(self.columns[index], self.decimal_mark)
            for index, heading in self._unit_headings.items()
            if heading.base_key in keys and self._heading_keys[index] not in keys
        }
        if not converted_columns:
            return cells
        return [
            converted_cell if cell in _BLANK_CELLS else cell
            for cell, converted_cell in zip(
                cells, self._merge_columns(converted_columns), strict=True
            )
        ]

    def find_column_indices(self, keys: frozenset[str]) -> list[int]:
        """Return the indices of the columns whose headings match `keys` without conversion."""
        return [index for index, key in enumerate(self._heading_keys) if key in keys]

    def format_row_location(self, index: int) -> str:
        """Return `row 7`, or `sheet May, row 7` if the table was read from several sheets."""
        sheet = f"sheet {self.columns[0][index]}, " if SHEET_COLUMN in self.header[:1] else ""
        return f"{sheet}row {self.row_numbers[index]}"

    @cached_property
    def decimal_mark(self) -> DecimalMark | None:
        """The decimal mark that the first cells use, or None if they do not determine it."""
        cells = chain.from_iterable(self.iter_rows())
        return detect_decimal_mark(islice(cells, DECIMAL_MARK_SAMPLE_CELLS))

    @cached_property
    def _heading_keys(self) -> list[str]:
        return [normalize_key(heading) for heading in self.header]

    @cached_property
    def _unit_headings(self) -> dict[int, UnitHeading]:
        headings = enumerate(map(parse_unit_heading, self.header))
        return {index: heading for index, heading in headings if heading}

    def _merge_columns(self, columns: Mapping[int, Sequence[Cell]]) -> Sequence[Cell]:
        """Combine `columns`, keyed by index. Objects or sheets may spell a name differently."""
        if len(columns) < 2:
            return next(iter(columns.values())) if columns else [None] * len(self.row_numbers)
        rows = zip(*columns.values(), strict=True)
        candidates = [[cell for cell in row if cell not in _BLANK_CELLS] for row in rows]
        if any(cell != cells[0] for cells in candidates for cell in cells[1:]):
            names = " and ".join(repr(self.header[index]) for index in islice(columns, 5))
            message = f"{names} name the same column, with different values. Keep one."
            raise SortlineError(ErrorCode.INVALID_TABLE, message)
        return [cells[0] if cells else None for cells in candidates]


def list_tables(directory: Path) -> list[Path]:
    """Return the sorted paths of the table files directly in `directory`."""
    paths = (path for path in directory.iterdir() if path.suffix.lower() in SUFFIXES)
    return sorted(path for path in paths if is_user_file(path.name))


def is_json(data: bytes) -> bool:
    """Return whether `data` starts as a JSON object or array does."""
    return bool(_JSON_START.match(data))


def is_json_object(data: bytes) -> bool:
    """Return whether `data` starts as a JSON object does."""
    return (match := _JSON_START.match(data)) is not None and match[2] == b"{"


def parse_json(data: bytes) -> Any:
    """Parse a document. NaN and infinity are accepted, so that validation can name their field.

    Raises:
        SortlineError: It is invalid, or has more rows or values than the largest table.
    """
    size = measure_json(data, limits.MAX_ROWS)
    check_count(size.top_level_count, limits.MAX_ROWS, "rows")
    # A tensor request has metadata in addition to its cells.
    if size.value_count > limits.MAX_CELLS + limits.MAX_JSON_OBJECT_VALUES:
        check_count(size.value_count, limits.MAX_CELLS, "cells")
    check_count(size.container_count, limits.MAX_JSON_CONTAINERS, "arrays and objects")
    return _decode_json(data)


def parse_json_object(data: bytes) -> Any:
    """Parse an object that holds one row or one image. Raises if it is invalid or holds more."""
    size = measure_json(data, limits.MAX_JSON_OBJECT_VALUES)
    if max(size) > limits.MAX_JSON_OBJECT_VALUES:
        message = (
            f"The JSON object has more than {limits.MAX_JSON_OBJECT_VALUES:,} values, but it "
            'must be one row or one image. Send a table as an array of objects (orient="records").'
        )
        is_terminated = data.rstrip().endswith(b"}")
        raise SortlineError(ErrorCode.INVALID_JSON, message, 422 if is_terminated else 400)
    return _decode_json(data)


def read_table(data: bytes, column_keys: ColumnKeys, encoding: str | None = None) -> Table:
    """Parse JSON, CSV or xlsx. It blocks until `DECODING_BUDGET` has the memory for that.

    Args:
        data: The file. Every visible sheet that has the required columns is read.
        column_keys: The required columns, which identify the header row.
        encoding: That of a CSV file; UTF-8 by default.

    Raises:
        SortlineError: The file is invalid, empty or over a limit, or it lacks a column.
    """
    if is_workbook(data):  # its compressed size does not bound its memory
        with DECODING_BUDGET.reserve(MAX_TABLE_BYTES):
            return _read_workbook(data, column_keys)
    with DECODING_BUDGET.reserve(min(BYTES_PER_INPUT_BYTE * len(data), MAX_TABLE_BYTES)):
        if not is_json(data):
            return _read_csv(data, column_keys, encoding)
        objects = [parse_json_object(data)] if is_json_object(data) else parse_json(data)
        return build_table_from_objects(objects)


def build_table_from_objects(objects: Sequence[Any]) -> Table:
    """Return a table with a row for each object, and a column for each key of any object."""
    check_table_size(len(objects), 1)
    row_errors = {
        index: "not an object" for index, item in enumerate(objects) if not isinstance(item, dict)
    }
    if row_errors:
        objects = [{} if index in row_errors else item for index, item in enumerate(objects)]
    check_table_size(len(objects), max(map(len, objects)))
    header = list(dict.fromkeys(chain.from_iterable(objects)))
    check_table_size(len(objects), len(header))
    columns = [[item.get(name) for item in objects] for name in header]
    return Table(header, columns, range(1, len(objects) + 1), row_errors)


def build_table_from_fields(fields: Collection[tuple[str, Cell]]) -> Table:
    """Return a one-row table from the fields of a JSON object or a form."""
    header, columns = [name for name, _ in fields], [(cell,) for _, cell in fields]
    return Table(header, columns, (1,), is_single_object=True)


def _decode_json(data: bytes) -> Any:
    try:
        return from_json(data.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=True)
    except ValueError as error:
        message = f"This is not valid JSON: {error}."
        raise SortlineError(ErrorCode.INVALID_JSON, message, 400) from None


def _read_csv(data: bytes, column_keys: ColumnKeys, encoding: str | None) -> Table:
    if _may_exceed_limits(data):
        # Count the rows without storing them, so that an oversized file is never expanded.
        _, match = _find_csv_header(data, column_keys, encoding)
        row_count = sum(1 for _ in islice(match.rows, limits.MAX_ROWS + 1))
        check_table_size(row_count, len(match.headings))
    separator, match = _find_csv_header(data, column_keys, encoding)
    first_rows = list(islice(match.rows, 1))
    check_table_size(len(first_rows), len(match.headings))
    start = first_rows[0][0]
    if columns := split_columns(
        data, encoding or DEFAULT_ENCODING, separator, start, len(match.headings)
    ):
        table = Table(match.headings, columns, range(start, start + len(columns[0])))
    else:
        table = _read_body(match._replace(rows=chain(first_rows, match.rows)))
    check_table_size(len(table.row_numbers), len(table.header))
    return table


def _may_exceed_limits(data: bytes) -> bool:
    """Return whether a CSV file has enough line endings or separators to be over a limit."""
    if len(data) <= 2 * limits.MAX_ROWS:  # a row has at least one character and a line ending
        return False
    line_count = max(map(data.count, b"\r\n"))
    separator_count = max(map(data.count, SEPARATORS.encode()))
    return line_count > limits.MAX_ROWS or line_count + separator_count > limits.MAX_CELLS


def _find_csv_header(
    data: bytes, column_keys: ColumnKeys, encoding: str | None
) -> tuple[str, HeaderMatch]:
    """Return the separator with which a row names every required column, and that header."""
    partial_matches = []
    for separator, sheet in read_csv_sheets(data, encoding):
        if match := find_header(sheet, column_keys):
            if not match.missing_columns:
                return separator, match
            partial_matches.append(match)
    raise _create_no_header_error(partial_matches, column_keys, bool(encoding))


def _read_workbook(data: bytes, column_keys: ColumnKeys) -> Table:
    tables, partial_matches, row_count = dict[str, Table](), dict[str, HeaderMatch](), 0
    for name, sheet in read_worksheets(data):
        if (match := find_header(sheet, column_keys)) and match.missing_columns:
            partial_matches[name] = match
        elif match:
            tables[name] = _read_body(match, row_count)
            row_count += len(tables[name].row_numbers)
            check_table_size(row_count or 1, max(len(table.header) for table in tables.values()))
    if not tables:
        raise _create_no_header_error(partial_matches.values(), column_keys, False)
    for name, match in partial_matches.items():
        # Notes and lookup tables are skipped. A sheet with most of the columns probably has data.
        if 2 * len(match.missing_columns) < len(column_keys):
            message = (
                f"Sheet {name!r} {describe_missing_columns(match, column_keys)} "
                "Add the column, or hide the sheet to exclude it."
            )
            raise SortlineError(ErrorCode.MISSING_COLUMN, message)
    check_table_size(row_count, 1)
    return _concatenate_sheets({name: table for name, table in tables.items() if table.row_numbers})


def _read_body(match: HeaderMatch, earlier_row_count: int = 0) -> Table:
    """Read the rows under a header, stopping one row past the limits for the caller to check."""
    width, rows, row_numbers, row_errors = len(match.headings), [], [], {}
    max_row_count = min(limits.MAX_ROWS, limits.MAX_CELLS // width) - earlier_row_count
    for index, (row_number, row) in enumerate(islice(match.rows, max(max_row_count, 0) + 1)):
        if len(row) != width:
            # An unquoted decimal comma shifts every later value by one column.
            if has_content(row[width:]):
                row_errors[index] = f"it has {len(row)} cells, and the header only {width}"
            row = row[:width] + [""] * (width - len(row))
        rows.append(row)
        row_numbers.append(row_number)
    columns = [[row[index] for row in rows] for index in range(width)]
    return Table(match.headings, columns, row_numbers, row_errors)


def _concatenate_sheets(tables: Mapping[str, Table]) -> Table:
    """Align the columns by heading. With several sheets, the first column names each row's."""
    if len(tables) == 1:
        return next(iter(tables.values()))
    sheet_names = [name for name, table in tables.items() for _ in table.row_numbers]
    row_numbers: list[int] = []
    columns: dict[tuple[str, int], list[Cell]] = {}  # by heading and its occurrence in a sheet
    for table in tables.values():
        start, occurrences = len(row_numbers), Counter[str]()
        row_numbers += table.row_numbers
        for heading, cells in zip(table.header, table.columns, strict=True):
            occurrences[heading] += 1
            if (key := (heading, occurrences[heading])) not in columns:
                check_table_size(len(sheet_names), len(columns) + 1)
                columns[key] = [""] * len(sheet_names)
            columns[key][start : len(row_numbers)] = cells
    header = [SHEET_COLUMN, *(heading for heading, _ in columns)]
    return Table(header, [sheet_names, *columns.values()], row_numbers)


def _create_no_header_error(
    partial_matches: Collection[HeaderMatch], column_keys: ColumnKeys, has_encoding: bool
) -> SortlineError:
    if not partial_matches:
        return SortlineError(ErrorCode.TABLE_EMPTY, "The table is empty.", 400)
    closest_match = min(partial_matches, key=lambda match: len(match.missing_columns))
    message = f"The table {describe_missing_columns(closest_match, column_keys)}"
    if has_encoding or any("\0" in text or "\ufffd" in text for text in closest_match.headings):
        message += " If that is garbled, name its encoding with `charset` or --encoding."
    return SortlineError(ErrorCode.MISSING_COLUMN, message)
