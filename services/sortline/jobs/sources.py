"""Resolves a job's arguments to the files or the stream that it reads."""

import hashlib
import io
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from PIL import ExifTags, Image

from sortline.core import limits
from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.shards import parse_shard
from sortline.inputs.directories import list_files
from sortline.inputs.images import FORMATS
from sortline.inputs.images import SUFFIXES as IMAGE_SUFFIXES
from sortline.inputs.tables import list_tables

log = logging.getLogger(__name__)

SourceKind = Literal["image", "video", "stream", "table"]

DRAWING_MARKER = ".sorted"  # the end of the stem of each file that --draw writes
VIDEO_SUFFIXES = {
    ".mp4", ".m4v", ".mov", ".qt", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".f4v", ".3gp",
    ".3g2", ".ts", ".mts", ".m2t", ".m2ts", ".mpg", ".mpeg", ".m2v", ".vob", ".mxf", ".ogv", ".dav",
    ".h264", ".264", ".x264", ".avc", ".h265", ".265", ".x265", ".hevc", ".mjpeg", ".mjpg", ".ivf",
    ".y4m",
}  # fmt: skip
# Labels, metadata and Sortline's own output, which are skipped without a warning.
SIDECAR_SUFFIXES = {
    ".txt", ".json", ".jsonl", ".xml", ".csv", ".xlsx", ".yaml", ".yml", ".md", ".html", ".db",
    ".ini", ".aae", ".xmp", ".rows", ".unfinished", ".lock",
}  # fmt: skip
SUPPORTED_MEDIA = "image or video files, directories of them, or one rtsp:// or rtsps:// stream"
SUPPORTED_TABLES = "CSV or xlsx files, or directories of them"


class InvalidSourceError(SortlineError):
    """An argument that names no existing file, directory or supported stream."""


@dataclass(frozen=True, slots=True)
class Source:
    """One input of a job."""

    location: str  # a path, or a stream's URL
    kind: SourceKind
    relative_path: str = ""  # below the directory argument

    @property
    def path(self) -> Path:
        return Path(self.location)

    @property
    def name(self) -> str:
        """The location for results and messages: valid Unicode, without credentials."""
        name = _escape_surrogates(self.location)
        return _redact_url(name) if self.kind == "stream" else name

    @property
    def key(self) -> str:
        """The normalized absolute path, which is equal for `a.jpg` and `./a.jpg`."""
        return _escape_surrogates(os.path.abspath(self.location))  # noqa: PTH100 (keeps symlinks)

    @property
    def site(self) -> str | None:
        """The name of the first subdirectory below the directory argument."""
        directory, separator, _ = self.relative_path.partition("/")
        return _escape_surrogates(directory) if separator else None


def find_media(arguments: Sequence[str]) -> list[Source]:
    """Return the images and videos in `arguments`, without duplicates, or a single stream.

    Raises:
        InvalidSourceError: An argument does not exist, is an unsupported URL, or is a stream
            among other arguments.
        SortlineError: The directories contain no images or videos.
    """
    if any(re.match(r"(?i)rtsps?://", argument) for argument in arguments):
        if len(arguments) > 1:
            message = "A stream must be the only input, because it does not end."
            raise InvalidSourceError(ErrorCode.INVALID_PARAMETER, message)
        return [Source(arguments[0], "stream")]
    files = _expand_arguments(arguments, _list_media, SUPPORTED_MEDIA)
    if sources := _deduplicate(Source(str(path), _get_kind(path), name) for path, name in files):
        return sources
    raise SortlineError(ErrorCode.NO_PHOTOS, f"There are no images in {', '.join(arguments)}.")


def find_tables(arguments: Sequence[str]) -> list[Source]:
    """Return the tables in `arguments`, without duplicates. Raises as `find_media` does."""
    files = _expand_arguments(arguments, list_tables, SUPPORTED_TABLES)
    if sources := _deduplicate(Source(str(path), "table", name) for path, name in files):
        return sources
    raise SortlineError(ErrorCode.NO_TABLES, f"There are no tables in {', '.join(arguments)}.")


def select_shard(sources: Sequence[Source], shard: str | None) -> list[Source]:
    """Return the sources in `shard`, which has the form I/N; all of them if it is None.

    Assignment hashes the relative path, so it does not depend on other files or the mount point.
    """
    if shard is None:
        return list(sources)
    shard_index, shard_count = parse_shard(shard)

    def hash_source(source: Source) -> int:
        return int.from_bytes(hashlib.sha256(os.fsencode(source.relative_path)).digest()[:8])

    return [source for source in sources if hash_source(source) % shard_count == shard_index]


