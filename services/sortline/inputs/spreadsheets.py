"""The raw rows of a CSV or xlsx file."""

import csv
import io
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from sortline.core import limits
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inputs.cells import Cell, format_cell
from sortline.inputs.percentages import convert_percentages_to_text
from sortline.inputs.table_limits import check_count
from sortline.inputs.table_limits import (
    create_table_too_large_error as create_table_too_large_error,
)
from sortline.inputs.xlsx_limits import check_workbook_size

Sheet = Iterator[tuple[int, list[Cell]]]  # each row, with its 1-based number

SEPARATORS = ",;\t|"
DEFAULT_ENCODING = "utf-8"
ZIP_SIGNATURE = b"PK\x03\x04"
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
IMAGE_AND_PDF_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"%PDF")


def read_sheets(data: bytes, encoding: str | None) -> Iterator[Sheet]:
    """Yield each visible sheet of a workbook, or text as split by each of `SEPARATORS`.

    Raises:
        SortlineError: The file is not a table, is corrupt, or is over a limit.
    """
    if is_workbook(data):
        return (sheet for _, sheet in read_worksheets(data))
    return (sheet for _, sheet in read_csv_sheets(data, encoding))


def read_csv_sheets(data: bytes, encoding: str | None) -> Iterator[tuple[str, Sheet]]:
    """Yield each of `SEPARATORS`, the likeliest first, and the rows as it splits them."""
    if data.startswith(OLE_SIGNATURE):
        message = "This is an .xls workbook, or one with a password. Save it as unencrypted xlsx."
        raise SortlineError(ErrorCode.NOT_A_TABLE, message, 415)
    if data.startswith(IMAGE_AND_PDF_SIGNATURES):
        message = "This is not a table. This model takes rows, as JSON, CSV or xlsx."
        raise SortlineError(ErrorCode.NOT_A_TABLE, message, 415)
    separators = sorted(SEPARATORS, key=lambda separator: -data.count(separator.encode(), 0, 4096))
    return (
        (separator, _read_csv_rows(data, encoding or DEFAULT_ENCODING, separator))
        for separator in separators
    )


def is_workbook(data: bytes) -> bool:
    """Return whether `data` is a zip archive, as an xlsx file is."""
    return data.startswith(ZIP_SIGNATURE)


def has_content(cells: Iterable[Cell]) -> bool:
    """Return whether any cell is not blank."""
    return any(map(format_cell, cells))


def read_worksheets(data: bytes) -> Iterator[tuple[str, Sheet]]:
    """Yield the name and rows of each visible worksheet. Raises as `read_sheets` does."""
    with _translate_workbook_errors():
        archive = zipfile.ZipFile(io.BytesIO(data))
        if "xl/workbook.xml" not in archive.namelist():
            message = "This file is not xlsx. Save it as xlsx or CSV."
            raise SortlineError(ErrorCode.NOT_A_TABLE, message, 415)
        check_workbook_size(archive)
        workbook = CalamineWorkbook.from_filelike(
            convert_percentages_to_text(archive) or io.BytesIO(data)
        )
        for metadata in workbook.sheets_metadata:
            if (metadata.visible, metadata.typ) == (
                SheetVisibleEnum.Visible,
                SheetTypeEnum.WorkSheet,
            ):
                name = metadata.name
                yield name, _read_rows(workbook.get_sheet_by_name(name, load_merged_cells=True))


def _read_rows(sheet: CalamineSheet) -> Sheet:
    """Return the rows, with the value of each merged range repeated down its first column.

    It is not repeated across columns, which hold different quantities, nor into a blank row, which
    would duplicate a record.
    """
    top, left = sheet.start or (0, 0)
    rows: list[list[Cell]] = sheet.to_python()
    last_row_indices = defaultdict[int, dict[int, int]](dict)  # by first row, then by column
    for (first_row, column), (last_row, _) in sheet.merged_cell_ranges:
        if last_row > first_row and 0 <= column - left < sheet.width:
            last_row_indices[first_row - top][column - left] = last_row - top
    open_ranges: dict[int, tuple[int, Cell]] = {}  # the last row and the value, by column
    for row_index, row in enumerate(rows if last_row_indices else ()):
        if has_content(row):
            for column, (last_row, value) in open_ranges.items():
                if row_index <= last_row:
                    row[column] = value
        for column, last_row in last_row_indices.get(row_index, {}).items():
            open_ranges[column] = last_row, row[column]
    return enumerate(rows, top + 1)


def _read_csv_rows(data: bytes, encoding: str, separator: str) -> Sheet:
    row_number = row_length = 0

    def read_lines() -> Iterator[str]:
        nonlocal row_length
        for line in io.TextIOWrapper(io.BytesIO(data), encoding, newline=""):
            if (row_length := row_length + len(line)) > limits.MAX_CSV_ROW_CHARACTERS:
                check_count(row_length, limits.MAX_CSV_ROW_CHARACTERS, "characters in one row")
            yield line.removeprefix("\ufeff")

    try:
        # Without `strict`, an unclosed quote would absorb all the following rows.
        reader = csv.reader(read_lines(), delimiter=separator, skipinitialspace=True, strict=True)
        for row_number, row in enumerate(reader, 1):
            row_length = 0
            yield row_number, row
    except csv.Error as error:
        message = f"The CSV cannot be read at row {row_number + 1}: {error}. Check its quotes."
        raise SortlineError(ErrorCode.INVALID_TABLE, message, 400) from None
    except UnicodeError:
        message = (
            f"The table is not {encoding} text. Name its encoding with `charset` or --encoding: "
            "Chinese Excel saves gb18030, Western Excel cp1252, and Unicode Text is utf-16."
        )
        raise SortlineError(ErrorCode.WRONG_ENCODING, message, 400) from None
    except LookupError, ValueError:
        message = f"`charset` or --encoding names no known encoding: {encoding!r}. Try gb18030."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message) from None


@contextmanager
def _translate_workbook_errors() -> Iterator[None]:
    try:
        yield
    except SortlineError, MemoryError:
        raise
    except Exception as error:  # zipfile, zlib, expat and calamine each have their own types
        message = f"The workbook is corrupt or truncated ({error}). Save it again."
        raise SortlineError(ErrorCode.INVALID_TABLE, message, 400) from error
