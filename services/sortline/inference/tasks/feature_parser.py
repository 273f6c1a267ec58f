"""Converts a table to a regressor's feature matrix, in both serving and training."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sortline.core.errors import SortlineError
from sortline.inference.tasks.image_features import compute_image_mean, is_image
from sortline.inference.tasks.regression_output import RowError
from sortline.inputs.cells import (
    Cell,
    convert_numeric_cells,
    format_cell,
    is_ambiguous_number,
    normalize_key,
    pack_floats,
    parse_numbers,
)
from sortline.inputs.images import SUFFIXES
from sortline.inputs.json_records import RecordReader
from sortline.inputs.tables import Table, TableFile, read_table
from sortline.schemas.manifest import AliasedName, ChoiceColumn, Column, NumberColumn, SampleRegion

FloatArray = NDArray[np.float64]
RowErrors = dict[int, RowError]  # by row index

MISSING_ERROR = RowError("invalid_row", "is missing.")


@dataclass(frozen=True)
class FeatureMatrix:
    """The parsed values of a table, and the errors of its invalid rows."""

    values: FloatArray  # rows × columns; arbitrary in a row that has an error
    errors: RowErrors


class FeatureParser:
    """Parses and validates the `columns` of tables.

    Args:
        columns: The features, in the order of the matrix's columns.
        range_name: The adjective in the error message "outside the ... range".
    """

    def __init__(self, columns: Sequence[Column], range_name: str = "calibrated") -> None:
        self._columns, self._range_name = columns, range_name
        self.headings = {column.name: get_heading_keys(column) for column in columns}
        self._image_column_keys = [
            self.headings[column.name]
            for column in columns
            if isinstance(column, NumberColumn) and column.photo
        ]
        self._choice_codes = {column.name: _get_choice_codes(column) for column in columns}
        self._record_reader = RecordReader(self.headings, self._choice_codes)
        self._codes_by_key = {
            name: {normalize_key(choice): code for choice, code in codes.items()}
            for name, codes in self._choice_codes.items()
        }

    def parse_file(self, file: TableFile) -> FeatureMatrix:
        """Parse a JSON, CSV or xlsx file. Raise `SortlineError` if it is not a valid table."""
        if (values := self._record_reader.read(file.data)) is None:
            return self.parse_table(read_table(file.data, self.headings, file.encoding))
        column_errors = [
            dict.fromkeys(_find_indices(np.isnan(column_values)), MISSING_ERROR)
            | (
                self._find_range_errors(column, column_values)
                if isinstance(column, NumberColumn)
                else {}
            )
            for column, column_values in zip(self._columns, values.T, strict=True)
        ]
        return FeatureMatrix(values, self._merge_errors(column_errors, {}))

    def parse_table(self, table: Table, region: SampleRegion | None = None) -> FeatureMatrix:
        """Parse `table`. The value of an image cell is its mean level inside `region`."""
        values = np.empty((len(table.row_numbers), len(self._columns)))
        column_errors: list[RowErrors] = [{}] * len(self._columns)
        for index, column in enumerate(self._columns):
            cells = table.get_column(self.headings[column.name])
            values[:, index], column_errors[index] = (
                self._parse_numbers(column, cells, table, region)
                if isinstance(column, NumberColumn)
                else self._parse_choices(column, cells)
            )
        return FeatureMatrix(values, self._merge_errors(column_errors, table.row_errors))

    def count_images(self, table: Table) -> int:
        """Return the number of images that `parse_table` would decode."""
        if not self._image_column_keys:
            return 0
        cell_types = set(map(type, chain.from_iterable(table.columns)))
        if not any(issubclass(cell_type, bytes | Path) for cell_type in cell_types):
            return 0
        return sum(
            is_image(cell) for keys in self._image_column_keys for cell in table.get_column(keys)
        )

    def resolve_image_paths(self, table: Table, directory: Path) -> Table:
        """Return `table` with each image file name replaced by its path under `directory`.

        `parse_table` reads those paths, so never call this on a table that a client sent.
        """
        columns = list(table.columns)
        for index in chain.from_iterable(map(table.find_column_indices, self._image_column_keys)):
            names = [format_cell(cell).replace("\\", "/") for cell in columns[index]]
            columns[index] = [
                directory / name if name.lower().endswith(tuple(SUFFIXES)) else cell
                for name, cell in zip(names, columns[index], strict=True)
            ]
        return replace(table, columns=columns)

    def _parse_numbers(
        self, column: NumberColumn, cells: Sequence[Cell], table: Table, region: SampleRegion | None
    ) -> tuple[FloatArray, RowErrors]:
        if (values := convert_numeric_cells(cells)) is None:
            units = [*filter(None, [column.unit]), *column.unit_aliases]
            values = parse_numbers(cells, table.decimal_mark, units)
        errors = {}
        for row_index in _find_indices(~np.isfinite(values)):
            cell = cells[row_index]
            if not (column.photo and is_image(cell)):
                errors[row_index] = RowError("invalid_row", _describe_invalid_number(cell))
                continue
            try:
                values[row_index] = compute_image_mean(cell, region)
            except SortlineError as error:
                errors[row_index] = RowError("invalid_row", f"has an invalid image. {error}")
        return values, self._find_range_errors(column, values) | errors

    def _parse_choices(
        self, column: ChoiceColumn, cells: Sequence[Cell]
    ) -> tuple[FloatArray, RowErrors]:
        with suppress(KeyError, TypeError):  # a cell is not exactly a choice's name or alias
            return pack_floats([*map(self._choice_codes[column.name].__getitem__, cells)]), {}
        texts = cells if set(map(type, cells)) == {str} else [format_cell(cell) for cell in cells]
        codes = self._codes_by_key[column.name]
        code_by_text = {text: codes.get(_normalize_choice(text), math.nan) for text in set(texts)}
        values = pack_floats([*map(code_by_text.__getitem__, texts)])
        choice_names = " or ".join(choice.name for choice in column.choices)
        return values, {
            row_index: self._create_range_error(repr(text[:40]), choice_names)
            if (text := texts[row_index].strip())
            else MISSING_ERROR
            for row_index in _find_indices(np.isnan(values))
        }

    def _find_range_errors(self, column: NumberColumn, values: FloatArray) -> RowErrors:
        low, high = column.range
        range_text = f"{low:g} to {high:g} {column.unit}".rstrip()
        return {
            row_index: self._create_range_error(f"{values[row_index]:g}", range_text)
            for row_index in _find_indices((values < low) | (values > high))
        }

    def _create_range_error(self, value: str, range_text: str) -> RowError:
        message = f"is {value}, outside the {self._range_name} range: {range_text}."
        return RowError("out_of_range", message)

    def _merge_errors(
        self, column_errors: Sequence[RowErrors], read_errors: Mapping[int, str]
    ) -> RowErrors:
        """Return one error per row. A row's entry in `read_errors` replaces its `column_errors`."""
        errors_by_row: dict[int, list[RowError]] = {}
        for column, errors in zip(self._columns, column_errors, strict=True):
            for row_index, (code, message) in errors.items():
                error = RowError(code, f"{column.name} {message}")
                errors_by_row.setdefault(row_index, []).append(error)
        for row_index, reason in read_errors.items():
            message = f"The row cannot be read: {reason}."
            errors_by_row[row_index] = [RowError("invalid_row", message)]
        return {
            row_index: RowError(min(e.code for e in errors), " ".join(e.message for e in errors))
            for row_index, errors in sorted(errors_by_row.items())
        }


