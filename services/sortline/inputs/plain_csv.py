"""A fast path for the body of a CSV file without quotes, which it splits directly into columns."""

import csv
from collections.abc import Iterator

from sortline.core import limits

BLOCK_CHARACTERS = 2**15


def split_columns(
    data: bytes, encoding: str, separator: str, first_row_number: int, column_count: int
) -> list[list[str]] | None:
    """Return the cells from the 1-based `first_row_number` on, as `csv.reader` would read them.

    Returns None, for the row reader to handle or report, if the file has a quote, an invalid
    character or a very long line, or if a row has a blank first cell or not `column_count` cells.
    """
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        return None
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if any(character in text for character in '"\r\ufeff'):
        return None
    columns: list[list[str]] = [[] for _ in range(column_count)]
    stride = column_count + 1  # each line ending becomes a cell, which shows where the rows end
    for block in _iter_blocks(text.split("\n", first_row_number - 1)[-1].rstrip("\n")):
        if len(block) >= min(csv.field_size_limit(), limits.MAX_CSV_ROW_CHARACTERS):
            return None
        flat_block = block.replace("\n", f"{separator}\n{separator}")
        cells, ending_count = flat_block.split(separator), (len(flat_block) - len(block)) // 2
        if (len(cells) + 1) % stride or cells[column_count::stride] != ["\n"] * ending_count:
            return None
        if not all(map(str.strip, cells[::stride])):
            return None
        if " " in block:
            cells = [cell.lstrip(" ") for cell in cells]
        for index, column in enumerate(columns):
            column += cells[index::stride]
    return columns


def _iter_blocks(text: str) -> Iterator[str]:
    """Yield whole lines, without the last line ending, in blocks that fit in the CPU cache."""
    start = 0
    while (end := text.find("\n", start + BLOCK_CHARACTERS)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]
