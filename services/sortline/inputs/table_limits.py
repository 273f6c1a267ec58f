"""Limits on a table's size, and checks that apply them before a file is expanded in memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sortline.core import limits
from sortline.core.errors import ErrorCode, SortlineError

JSON_WINDOW_BYTES = 2**18

_NOT_STRUCTURAL = bytes(set(range(256)) - set(b'"[]{},'))
_DEPTH_CHANGES = bytes.maketrans(b"[{]},", bytes([1, 1, 255, 255, 0]))  # modulo 256


class JsonSize(NamedTuple):
    """Counts of the parts of a JSON document. An empty container counts as one value."""

    top_level_count: int  # the members of the outermost container
    value_count: int  # scalars at any depth
    container_count: int


def create_table_too_large_error(reason: str) -> SortlineError:
    """Return the 413 error whose message starts with "The table" and `reason`."""
    return SortlineError(ErrorCode.TABLE_TOO_LARGE, f"The table {reason}. Send it in parts.", 413)


def check_table_size(row_count: int, column_count: int) -> None:
    """Raise `table_empty` for no rows, and `table_too_large` over any limit."""
    if not row_count:
        raise SortlineError(ErrorCode.TABLE_EMPTY, "The table has no rows.", 400)
    check_count(row_count, limits.MAX_ROWS, "rows")
    check_count(column_count, limits.MAX_COLUMNS, "columns")
    check_count(row_count * column_count, limits.MAX_CELLS, "cells")


def check_count(count: int, max_count: int, noun: str) -> None:
    """Raise `table_too_large`, naming the plural `noun`, if `count` exceeds `max_count`."""
    if count > max_count:
        raise create_table_too_large_error(f"has more than {max_count:,} {noun}")


def measure_json(data: bytes, min_count: int) -> JsonSize:
    """Count the parts of `data` without parsing it. Returns zeros if all are below `min_count`."""
    if len(data) <= min_count or sum(map(data.count, b",[{")) < min_count:
        return JsonSize(0, 0, 0)
    depth, top_level_count, value_count, container_count = 0, 1, 1, 0
    for tokens in _iter_structural_tokens(data):
        depth_changes = np.frombuffer(tokens.translate(_DEPTH_CHANGES), np.uint8)
        depths = np.cumsum(depth_changes, dtype=np.uint8) + np.uint8(depth)
        top_level_count += int(np.count_nonzero((depths == 1) & (depth_changes == 0)))
        value_count += tokens.count(b",")
        container_count += sum(map(tokens.count, b"[{"))
        depth = int(depths[-1])
    return JsonSize(top_level_count, value_count, container_count)


def _iter_structural_tokens(data: bytes) -> Iterator[bytes]:
    """Yield the brackets, braces and commas outside strings, one window of `data` at a time."""
    starts_in_string, pending_escape = False, b""
    for start in range(0, len(data), JSON_WINDOW_BYTES):
        window = (pending_escape + data[start : start + JSON_WINDOW_BYTES]).replace(b"\\\\", b"")
        pending_escape = b"\\" if window.endswith(b"\\") else b""
        window = window.replace(b'\\"', b"").translate(None, _NOT_STRUCTURAL)
        tokens = np.frombuffer(window, np.uint8)
        is_quote = tokens == ord('"')
        is_in_string = np.logical_xor.accumulate(is_quote) ^ starts_in_string
        starts_in_string ^= window.count(b'"') % 2 == 1
        if structural_tokens := tokens[~(is_in_string | is_quote)].tobytes():
            yield structural_tokens
