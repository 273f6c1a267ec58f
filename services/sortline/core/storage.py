"""Atomic, durable file storage in a directory or at an fsspec URL."""

import errno
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.s3_providers import get_s3_options

# `has_free_space` keeps this much of a disk free, or a tenth of the disk if that is less.
RESERVED_BYTES = 2**30
RESERVED_INODES = 10_000


class ObjectStorage:
    """Files under one root. Every method raises `store_unavailable` if the file system fails.

    Args:
        url: A directory or an fsspec URL.
        title: The name of the storage in error messages.
        private: Whether the files on a local disk get mode 0600.
    """

    def __init__(self, url: str, title: str = "The model store", private: bool = False) -> None:
        self.url, self._title, self._is_private = url, title, private
        with self._translate_errors():
            options = get_s3_options() if url.startswith(("s3://", "s3a://")) else {}
            self._filesystem, self._root = fsspec.url_to_fs(
                url, use_listings_cache=False, **options
            )
        self._is_local = isinstance(self._filesystem, LocalFileSystem)

    def exists(self) -> bool:
        """Return whether the root exists. An empty prefix of an existing bucket does."""
        bucket = "" if self._is_local else self._root.partition("/")[0]
        with self._translate_errors():
            return bool(
                self._filesystem.isdir(self._root) or (bucket and self._filesystem.exists(bucket))
            )

    def list_directories(self, path: str = "") -> list[str]:
        """Return the names of the subdirectories of `path`."""
        with self._translate_errors(), suppress(FileNotFoundError):
            return [
                entry["name"].rstrip("/").rpartition("/")[2]
                for entry in self._filesystem.ls(f"{self._root}/{path}", detail=True)
                if entry["type"] != "file"
            ]
        return []

    def list_files(self) -> list[str]:
        """Return the relative path of every file, recursively."""
        with self._translate_errors():
            paths = self._filesystem.find(self._root)
        return [path.removeprefix(self._root).lstrip("/") for path in paths if path[-1] != "/"]

    def list_names(self, directory: str) -> list[str]:
        """Return the names of the entries in `directory`."""
        with self._translate_errors(), suppress(FileNotFoundError):
            paths = self._filesystem.ls(f"{self._root}/{directory}", detail=False)
            return [path.rpartition("/")[2] for path in paths]
        return []

    def has_file(self, path: str) -> bool:
        """Return whether `path` is a file."""
        # fsspec's `isfile` would report a storage failure as a missing file.
        with self._translate_errors(), suppress(FileNotFoundError, NotADirectoryError):
            return bool(self._filesystem.info(f"{self._root}/{path}")["type"] != "directory")
        return False

    def delete(self, path: str) -> None:
        """Delete a file durably. A missing file is not an error."""
        with self._translate_errors(), suppress(FileNotFoundError):
            self._filesystem.rm_file(target_path := f"{self._root}/{path}")
            if self._is_local:
                _fsync_paths(Path(target_path).parent)

    def read(self, path: str) -> bytes | None:
        """Return the content of a file, or None if it does not exist."""
        with self._translate_errors(), suppress(FileNotFoundError, NotADirectoryError):
            return bytes(self._filesystem.cat_file(f"{self._root}/{path}"))
        return None

    def write(self, path: str, data: bytes) -> None:
        """Create or replace a file atomically."""
        with self._translate_errors():
            target_path = self._create_parent_directories(path)
            if not self._is_local:
                self._filesystem.pipe_file(target_path, data)  # an object upload is atomic
                return
            temporary_path = Path(f"{target_path}.{uuid.uuid4().hex}.tmp")
            try:
                temporary_path.touch(0o600 if self._is_private else 0o666)
                temporary_path.write_bytes(data)
                _fsync_paths(temporary_path)
                temporary_path.replace(target_path)
            finally:
                temporary_path.unlink(missing_ok=True)
            _fsync_paths(temporary_path.parent)

    def create(self, path: str, data: bytes) -> bool:
        """Create a file exclusively. Return False if it already exists."""
        with self._translate_errors():
            target_path = self._create_parent_directories(path)
            # Some services ignore the condition on an upload, as OSS does in a versioned bucket.
            if self._filesystem.exists(target_path):
                return False
            try:
                with self._filesystem.open(target_path, "xb") as file:
                    file.write(data)
            except OSError as error:
                # s3fs maps only Amazon's conflict to FileExistsError, not MinIO's or OSS's.
                if isinstance(error, FileExistsError) or (
                    not self._is_local and self._filesystem.exists(target_path)
                ):
                    return False
                raise
            if self._is_private and self._is_local:
                with suppress(PermissionError):  # a network share may have a fixed mode
                    Path(target_path).chmod(0o600)
            if self._is_local:
                _fsync_paths(Path(target_path), Path(target_path).parent)
        return True

    def has_free_space(self, size: int) -> bool:
        """Return whether `size` bytes fit above the disk's reserve. They always fit in a bucket."""
        if not self._is_local:
            return True
        with self._translate_errors():
            directory = next(filter(Path.exists, [root := Path(self._root), *root.parents]))
            total_bytes, _, free_bytes = shutil.disk_usage(directory)
            if sys.platform != "win32":  # small files exhaust the inodes first
                statistics = os.statvfs(directory)
                if statistics.f_favail < min(RESERVED_INODES, statistics.f_files // 10):
                    return False
        return free_bytes - size >= min(RESERVED_BYTES, total_bytes // 10)

    def _create_parent_directories(self, path: str) -> str:
        """Create the parents of `path` durably, and return its absolute form."""
        target_path = f"{self._root}/{path}"
        parents = Path(target_path).parents
        missing_parents = [parent for parent in parents if self._is_local and not parent.exists()]
        if self._is_private and self._is_local:
            for directory in Path(self._root), parents[0]:
                directory.mkdir(0o700, parents=True, exist_ok=True)
            # This also protects existing files. An existing root keeps the mode that the user set.
            with suppress(PermissionError):  # a network share may have a fixed mode
                parents[0].chmod(0o700)
        self._filesystem.makedirs(target_path.rpartition("/")[0], exist_ok=True)
        _fsync_paths(*(directory.parent for directory in missing_parents))
        return target_path

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each file system has its own exception types
            message = f"{self._title} {self.url} cannot be used: {error}"
            raise SortlineError(ErrorCode.STORE_UNAVAILABLE, message, 503) from error


def _fsync_paths(*paths: Path) -> None:
    """Flush each file's content, or each directory's entries, to the disk."""
    for path in paths:
        is_directory = path.is_dir()
        if is_directory and sys.platform == "win32":  # Windows cannot open a directory
            continue
        descriptor = os.open(path, os.O_RDONLY if is_directory else os.O_RDWR)
        try:
            os.fsync(descriptor)
        except OSError as error:
            # Network shares return EINVAL for a directory.
            if not (is_directory and error.errno == errno.EINVAL):
                raise
        finally:
            os.close(descriptor)
