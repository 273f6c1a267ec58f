"""Stores results as they arrive, so that a killed run can be resumed.

Results are appended as JSON Lines: to OUT itself if it is a new .jsonl file, and otherwise to
OUT.rows, so that previous output is intact until the run ends. The index, OUT.unfinished, contains
the run's settings and then one `CheckpointEntry` per completed input.
"""

import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import filelock
import orjson

from sortline.core.errors import ErrorCode, SortlineError
from sortline.results.overwrite import OverwriteGuard, has_content
from sortline.results.tables import Row


class CheckpointEntry(NamedTuple):
    """One input's results: the bytes from `start` to `end`, whose CRC-32 is `checksum`."""

    key: str
    fingerprint: str | None
    start: int
    end: int
    checksum: int
    has_errors: bool
    has_results: bool


class CheckpointWriter:
    """A context manager that locks `output_path`, recovers its checkpoint and extends it.

    Args:
        output_path: The file that the run produces.
        settings: The values that must be unchanged for a run to resume.
        fingerprints: Maps each input's key, in output order, to a value that changes with the
            input. A stored result is reused only if its fingerprint is equal and is not None.
        guard: The overwrite policy. With `guard.force`, a mismatched checkpoint is discarded.

    Raises:
        SortlineError: On entry, if another run holds the lock, if the checkpoint has other
            settings or inputs, or if `guard` forbids one of the files.
    """

    def __init__(
        self,
        output_path: Path,
        settings: dict[str, Any],
        fingerprints: Mapping[str, str | None],
        guard: OverwriteGuard,
    ) -> None:
        self._output_path, self._fingerprints, self._guard = output_path, fingerprints, guard
        self._settings = orjson.loads(orjson.dumps(settings))  # normalized to JSON types
        self._is_json_lines = output_path.suffix.lower() == ".jsonl"
        self._rows_path = Path(f"{output_path}.rows")
        self._index_path = Path(f"{output_path}.unfinished")
        self._lock_path = Path(f"{output_path}.lock")
        self._results_path = self._rows_path
        self._results_size = self._index_size = 0  # of the valid prefixes
        self._checksum, self._has_errors, self._has_results = 0, False, False  # of the open entry
        self._files: tuple[BinaryIO, BinaryIO] | None = None
        self._stack = ExitStack()
        self.entries: dict[str, CheckpointEntry] = {}

    def __enter__(self) -> Self:
        self._guard.check_path(self._lock_path)
        self._output_path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(filelock.FileLock(self._lock_path, blocking=False))
            except filelock.Timeout:
                message = f"Another run is writing {self._output_path}. Use a different --out."
                raise SortlineError(ErrorCode.OUTPUT_IN_USE, message, 503) from None
            stack.callback(self._remove_lock_file)
            self._guard.check_path(self._output_path)
            self._guard.check_path(self._index_path)
            if not self._index_path.exists():
                self._guard.check_path(self._rows_path)
            self._recover_entries()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def is_started(self) -> bool:
        return bool(self.entries or self._files)

    def write_result(self, result: Row) -> None:
        """Append `result` to the results of the current input."""
        line = _encode_line(result, keep_dates=not self._is_json_lines)
        self._open_files()[0].write(line)
        self._checksum = zlib.crc32(line, self._checksum)
        self._has_errors |= "error" in result
        self._has_results |= "error" not in result

    def mark_completed(self, key: str) -> None:
        """Record the results written since the last call as those of input `key`."""
        results, index = self._open_files()
        results.flush()
        extent = self._results_size, results.tell(), self._checksum
        entry = CheckpointEntry(
            key, self._fingerprints[key], *extent, self._has_errors, self._has_results
        )
        index.write(_encode_line(list(entry)))
        index.flush()
        self.entries[key], self._results_size = entry, entry.end
        self._checksum, self._has_errors, self._has_results = 0, False, False

    def read_results(self) -> Iterator[Row]:
        """Yield the current results in input order, without those of changed or deleted inputs."""
        self._open_files()
        with self._results_path.open("rb") as file:
            for entry in filter(None, map(self.entries.get, self._fingerprints)):
                file.seek(entry.start)
                while file.tell() < entry.end:
                    row = orjson.loads(file.readline())
                    yield {name: _decode_date(value) for name, value in row.items()}

    def check_results(self) -> None:
        """Delete the checkpoint and raise if it has no results but would replace output."""
        if self._results_path == self._rows_path:
            try:
                has_results = any(entry.has_results for entry in self.entries.values())
                self._guard.check_results(self._output_path, has_results)
            except SortlineError:
                self.delete_files()
                raise

    def delete_files(self) -> None:
        """Delete the checkpoint, so that the same command starts a new run."""
        for file in self._files or ():
            file.close()
        self._index_path.unlink(missing_ok=True)
        self._rows_path.unlink(missing_ok=True)

    def _recover_entries(self) -> None:
        header, entries = self._read_index()
        changes = describe_changes(header["settings"], self._settings) if entries else []
        existing_keys = [entry.key for entry in entries if os.path.lexists(entry.key)]
        if existing_keys and self._fingerprints.keys().isdisjoint(existing_keys):
            changes.append(f"it read other files, such as {existing_keys[0]}")
        if changes and not self._guard.force:
            raise SortlineError(
                ErrorCode.OTHER_RUN_UNFINISHED,
                f"{self._output_path} belongs to an unfinished run that differs from this one: "
                f"{'; '.join(changes)}. "
                "Restore the previous values to resume, or pass --force to restart.",
            )
        if changes or not entries:
            self._results_size = self._index_size = 0
            is_new = self._is_json_lines and not has_content(self._output_path)
            self._results_path = self._output_path if is_new else self._rows_path
            return
        for entry in entries:
            if entry.fingerprint and entry.fingerprint == self._fingerprints.get(entry.key):
                self.entries[entry.key] = entry

    def _read_index(self) -> tuple[dict[str, Any], list[CheckpointEntry]]:
        """Return the header and the entries before the first that is incomplete or corrupt."""
        header, entries = dict[str, Any](), list[CheckpointEntry]()
        with (
            suppress(FileNotFoundError, ValueError, KeyError, TypeError),
            self._index_path.open("rb") as index,
        ):
            header = orjson.loads(index.readline())["sortline_journal"]
            self._results_path = self._output_path if header["in_place"] else self._rows_path
            with self._results_path.open("rb") as results:
                while (line := index.readline()).endswith(b"\n"):
                    entry = CheckpointEntry(*orjson.loads(line))
                    if zlib.crc32(results.read(entry.end - entry.start)) != entry.checksum:
                        break
                    entries.append(entry)
                    self._results_size, self._index_size = entry.end, index.tell()
        return header, entries

    def _open_files(self) -> tuple[BinaryIO, BinaryIO]:
        if self._files is None:
            index = self._open_truncated(self._index_path, self._index_size)
            if not self._index_size:
                header = {
                    "in_place": self._results_path == self._output_path,
                    "settings": self._settings,
                }
                index.write(_encode_line({"sortline_journal": header}))
                index.flush()
            self._files = self._open_truncated(self._results_path, self._results_size), index
        return self._files

    def _open_truncated(self, path: Path, size: int) -> BinaryIO:
        file = self._stack.enter_context(path.open("ab"))
        file.truncate(size)
        file.seek(size)
        return file

    def _remove_lock_file(self) -> None:
        with suppress(OSError):  # on Windows it is still open, and releasing the lock removes it
            self._lock_path.unlink()


def describe_changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """Return a phrase for each setting whose value differs between `before` and `after`."""
    return [
        f"{name} was {before.get(name)!r} and is now {after.get(name)!r}"
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    ]


def _encode_line(value: Any, keep_dates: bool = False) -> bytes:
    """Encode `value` as a JSON line. `keep_dates` tags dates, so `_decode_date` restores them."""
    option = orjson.OPT_APPEND_NEWLINE | orjson.OPT_PASSTHROUGH_DATETIME * keep_dates
    return orjson.dumps(value, lambda timestamp: {"$date": timestamp.isoformat()}, option)


def _decode_date(value: Any) -> Any:
    if isinstance(value, dict) and (text := value.get("$date")):
        return (datetime if "T" in text else date).fromisoformat(text)
    return value
