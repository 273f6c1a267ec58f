"""Writes results to a file, in the format that its suffix selects."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import orjson

from sortline.core.errors import ErrorCode, SortlineError
from sortline.results.coco import write_coco
from sortline.results.overwrite import OverwriteGuard
from sortline.results.tables import Row, RowReader, write_csv, write_xlsx

type Flattener = Callable[[Row], Iterable[Row]]  # converts one result to table rows

RESULT_SUFFIXES = (".jsonl", ".csv", ".xlsx")
APPENDABLE_SUFFIXES = (".jsonl",)
COCO_SUFFIX = ".json"


def check_output_suffix(path: Path | None, suffixes: Sequence[str]) -> None:
    """Raise `SortlineError` if `path` is given and has none of `suffixes`."""
    if path and path.suffix.lower() not in suffixes:
        choices = " or ".join(filter(None, [", ".join(suffixes[:-1]), suffixes[-1]]))
        message = f"For these inputs, --out must end in {choices}; got {path}."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)


def export_results(
    read_results: RowReader, flatten: Flattener, path: Path, guard: OverwriteGuard
) -> None:
    """Write `path` atomically, or raise `SortlineError` if `guard` forbids replacing it."""
    suffix = path.suffix.lower()
    with guard.replace_file(path) as temporary_path:
        if suffix == ".jsonl":
            with temporary_path.open("wb") as file:
                file.writelines(orjson.dumps(result) + b"\n" for result in read_results())
        elif suffix == COCO_SUFFIX:
            write_coco(read_results, temporary_path, path.absolute().parent)
        else:
            write_table = write_csv if suffix == ".csv" else write_xlsx
            write_table(
                lambda: (row for result in read_results() for row in flatten(result)),
                temporary_path,
            )