def get_heading_keys(column: AliasedName) -> frozenset[str]:
    """Return the normalised headings of `column`: each name, with and without each unit suffix."""
    units = [column.unit, *column.unit_aliases] if isinstance(column, NumberColumn) else []
    names = column.name, *column.aliases
    return frozenset(normalize_key(name + unit) for name in names for unit in ("", *units))


def _find_indices(mask: NDArray[np.bool_]) -> list[int]:
    indices: list[int] = mask.nonzero()[0].tolist()
    return indices


def _get_choice_codes(column: Column) -> dict[str, int]:
    """Return the code for each choice name and alias. It is empty for a `NumberColumn`."""
    choices = column.choices if isinstance(column, ChoiceColumn) else []
    return {name: choice.code for choice in choices for name in (choice.name, *choice.aliases)}


def _normalize_choice(text: str) -> str:
    """Normalise numeric `text` as a number, so that "1.0" matches "1" and "-1" does not."""
    with suppress(ValueError):
        return format_cell(float(text))
    return normalize_key(text)


def _describe_invalid_number(cell: Cell) -> str:
    if is_image(cell):
        return "takes a number, not a file."
    if is_ambiguous_number(cell):
        return f"is {cell!r}, whose comma could mark decimals or thousands. Write it without one."
    text = format_cell(cell)
    return f"is {text[:40]!r}, not a finite number." if text else MISSING_ERROR.message
