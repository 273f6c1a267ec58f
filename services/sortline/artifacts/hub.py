"""Weights too large to ship: downloaded once from the Hugging Face hub, and verified on load."""

import hashlib
import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path

import httpx2
import platformdirs
from filelock import FileLock
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from sortline.core.errors import ErrorCode, SortlineError
from sortline.schemas.manifest import HubWeights

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 5  # consecutive, without progress
RETRY_DELAY_SECONDS = 1


def get_weights_directory() -> Path:
    """Return SORTLINE_WEIGHTS, or else a directory in the user's cache."""
    if directory := os.environ.get("SORTLINE_WEIGHTS"):
        return Path(directory).expanduser()
    return platformdirs.user_cache_path("sortline", False) / "weights"


def ensure_weights(weights: HubWeights) -> Path:
    """Return the path of `weights`, downloading them if they are missing or corrupt.

    Raises:
        SortlineError: The download failed. The next call resumes it.
    """
    path = get_weights_directory() / weights.local_name
    if _matches_digest(path, weights):
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not _matches_digest(path, weights):  # another process may have downloaded them
                _download_weights(weights, path)
    except Exception as error:  # huggingface_hub raises its transport's exceptions too
        raise SortlineError(
            ErrorCode.WEIGHTS_UNAVAILABLE,
            f"The weights of {weights.repo} are {'corrupt' if path.exists() else 'not'} in "
            f"{path.parent}, and could not be downloaded: {error}\n"
            "To get them, do one of these:\n"
            "- run `sortline models pull` when the network is available;\n"
            "- set HF_ENDPOINT to a mirror of the Hugging Face hub;\n"
            "- run `sortline models pull --weights DIRECTORY` on a connected machine, copy that "
            "directory here, and set SORTLINE_WEIGHTS to it.",
            503,
        ) from error
    return path


def _matches_digest(path: Path, weights: HubWeights) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == weights.sha256


def _download_weights(weights: HubWeights, path: Path) -> None:
    """Download to a `.partial` file, continuing one that exists, and then rename it to `path`."""
    partial_path, size = path.with_suffix(".partial"), weights.end - weights.start
    console = Console(stderr=True)
    console.print(f"Downloading {size / 1e6:.0f} MB of {weights.repo}, once.", highlight=False)
    with (
        Progress(*Progress.get_default_columns(), DownloadColumn(), console=console) as progress,
        partial_path.open("ab") as file,
    ):
        resumed_bytes = file.tell()
        task_id = progress.add_task("Weights", total=size, completed=resumed_bytes)
        for chunk in _stream_with_retries(weights, weights.start + resumed_bytes):
            progress.advance(task_id, file.write(chunk))
    if _matches_digest(partial_path, weights):
        partial_path.replace(path)
        return
    partial_path.unlink()
    if not resumed_bytes:
        raise OSError("the download does not match its SHA-256")
    _download_weights(weights, path)  # the earlier part may have been the corrupt one


def _stream_with_retries(weights: HubWeights, offset: int) -> Iterator[bytes]:
    """Yield the bytes from `offset` to `weights.end`, resuming after each network error."""
    failure_count = 0
    while offset < weights.end:
        try:
            for chunk in _stream_range(weights, offset):
                offset, failure_count = offset + len(chunk), 0
                yield chunk
            return
        except httpx2.TransportError as error:
            if (failure_count := failure_count + 1) == MAX_ATTEMPTS:
                raise
            log.warning("The download failed at byte %d (%s). Retrying.", offset, error)
            time.sleep(RETRY_DELAY_SECONDS)


def _stream_range(weights: HubWeights, offset: int) -> Iterator[bytes]:
    """Request the bytes from `offset` to `weights.end`, with backoff after 408, 429 and 5xx."""
    from huggingface_hub import constants, hf_hub_url, utils  # slow to import, and rarely needed

    headers = {"Range": f"bytes={offset}-{weights.end - 1}", "Accept-Encoding": "identity"}
    with utils.http_stream_backoff(
        "GET",
        hf_hub_url(weights.repo, weights.file, revision=weights.revision),
        headers=utils.build_hf_headers(headers=headers),
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
        retry_on_exceptions=(),
    ) as response:
        utils.hf_raise_for_status(response)
        # A mirror that ignores Range responds 200 with the whole file.
        position = offset if response.status_code == 206 else 0
        for chunk in response.iter_bytes():
            if selected_bytes := chunk[max(offset - position, 0) : weights.end - position]:
                yield selected_bytes
            if (position := position + len(chunk)) >= weights.end:
                return
