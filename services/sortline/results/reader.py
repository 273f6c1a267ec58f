"""Reads sort results from a command's output files or from a server's results log."""

import logging
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import fsspec
from pydantic import ValidationError

from sortline.core.errors import ErrorCode, SortlineError, format_validation_errors
from sortline.inputs.cells import format_cell
from sortline.inputs.spreadsheets import read_sheets
from sortline.results.flattening import unflatten_sort_results
from sortline.results.tables import Row
from sortline.schemas.results import SortRecord

log = logging.getLogger(__name__)


class ResultReader:
    """Iterates over the records at `locations`: files, directories of .jsonl files or fsspec URLs.

    An invalid record is skipped and counted in `skipped_count`; `first_skip_reason` describes the
    first. A location that cannot be read raises `SortlineError`.
    """

    def __init__(self, locations: Sequence[str], encoding: str | None = None) -> None:
        self._locations, self._encoding = locations, encoding
        self.skipped_count, self.first_skip_reason = 0, ""

    def __iter__(self) -> Iterator[SortRecord]:
        """Yield each record once, however often its request was retried."""
        seen_digests = set[str]()
        for record in self._read_locations():
            if record.request_digest not in seen_digests:
                yield record
            if record.request_digest:
                seen_digests.add(record.request_digest)

    def _read_locations(self) -> Iterator[SortRecord]:
        seen_paths = set()
        for location in self._locations:
            try:
                filesystem, root = fsspec.url_to_fs(location)
                paths = [root]
                if filesystem.isdir(root):
                    paths = [path for path in filesystem.find(root) if path.endswith(".jsonl")]
                for path in (path for path in paths if path not in seen_paths):
                    seen_paths.add(path)
                    if "file" in filesystem.protocol and Path(f"{path}.unfinished").exists():
                        log.warning("%s is from a run that has not finished.", path)
                    with filesystem.open(path, "rb") as file:
                        yield from self._parse_file(file, Path(path))
            except SortlineError:
                raise
            except Exception as error:  # each fsspec implementation has its own exception types
                message = f"The results at {location} cannot be read: {error}"
                raise SortlineError(ErrorCode.RESULTS_UNAVAILABLE, message, 503) from error

    def _parse_file(self, file: IO[bytes], path: Path) -> Iterator[SortRecord]:
        entries: Iterator[Row | bytes] = (line for line in file if line.strip())
        if path.suffix.lower() in (".csv", ".xlsx"):
            entries = unflatten_sort_results(self._parse_table(file.read()))
        for entry in entries:
            try:
                # A newer version of Sortline may have written fields that this one does not know.
                record = (
                    SortRecord.model_validate_json(entry.removeprefix(BOM_UTF8), extra="ignore")
                    if isinstance(entry, bytes)
                    else SortRecord.model_validate(entry)
                )
            except ValidationError as error:
                self._skip_record(path, format_validation_errors(error.errors()))
                continue
            if record.items is None and record.error is None:
                self._skip_record(path, "the record has neither `items` nor `error`.")
            else:
                record.directory = path.parent
                yield record

    def _parse_table(self, data: bytes) -> Iterator[Row]:
        for sheet in read_sheets(data, self._encoding):
            header = [format_cell(cell) for cell in next(sheet, (0, []))[1]]
            if "file" in header:
                yield from (dict(zip(header, row, strict=False)) for _, row in sheet if any(row))

    def _skip_record(self, path: Path, reason: str) -> None:
        self.skipped_count += 1
        self.first_skip_reason = self.first_skip_reason or f"{path.name}: {reason}"
