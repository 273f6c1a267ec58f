"""The overwrite policy for every file that a command writes.

An input is never overwritten. Previous Sortline output is replaced only by a run that produced
results. Any other file requires --force.
"""

import hashlib
import os
import shutil
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from sortline.core.errors import ErrorCode, SortlineError
from sortline.inputs.directories import list_files
from sortline.results.recognition import is_sortline_output

type FileId = tuple[int, int]  # device and inode, which all links to a file share


class OverwriteGuard:
    """Applies the policy for a command that reads the files and directories in `inputs`."""

    def __init__(self, inputs: Iterable[Path] = (), force: bool = False) -> None:
        self._inputs, self.force = list(inputs), force

    def check_path(self, path: Path, replace_previous_output: bool = True) -> None:
        """Raise `SortlineError` unless `path` may be written.

        If `replace_previous_output` is false, Sortline's output also requires `force`.
        """
        if not path.exists():
            return
        is_output, file_id = is_sortline_output(path), _get_file_id(path)
        if file_id in self._input_ids or (not is_output and file_id in self._input_directory_ids):
            message = f"{path} is an input, and is never overwritten. Give another output path."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
        if has_content(path) and not (self.force or (is_output and replace_previous_output)):
            cause = " and is not Sortline's output" if replace_previous_output else ""
            message = f"{path} already exists{cause}. Give another path, or --force to replace it."
            raise SortlineError(ErrorCode.FILE_EXISTS, message)

    def check_results(self, path: Path, has_results: bool) -> None:
        """Raise if a run without results would replace the content of `path`."""
        if has_content(path) and not (has_results or self.force):
            message = f"This run produced no results, so {path} is unchanged. --force replaces it."
            raise SortlineError(ErrorCode.NO_RESULTS, message)

    @contextmanager
    def replace_file(self, path: Path) -> Generator[Path]:
        """Yield a temporary path, whose file replaces `path` atomically if the block succeeds."""
        self.check_path(path)
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        # The name is hidden, so that it is never read as an input, and deterministic, so that
        # killed runs leave at most one temporary file.
        name_digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
        temporary_path = target.with_name(f".sortline-{name_digest}{path.suffix}")
        temporary_path.unlink(missing_ok=True)
        try:
            yield temporary_path
            if temporary_path.exists():
                with temporary_path.open("ab") as file:
                    os.fsync(file.fileno())
                with suppress(FileNotFoundError):
                    shutil.copymode(target, temporary_path)
                temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)

    @cached_property
    def _input_ids(self) -> set[FileId]:
        return set(filter(None, map(_get_file_id, self._inputs)))

    @cached_property
    def _input_directory_ids(self) -> set[FileId]:
        files = (file for path in self._inputs if path.is_dir() for file in list_files(path))
        return set(filter(None, map(_get_file_id, files)))


def has_content(path: Path) -> bool:
    """Return whether `path` exists and is not blank. An empty CSV is a BOM and a line break."""
    if path.is_file() and path.stat().st_size <= 5:
        return bool(path.read_bytes().removeprefix(b"\xef\xbb\xbf").strip())
    return path.exists()


def _get_file_id(path: Path) -> FileId | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None
