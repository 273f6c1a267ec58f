"""Writes results as a table on a terminal, as JSON Lines in a pipe, or to the --out file."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import orjson
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sortline.results.export import (
    APPENDABLE_SUFFIXES,
    RESULT_SUFFIXES,
    Flattener,
    check_output_suffix,
    export_results,
)
from sortline.results.overwrite import OverwriteGuard
from sortline.results.tables import Row, measure_columns

type ResultWriter = Callable[[Row], None]

PAGE_ROW_COUNT = 200  # the rows that are aligned and printed together


@contextmanager
def open_result_writer(
    output_path: Path | None,
    flatten: Flattener,
    is_live: bool = False,
    guard: OverwriteGuard | None = None,
) -> Generator[ResultWriter]:
    """Yield a function that writes one result.

    Args:
        output_path: The file to write when the block ends; None for standard output.
        flatten: Converts a result to rows, for tabular formats.
        is_live: Print each result immediately, or append it to `output_path`.
        guard: The overwrite policy; by default one with no inputs and without --force.

    Raises:
        SortlineError: `output_path` has an unsupported suffix, or `guard` forbids it.
    """
    check_output_suffix(output_path, APPENDABLE_SUFFIXES if is_live else RESULT_SUFFIXES)
    guard = guard or OverwriteGuard()
    if output_path:
        guard.check_path(output_path)
    if output_path and is_live:
        output_path.parent.mkdir(parents=True, exist_ok=True)
        with output_path.open("ab") as file:
            yield _create_json_lines_writer(file)
    elif output_path:
        results: list[Row] = []
        yield results.append
        guard.check_results(output_path, bool(results))
        export_results(lambda: results, flatten, output_path, guard)
    elif sys.stdout.isatty():
        with _open_table_writer(flatten, 1 if is_live else PAGE_ROW_COUNT) as write_result:
            yield write_result
    else:
        yield _create_json_lines_writer(sys.stdout.buffer)


def format_printable(value: object) -> str:
    """Return `value` as text, with spaces in place of control characters such as ESC."""
    text = "" if value is None else str(value)
    return "".join(character if character.isprintable() else " " for character in text)


def _create_json_lines_writer(file: BinaryIO) -> ResultWriter:
    def write_result(result: Row) -> None:
        file.write(orjson.dumps(result, option=orjson.OPT_APPEND_NEWLINE))
        file.flush()

    return write_result


@contextmanager
def _open_table_writer(flatten: Flattener, page_row_count: int) -> Generator[ResultWriter]:
    rows: list[Row] = []

    def write_result(result: Row) -> None:
        rows.extend(flatten(result))
        if len(rows) >= page_row_count:
            _print_table(rows)
            rows.clear()

    try:
        yield write_result
    finally:
        if rows:
            _print_table(rows)


def _print_table(rows: list[Row]) -> None:
    table, columns = Table(box=None), measure_columns(rows)
    for column in columns:
        table.add_column(Text(column), overflow="fold")
    for row in rows:
        table.add_row(*(Text(format_printable(row.get(column))) for column in columns))
    Console().print(table)
