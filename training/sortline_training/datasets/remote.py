"""Download of datasets from object storage into the user's cache directory."""

import logging
from pathlib import Path

import platformdirs

from sortline.artifacts.store import compute_sha256
from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.storage import ObjectStorage

log = logging.getLogger(__name__)


def resolve_data_path(path_or_url: str) -> Path:
    """Return a local path unchanged, or download an fsspec URL and return the local directory.

    Raises:
        SortlineError: The path does not exist, or the URL has no files.
    """
    if "://" not in path_or_url:
        if not Path(path_or_url).exists():
            raise SortlineError(ErrorCode.BAD_DATA, f"--data {path_or_url} does not exist.")
        return Path(path_or_url)
    storage = ObjectStorage(path_or_url, "The data at")
    cache_directory = (
        platformdirs.user_cache_path("sortline", False)
        / "data"
        / compute_sha256(path_or_url.encode())[:10]
    )
    directory = (cache_directory / Path(path_or_url.partition("://")[2]).name).resolve()
    object_names = {(directory / name).resolve(): name for name in storage.list_files() if name}
    if not object_names:
        raise SortlineError(ErrorCode.BAD_DATA, f"There are no files under {path_or_url}.")
    log.info("Copying %d files to %s", len(object_names), directory)
    cache_directory.mkdir(0o700, parents=True, exist_ok=True)  # corrections are private
    for local_path, name in object_names.items():
        if local_path.is_relative_to(directory) and (content := storage.read(name)) is not None:
            local_path.parent.mkdir(parents=True, exist_ok=True)
            local_path.write_bytes(content)
    for path in list(directory.rglob("*")):
        if path.is_file() and path not in object_names:
            path.unlink()
    return directory
