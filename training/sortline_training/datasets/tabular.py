"""Tabular datasets: an instrument's readings, with target values from a reference method."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sortline.artifacts.store import compute_sha256
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.tasks.feature_parser import FeatureParser, get_heading_keys
from sortline.inputs.cells import format_cell, normalize_key
from sortline.inputs.tables import Table, list_tables, read_table
from sortline.schemas.manifest import ChoiceColumn, Column, NumberColumn
from sortline_training.datasets.dataset import Dataset, ErrorCollector, ReadOptions

UNBOUNDED_RANGE = (-1e15, 1e15)
FALSE_VALUES = {"", "0", "false", "no", "否"}


@dataclass(frozen=True)
class Instrument:
    """The input and target columns of an instrument's table."""

    fields: Sequence[Column]  # each with the range that is physically possible
    targets: Sequence[NumberColumn]  # the first is predicted unless --target names another


@dataclass(frozen=True)
class TabularSample:
    """One validated table row. `location` names its file and row number."""

    location: str
    fields: Sequence[Column]
    target: NumberColumn
    cells: tuple[float | str | Path, ...]  # for each field, a number, a choice or an image path
    target_value: float
    digest: str
    group_keys: frozenset[str]
    stratum: str = ""


def read_tabular_dataset(
    path: Path, options: ReadOptions, instrument: Instrument
) -> Dataset[TabularSample]:
    """Read the table at `path`, or the only one in that directory. Image paths are relative to it.

    Raises:
        SortlineError: A column is missing, or a row is invalid.
    """
    file, target = _find_table_file(path), _resolve_target(instrument, options.target)
    parser = FeatureParser([*instrument.fields, target], "possible")
    group_heading = (
        {options.group: frozenset([normalize_key(options.group)])} if options.group else {}
    )
    try:
        table = read_table(file.read_bytes(), parser.headings | group_heading, options.encoding)
        table = parser.resolve_image_paths(table, file.parent)
        features = parser.parse_table(table)
    except SortlineError as error:
        raise SortlineError(error.code, f"{file}: {error}") from None
    group_values = [
        format_cell(cell) for cell in table.get_column(frozenset().union(*group_heading.values()))
    ]
    raw_columns = [table.get_column(get_heading_keys(field)) for field in instrument.fields]

    samples, errors = [], ErrorCollector()
    for index, (*values, target_value) in enumerate(features.values.tolist()):
        location = f"{file}, {table.format_row_location(index)}"
        if index in features.errors:
            errors.add_error(location, features.errors[index].message)
        elif group_heading and not group_values[index]:
            errors.add_error(location, f"{options.group} is missing.")
        else:
            cells = tuple(
                column[index] if isinstance(column[index], Path) else _decode_value(field, value)
                for field, column, value in zip(instrument.fields, raw_columns, values, strict=True)
            )
            input_key = repr(
                [
                    compute_sha256(cell.read_bytes()) if isinstance(cell, Path) else cell
                    for cell in cells
                ]
            )
            group_keys = frozenset(
                [input_key, *([f"group {group_values[index].casefold()}"] if group_heading else [])]
            )
            digest = compute_sha256(f"{input_key} {target_value}".encode())
            samples.append(
                TabularSample(
                    location, instrument.fields, target, cells, target_value, digest, group_keys
                )
            )
    errors.report_errors(options)
    if (
        target in instrument.targets
        and target.unit == "%"
        and samples
        and max(get_target_values(samples)) < 1
    ):
        raise SortlineError(
            ErrorCode.BAD_DATA,
            f"{file}: every {target.name} is below 1%. A spreadsheet keeps a cell that shows 7.5% "
            "as 0.075, so multiply the column by 100 and format it as plain numbers.",
        )
    return Dataset(path.resolve().stem, samples, simulated=_is_simulated(table))


def build_table(samples: Sequence[TabularSample]) -> Table:
    """Return the inputs of `samples` as the table of an inference request."""
    columns = list(zip(*(sample.cells for sample in samples), strict=True))
    return Table([field.name for field in samples[0].fields], columns, range(len(samples)))


def get_target_values(samples: Sequence[TabularSample]) -> np.ndarray:
    """Return the target value of each sample."""
    return np.array([sample.target_value for sample in samples])


def _find_table_file(path: Path) -> Path:
    files = list_tables(path) if path.is_dir() else [path]
    if len(files) != 1:
        message = f"{path} holds {len(files)} tables. Give each CSV or xlsx file its own --data."
        raise SortlineError(ErrorCode.BAD_DATA, message)
    return files[0]


def _resolve_target(instrument: Instrument, name: str | None) -> NumberColumn:
    if name is None:
        return instrument.targets[0]
    if any(normalize_key(name) in get_heading_keys(field) for field in instrument.fields):
        raise SortlineError(
            ErrorCode.INVALID_PARAMETER, f"{name} is an input, so it cannot be --target."
        )
    unit = "%" if name.endswith("_pct") or "%" in name else ""
    custom_target = NumberColumn(name=name, unit=unit, range=UNBOUNDED_RANGE)
    return next(
        (
            target
            for target in instrument.targets
            if normalize_key(name) in get_heading_keys(target)
        ),
        custom_target,
    )


def _decode_value(field: Column, value: float) -> float | str:
    if isinstance(field, ChoiceColumn):
        return next(choice.name for choice in field.choices if choice.code == value)
    return value


def _is_simulated(table: Table) -> bool:
    return any(
        normalize_key(cell) not in FALSE_VALUES
        for cell in table.get_column(frozenset(["simulated"]))
    )
