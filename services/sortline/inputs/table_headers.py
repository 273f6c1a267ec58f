"""Finding a sheet's header row, and reading the row of units that may follow it."""

from collections.abc import Mapping
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from sortline.core.errors import ErrorCode, SortlineError
from sortline.inputs.cells import Cell, format_cell, normalize_key, parse_numbers
from sortline.inputs.spreadsheets import Sheet, has_content
from sortline.inputs.table_limits import check_table_size
from sortline.inputs.units import UNITS, parse_unit_heading, split_unit

ColumnKeys = Mapping[str, frozenset[str]]  # the heading keys of each required column

HEADER_SEARCH_ROWS = 50


class HeaderMatch(NamedTuple):
    """A sheet's header or, if `missing_columns` is not empty, the row that is closest to one."""

    headings: list[str]
    missing_columns: list[str]
    rows: Sheet  # the non-blank rows below a complete header


def find_header(sheet: Sheet, column_keys: ColumnKeys) -> HeaderMatch | None:
    """Return the first row that names every required column, or None for a blank sheet.

    Raises:
        SortlineError: The row below the header gives a unit that cannot be converted.
    """
    rows = ((number, row) for number, row in sheet if has_content(row))
    closest_match = None
    for _, row in islice(rows, HEADER_SEARCH_ROWS):
        check_table_size(1, len(row))
        headings = [format_cell(cell) for cell in row]
        row_keys = {key for heading in set(headings) for key in _get_heading_keys(heading)}
        missing_columns = [name for name, keys in column_keys.items() if not keys & row_keys]
        if not missing_columns:
            next_rows = list(islice(rows, 1))
            if next_rows and (merged := _merge_unit_row(headings, next_rows[0][1], column_keys)):
                return HeaderMatch(merged, [], rows)
            return HeaderMatch(headings, [], chain(next_rows, rows))
        if not closest_match or len(missing_columns) < len(closest_match.missing_columns):
            closest_match = HeaderMatch(headings, missing_columns, iter(()))
    return closest_match


def describe_missing_columns(match: HeaderMatch, column_keys: ColumnKeys) -> str:
    """Return the predicate of an error message that names the missing columns and the header."""
    headings = [heading[:40] for heading in match.headings[:30]]
    text = f"has no column for {', '.join(match.missing_columns)}. Its header reads {headings}."
    prefixes = tuple(key for name in match.missing_columns for key in column_keys[name])
    for heading in headings:
        if normalize_key(heading).startswith(prefixes):
            symbols = ", ".join(unit.symbol for unit in UNITS)
            return (
                f"{text} If {heading!r} is that column, its unit is unknown or ambiguous. "
                f"A heading may end in one of {symbols}."
            )
    return text


def _get_heading_keys(heading: str) -> set[str]:
    unit_heading = parse_unit_heading(heading)
    return {normalize_key(heading), *([unit_heading.base_key] if unit_heading else [])}


def _merge_unit_row(
    headings: list[str], row: list[Cell], column_keys: ColumnKeys
) -> list[str] | None:
    """Return `headings` with the units that `row` gives, or None if `row` holds data."""
    columns = [
        (index, name, format_cell(cell))
        for index, (heading, cell) in enumerate(zip(headings, row, strict=False))
        for name, keys in column_keys.items()
        if keys & _get_heading_keys(heading)
    ]
    if not np.isnan(parse_numbers([text for _, _, text in columns], None, ())).all():
        return None
    # A heading that is merged over two rows is repeated in the second.
    labels = [(index, name, text) for index, name, text in columns if text != headings[index]]
    merged_headings, has_units, unknown_units = headings.copy(), bool(columns) and not labels, []
    for index, name, text in labels:
        heading, keys, symbol = headings[index], column_keys[name], text.strip("()[]（） ")
        stated_unit, (prefix, row_unit) = split_unit(heading)[1], split_unit(symbol)
        unit_keys = _get_unit_keys(keys)
        if stated_unit and row_unit and not prefix:
            is_unit = stated_unit == row_unit
        elif normalize_key(symbol) in unit_keys or symbol in ("%", "％"):
            is_unit = True
        elif is_unit := bool(row_unit and keys & _get_heading_keys(f"{heading} ({symbol})")):
            merged_headings[index] = f"{heading} ({symbol})"
        has_units |= is_unit
        if not is_unit and unit_keys and normalize_key(symbol).isalpha():
            unknown_units.append(f"{name} in {text[:40]!r}")
    if has_units and unknown_units:
        message = (
            f"The row under the header gives {unknown_units[0]}, which is an unknown unit or "
            "contradicts the heading. Convert the column first."
        )
        raise SortlineError(ErrorCode.INVALID_TABLE, message)
    return merged_headings if has_units else None


def _get_unit_keys(keys: frozenset[str]) -> set[str]:
    """Return the suffixes that extend one of a column's keys to another, which are its units."""
    return {
        key.removeprefix(prefix)
        for prefix in keys
        for key in keys - {prefix}
        if key.startswith(prefix)
    }