def read_file(path: Path) -> bytes:
    """Return the content of `path`. Raise `SortlineError` if it is unreadable or too large."""
    try:
        if path.stat().st_size > limits.MAX_BODY_BYTES:
            message = f"The file exceeds the {limits.MAX_BODY_BYTES // 2**20} MB limit."
            raise SortlineError(ErrorCode.BODY_TOO_LARGE, message, 413)
        return path.read_bytes()
    except OSError as error:
        message = f"The file cannot be read: {error.strerror}."
        raise SortlineError(ErrorCode.UNREADABLE_FILE, message) from None


def get_file_fingerprint(source: Source) -> str | None:
    """Return a value that changes with the file or its reported name; None if it is unreadable.

    The status change time detects a replacement that preserves the size and modification time.
    """
    with suppress(OSError):
        status = source.path.stat()
        versions = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return repr((source.name, source.site, *versions))
    return None


def get_image_time(image: bytes, path: Path) -> dict[str, str]:
    """Return the field `taken_at` from the EXIF data of `image`, or else `get_file_time(path)`."""
    with suppress(Exception):  # malformed EXIF data raises many exception types
        exif = Image.Exif()
        exif.load(Image.open(io.BytesIO(image), formats=FORMATS).info["exif"])
        tags = exif.get_ifd(ExifTags.IFD.Exif)
        timestamp = tags[ExifTags.Base.DateTimeOriginal].strip("\0 ").replace(":", "-", 2)
        if offset := re.match(r"[+-]\d\d:\d\d", tags.get(ExifTags.Base.OffsetTimeOriginal, "")):
            timestamp += offset[0]
        return {"taken_at": datetime.fromisoformat(timestamp).isoformat()}
    return get_file_time(path)


def get_file_time(path: Path) -> dict[str, str]:
    """Return the field `modified_at` for `path`, or no field if the time is unavailable."""
    with suppress(OSError, ValueError):
        return {"modified_at": format_local_time(datetime.fromtimestamp(path.stat().st_mtime, UTC))}
    return {}


def format_local_time(timestamp: datetime) -> str:
    """Format `timestamp` as ISO 8601 in the system's time zone."""
    return timestamp.astimezone().isoformat(timespec="seconds")


def _expand_arguments(
    arguments: Sequence[str], list_directory: Callable[[Path], list[Path]], supported_inputs: str
) -> Iterator[tuple[Path, str]]:
    """Yield each file's path, and its path relative to the directory argument."""
    for argument in arguments:
        path, name = Path(argument), _escape_surrogates(argument)
        if url := re.match(r"[A-Za-z][\w+.-]+://", argument):
            message = (
                f"{url[0]} URLs are not supported: {_redact_url(name)}. "
                f"Download the file first. Supported inputs are local {supported_inputs}."
            )
            raise InvalidSourceError(ErrorCode.URL_NOT_FETCHED, message)
        if not path.exists():
            message = f"{_redact_url(name)} does not exist."
            raise InvalidSourceError(ErrorCode.INVALID_PARAMETER, message)
        if path.is_dir():
            yield from ((file, file.relative_to(path).as_posix()) for file in list_directory(path))
        else:
            yield path, path.name


def _deduplicate(sources: Iterator[Source]) -> list[Source]:
    sources_by_key: dict[str, Source] = {}
    for source in sources:
        sources_by_key.setdefault(source.key, source)
    return list(sources_by_key.values())


def _list_media(directory: Path) -> list[Path]:
    """List the images in `directory` or, if there are none, its videos. Drawings are excluded.

    Videos are not mixed in, because an iPhone stores a Live Photo as an image and a short video.
    """
    files = [path for path in list_files(directory) if not path.stem.endswith(DRAWING_MARKER)]
    images = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    videos = [path for path in files if _get_kind(path) == "video"]
    if images and videos:
        message = "Skipped %d video(s) in %s, such as %s. Pass a video's path to read it."
        log.warning(message, len(videos), directory, videos[0].name)
    suffixes = (path.suffix.lower() for path in files)
    known_suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES | SIDECAR_SUFFIXES
    if unknown_suffixes := [suffix for suffix in suffixes if suffix not in known_suffixes]:
        message = "Skipped %d file(s) in %s by suffix (%s). Pass a file's path to read it."
        listed_suffixes = ", ".join(sorted({suffix or "none" for suffix in unknown_suffixes})[:10])
        log.warning(message, len(unknown_suffixes), directory, listed_suffixes)
    return images or videos


def _get_kind(path: Path) -> SourceKind:
    return "video" if path.suffix.lower() in VIDEO_SUFFIXES else "image"


def _redact_url(url: str) -> str:
    url = re.sub(r"://.*@", "://", url)
    return re.sub(r"(?i)(pass\w*|pwd|token|key|auth\w*|signature)=[^&/]*", r"\1=***", url)


def _escape_surrogates(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
