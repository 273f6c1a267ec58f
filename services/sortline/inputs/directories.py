"""Recursive listing of a directory, without the files that operating systems add."""

import logging
import os
from pathlib import Path

log = logging.getLogger(__name__)

# macOS metadata, Excel lock files, recycle bins and NAS thumbnails.
SYSTEM_PREFIXES = (
    *(".", "__macosx", "~$", "$recycle.bin", "system volume information", "lost+found"),
    *("@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot"),
)


def is_user_file(name: str) -> bool:
    """Return whether `name` is neither a hidden nor a system file or directory."""
    return not name.lower().startswith(SYSTEM_PREFIXES)


def list_files(directory: Path) -> list[Path]:
    """Return the sorted user files in `directory`, recursively and following symlinks."""
    paths = []
    for parent, subdirectories, names in os.walk(directory, onerror=_log_error, followlinks=True):
        subdirectories[:] = [
            name
            for name in subdirectories
            if is_user_file(name) and not _is_symlink_cycle(Path(parent, name))
        ]
        paths += [Path(parent, name) for name in names if is_user_file(name)]
    return sorted(paths)


def _is_symlink_cycle(directory: Path) -> bool:
    return directory.is_symlink() and any(
        parent.resolve().is_relative_to(directory.resolve()) for parent in directory.parents
    )


def _log_error(error: OSError) -> None:
    log.warning("Skipped %s, which cannot be read: %s.", error.filename, error.strerror)
