"""Checks of an xlsx archive's XML that bound what calamine will allocate for it."""

import re
import zipfile
from array import array
from collections.abc import Callable, Sequence
from xml.parsers import expat

from sortline.core import limits
from sortline.inputs.table_limits import check_count, create_table_too_large_error

SEARCH_WINDOW_BYTES = 2**20

# A cell that has only a style ends in "/>", and does not extend the sheet.
_COLUMN_LETTERS = re.compile(rb'<c r="([A-Z]{1,3})\d{1,9}"[^<>/]*>')
_ROW_DIGITS = re.compile(rb'<c r="[A-Z]{1,3}(\d{1,9})"[^<>/]*>')
_IRREGULAR_CELL = re.compile(rb'<c(?=[\s>])(?! r="[A-Z]{1,3}\d{1,9}"[^<>/]*+/?>)')
_PREFIXED_CELL = re.compile(rb":c[\s>]")
_CELL_REFERENCE = re.compile(r"\$?([A-Za-z]*)\$?(\d*)")


def check_workbook_size(archive: zipfile.ZipFile) -> None:
    """Raise `table_too_large` if the archive, a sheet's range or its text is over the limit."""
    max_megabytes = limits.MAX_XLSX_BYTES // 2**20
    if sum(member.file_size for member in archive.infolist()) > limits.MAX_XLSX_BYTES:
        raise create_table_too_large_error(f"unpacks to more than {max_megabytes} MB")
    string_lengths = array("q")
    for member in archive.infolist():
        if member.filename.lower().endswith("sharedstrings.xml"):
            string_lengths += _measure_shared_strings(archive.read(member))
    max_length, text_upper_bound, sheet_members = max(string_lengths, default=0), 0, []
    for member in archive.infolist():
        if b"sheetData" not in (xml := archive.read(member)):
            continue
        # calamine allocates the bounding rectangle, so one distant cell can cost gigabytes.
        if _count_spanned_cells(xml) > limits.MAX_CELLS:
            reason = f"has a sheet that spans more than {limits.MAX_CELLS:,} cells"
            raise create_table_too_large_error(reason)
        # It also copies a shared string into every cell that refers to it.
        text_upper_bound += max_length * (xml.count(b'"s"') + xml.count(b"'s'"))
        sheet_members.append(member)
    if text_upper_bound > limits.MAX_XLSX_BYTES:
        text_bytes = sum(
            _sum_shared_text(archive.read(member), string_lengths) for member in sheet_members
        )
        if text_bytes > limits.MAX_XLSX_BYTES:
            raise create_table_too_large_error(f"has more than {max_megabytes} MB of text")


def _count_spanned_cells(xml: bytes) -> int:
    """Return the area from A1 to the last row and column that have a value."""
    if _IRREGULAR_CELL.search(xml) or _PREFIXED_CELL.search(xml):
        return _count_spanned_cells_by_parsing(xml)
    width = height = start = 0
    while start < len(xml):  # in windows, because the matches are larger than the XML
        end = xml.find(b"<", start + SEARCH_WINDOW_BYTES) % (len(xml) + 1)
        for letters in set(_COLUMN_LETTERS.findall(xml, start, end)):
            width = max(width, _parse_column_number(letters.decode()))
        height = max([height, *map(int, _ROW_DIGITS.findall(xml, start, end))])
        start = end
    return width * height


def _count_spanned_cells_by_parsing(xml: bytes) -> int:
    """Handle prefixes, any attribute order, and cells whose position is implicit."""
    width = height = row_number = cell_row_number = column_number = 0

    def handle_start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal width, height, row_number, cell_row_number, column_number
        match tag.rpartition(":")[2]:
            case "row":
                row_number, column_number = int(attributes.get("r", row_number + 1)), 0
            case "c":
                reference = _CELL_REFERENCE.match(attributes.get("r", ""))
                assert reference
                column_number = _parse_column_number(reference[1].upper()) or column_number + 1
                cell_row_number = int(reference[2] or row_number)
            case "v" | "is":
                width, height = max(width, column_number), max(height, cell_row_number, 1)

    _parse_xml(xml, handle_start)
    return width * height


def _measure_shared_strings(xml: bytes) -> array[int]:
    """Return the UTF-8 length of each shared string."""
    lengths = array("q", [0])  # the first is that of any text before the first string

    def handle_start(tag: str, _: dict[str, str]) -> None:
        if tag.rpartition(":")[2] == "si":
            check_count(len(lengths), limits.MAX_CELLS, "cells")
            lengths.append(0)

    def handle_text(text: str) -> None:
        lengths[-1] += len(text.encode())

    _parse_xml(xml, handle_start, handle_text)
    return lengths[1:]


def _sum_shared_text(xml: bytes, lengths: Sequence[int]) -> int:
    """Sum the shared strings that a sheet refers to. An invalid index counts as the longest."""
    max_length, total_length, is_shared, is_in_value = max(lengths), 0, False, False

    def handle_start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal total_length, is_shared, is_in_value
        name = tag.rpartition(":")[2]
        is_shared = attributes.get("t") == "s" if name == "c" else is_shared
        if is_in_value := is_shared and name == "v":
            total_length += max_length

    def handle_text(text: str) -> None:
        nonlocal total_length, is_in_value
        if is_in_value and text.isascii() and text.isdigit() and int(text) < len(lengths):
            total_length -= max_length - lengths[int(text)]
        is_in_value = False

    _parse_xml(xml, handle_start, handle_text)
    return total_length


def _parse_xml(
    xml: bytes,
    handle_start: Callable[[str, dict[str, str]], None],
    handle_text: Callable[[str], None] | None = None,
) -> None:
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.CharacterDataHandler = handle_start, handle_text
    parser.Parse(xml, True)


def _parse_column_number(letters: str) -> int:
    """Return 1 for `A` and 27 for `AA`."""
    if not letters:
        return 0
    return _parse_column_number(letters[:-1]) * 26 + ord(letters[-1]) - ord("A") + 1
