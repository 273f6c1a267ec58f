"""Writes rows as CSV or xlsx in constant memory. No text cell is interpreted as a formula."""

import csv
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TextIO

Row = dict[str, Any]
RowReader = Callable[[], Iterable[Row]]  # called once to find the columns, and again for the cells

MAX_SHEET_ROWS = 2**20 - 1  # Excel's limit, excluding the header


def list_columns(rows: Iterable[Row]) -> list[str]:
    """Return the names of the columns of `rows`, in output order.

    A new column is inserted after its predecessor in the first row that has it. `error` is last.
    """
    columns: list[str] = []
    known_columns = set[str]()
    for row in rows:
        if known_columns.issuperset(row):
            continue
        previous_column = None
        for column in row:
            if column not in known_columns:
                index = 0 if previous_column is None else columns.index(previous_column) + 1
                columns.insert(index, column)
                known_columns.add(column)
            previous_column = column
    return sorted(columns, key=lambda name: name == "error")


def measure_columns(rows: Iterable[Row]) -> dict[str, int]:
    """Return the display width of each column, in the order of `list_columns`."""
    widths: dict[str, int] = {}

    def measure_row(row: Row) -> Row:
        for column, cell in row.items():
            widths[column] = max(widths.get(column) or measure_width(column), measure_width(cell))
        return row

    return {column: widths[column] for column in list_columns(map(measure_row, rows))}


def write_csv(read_rows: RowReader, path: Path) -> None:
    """Write a CSV file with a byte order mark, without which Excel does not decode UTF-8."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        write_csv_text(read_rows, file)


def write_csv_text(read_rows: RowReader, file: TextIO) -> None:
    """Write the header and the rows to `file` as CSV."""
    columns, writer = list_columns(read_rows()), csv.writer(file)
    writer.writerow(map(_escape_formula, columns))
    writer.writerows(
        [_escape_formula(row.get(column)) for column in columns] for row in read_rows()
    )


def write_xlsx(read_rows: RowReader, path: Path) -> None:
    """Write a workbook, starting a new sheet after every `MAX_SHEET_ROWS` rows."""
    import xlsxwriter

    columns = measure_columns(read_rows())
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm"}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as workbook:
        for row_index, row in enumerate(read_rows()):
            if row_index % MAX_SHEET_ROWS == 0:
                sheet = add_text_safe_sheet(workbook)
                sheet.freeze_panes(1, 0)
                for column_index, width in enumerate(columns.values()):
                    sheet.set_column(column_index, column_index, min(width, 60) + 2)
                sheet.write_row(0, 0, list(columns))
            cells = [row.get(column) for column in columns]
            sheet.write_row(row_index % MAX_SHEET_ROWS + 1, 0, cells)


def add_text_safe_sheet(workbook: Any, name: str | None = None) -> Any:
    """Add a sheet to an XlsxWriter `workbook`. It converts no string to a formula or hyperlink."""
    sheet = workbook.add_worksheet(name)
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
    return sheet


def measure_width(cell: Any) -> int:
    """Return the display width of `cell`, in Latin characters."""
    text = "" if cell is None else str(cell)
    return (len(text) + len(text.encode())) // 2  # a CJK character has 3 bytes and a width of 2


def _escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        is_number = re.fullmatch(r"[+-][\d.,]+([eE][+-]?\d+)?", cell.strip())
        return cell if is_number else "'" + cell
    return cell
