"""Joins a regressor's input table with its predictions, for the CLI and the console."""

from collections.abc import Iterator, Sequence
from datetime import date

from sortline.inputs.cells import Cell
from sortline.inputs.tables import Table
from sortline.results.tables import Row
from sortline.schemas.inference import Predictions

PREDICTION_COLUMNS = ("value", "interval", "interval_low", "interval_high", "unit", "error", "code")


def join_predictions(
    table: Table,
    response: Predictions,
    file_name: str | None = None,
    with_row_numbers: bool = False,
) -> Iterator[Row]:
    """Yield each row and its prediction, optionally preceded by `file_name` and its row number."""
    file_cell = {"file": file_name} if file_name else {}
    provenance_cell = {"trained_on": "simulated"} if response.trained_on == "simulated" else {}
    reserved_names = {*file_cell, *PREDICTION_COLUMNS, *provenance_cell}
    header = _deduplicate_header(table.header, reserved_names.union(["row"] * with_row_numbers))
    for row_number, row, prediction in zip(
        table.row_numbers, table.iter_rows(), response.predictions, strict=True
    ):
        number_cell = {"row": row_number} if with_row_numbers else {}
        input_cells = dict(zip(header, map(_normalize_cell, row), strict=True))
        yield {**file_cell, **number_cell, **input_cells, **prediction, **provenance_cell}


def flatten_prediction(result: Row) -> Iterator[Row]:
    """Yield `result` as one table row, with `interval` in two columns and without `code`."""
    row: Row = {}
    for column, cell in result.items():
        if column == "interval":
            row["interval_low"], row["interval_high"] = cell or (None, None)
        elif column != "code":
            row[column] = cell
    yield row


def _deduplicate_header(header: Sequence[str], used_names: set[str]) -> list[str]:
    """Add a numeric suffix to each column name that is repeated or is in `used_names`."""
    unique_names = []
    for name in header:
        unique_name, suffix = name, 1
        while unique_name in used_names:
            unique_name = f"{name} ({(suffix := suffix + 1)})"
        used_names.add(unique_name)
        unique_names.append(unique_name)
    return unique_names


def _normalize_cell(cell: Cell) -> Cell:
    """Convert `cell` to a type that every output format supports. xlsx stores 12 as 12.0."""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return str(cell) if not abs(cell) < 2**63 else int(cell) if cell % 1 == 0 else cell
    return cell if cell is None or isinstance(cell, str | bool | date) else str(cell)
