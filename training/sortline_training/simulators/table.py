"""Writing a simulator's table, with a column that marks every row as simulated."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from sortline.core.errors import ErrorCode, SortlineError
from sortline_training.datasets.tabular import Instrument


def resolve_table_path(output_path: Path) -> Path:
    """Return `output_path` if it is a CSV file; otherwise create it and return a path inside it.

    Raises:
        SortlineError: If `output_path` has another file extension.
    """
    if output_path.suffix.lower() == ".csv":
        return output_path
    if output_path.suffix[1:2].isalpha():
        raise SortlineError(
            ErrorCode.INVALID_PARAMETER,
            f"The output must be a .csv file or a directory, not {output_path.name}.",
        )
    output_path.mkdir(exist_ok=True)
    return output_path / "samples.csv"


def write_table(path: Path, instrument: Instrument, rows: Iterable[Sequence[object]]) -> None:
    """Write `rows` as CSV. Each holds the fields of `instrument`, then its first target."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(
            [*(column.name for column in (*instrument.fields, instrument.targets[0])), "simulated"]
        )
        writer.writerows([*row, "yes"] for row in rows)
