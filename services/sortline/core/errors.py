"""The exception that every route and command reports to users, and its codes."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from typing import Any

# The status that is logged, as in nginx, when a client disconnects before the response.
CLIENT_CLOSED_REQUEST = 499


class ErrorCode(StrEnum):
    """The stable `code` of an error response. Each value is its name in lower case."""

    ALREADY_TRAINING = auto()
    BAD_DATA = auto()
    BODY_TOO_LARGE = auto()
    BOX_OUTSIDE_IMAGE = auto()
    CANNOT_LISTEN = auto()
    CORRECTION_UNREADABLE = auto()
    CORRUPT_MODEL = auto()
    CUDA_UNAVAILABLE = auto()
    DATABASE_UNAVAILABLE = auto()
    DATA_NEEDED = auto()
    DEADLINE_EXCEEDED = auto()
    EVIDENCE_UNAVAILABLE = auto()
    FEEDBACK_FULL = auto()
    FEEDBACK_OFF = auto()
    FEEDBACK_UNAVAILABLE = auto()
    FILE_EXISTS = auto()
    FORBIDDEN_HOST = auto()
    FORBIDDEN_ORIGIN = auto()
    FORBIDDEN_SITE = auto()
    IDEMPOTENCY_CONFLICT = auto()
    IMAGE_DAMAGED = auto()
    IMAGE_EMPTY = auto()
    IMAGE_EXPIRED = auto()
    IMAGE_MISSING = auto()
    IMAGE_TOO_LARGE = auto()
    IMAGE_TRUNCATED = auto()
    INSPECTIONS_OFF = auto()
    INTERNAL_ERROR = auto()
    INVALID_BASE64 = auto()
    INVALID_ENCODING = auto()
    INVALID_FILE = auto()
    INVALID_FORM = auto()
    INVALID_HTTP = auto()
    INVALID_JSON = auto()
    INVALID_PARAMETER = auto()
    INVALID_ROW = auto()
    INVALID_TABLE = auto()
    INVALID_TENSOR = auto()
    LITTER_UNKNOWN = auto()
    METHOD_NOT_ALLOWED = auto()
    MISSING_COLUMN = auto()
    MISSING_EXTRA = auto()
    MISSING_SCOPE = auto()
    MODEL_UNAVAILABLE = auto()
    MODELS_CHANGED = auto()
    NEWER_FORMAT = auto()
    NOT_FOUND = auto()
    NO_FRAME = auto()
    NO_KEYS = auto()
    NO_PHOTOS = auto()
    NO_RESULTS = auto()
    NO_TABLES = auto()
    NO_UNSEEN_DATA = auto()
    NOT_A_TABLE = auto()
    NOT_A_VIDEO = auto()
    NOT_AN_IMAGE = auto()
    NOT_BETTER = auto()
    NOT_CALIBRATED = auto()
    NOTHING_TO_ROLL_BACK = auto()
    OTHER_RUN_UNFINISHED = auto()
    OUT_OF_RANGE = auto()
    OUTPUT_IN_USE = auto()
    OVERLOADED = auto()
    RATE_LIMITED = auto()
    RESULTS_UNAVAILABLE = auto()
    SERVER_UNREACHABLE = auto()
    SHUTTING_DOWN = auto()
    SIMULATED_VERSION = auto()
    STORAGE_FULL = auto()
    STORAGE_MISMATCH = auto()
    STORE_UNAVAILABLE = auto()
    STREAM_UNAVAILABLE = auto()
    TABLE_EMPTY = auto()
    TABLE_TOO_LARGE = auto()
    TOO_LITTLE_DATA = auto()
    TOO_MANY_IMAGES = auto()
    TOO_MUCH_DATA = auto()
    TRAINING_DIVERGED = auto()
    UNAUTHORIZED = auto()
    UNEXPECTED_ANSWER = auto()
    UNKNOWN_BIN = auto()
    UNKNOWN_CAMERA = auto()
    UNKNOWN_CITY = auto()
    UNKNOWN_CLASS = auto()
    UNKNOWN_CORRECTION = auto()
    UNKNOWN_DELIVERY = auto()
    UNKNOWN_EVENT = auto()
    UNKNOWN_INSPECTION = auto()
    UNKNOWN_ITEM = auto()
    UNKNOWN_MODEL = auto()
    UNKNOWN_RECEIVER = auto()
    UNKNOWN_VERSION = auto()
    UNREADABLE_FILE = auto()
    UNSUPPORTED_ENCODING = auto()
    UPLOAD_TOO_SLOW = auto()
    URL_NOT_FETCHED = auto()
    VERSION_EXISTS = auto()
    VIDEO_DAMAGED = auto()
    VIDEO_TRUNCATED = auto()
    WEIGHTS_UNAVAILABLE = auto()
    WORKER_FAILED = auto()
    WRONG_ENCODING = auto()
    WRONG_PHOTO_SIZE = auto()


class SortlineError(Exception):
    """An error that is reported to the user.

    Args:
        code: A stable identifier. It is a plain string only if a peer's response supplied it.
        message: The cause and the remedy. Passwords in URLs are redacted.
        status: The HTTP status.
    """

    def __init__(self, code: ErrorCode | str, message: str, status: int = 422) -> None:
        super().__init__(redact_passwords(message))
        self.code = code
        self.status = status

    def __reduce__(self) -> tuple[Any, ...]:
        # The default would pass `args`, which holds only the message, to `__init__`.
        return type(self).__new__, (type(self), *self.args), self.__dict__


def redact_passwords(text: str) -> str:
    """Return `text` with the password of each URL replaced by `***`."""
    return re.sub(r"(://[^/\s:]*):[^/\s]*@", r"\1:***@", text)


def format_validation_errors(errors: Sequence[Mapping[str, Any]]) -> str:
    """Return the first five of Pydantic's `errors` as one sentence that names each field."""

    def format_error(error: Mapping[str, Any]) -> str:
        field = ".".join(str(part) for part in error["loc"] if part != "query")[:100]
        is_unknown = error["type"] == "extra_forbidden"
        reason = "not a known name" if is_unknown else error["msg"].removeprefix("Value error, ")
        return f"{field}: {reason}" if field else reason

    return "; ".join(map(format_error, errors[:5])) + "."


def format_install_hint(extra: str) -> str:
    """Return the instruction to install `extra`, which also works in an environment without pip."""
    command = f'python3 -m pip --python {shlex.quote(sys.executable)} install ".[{extra}]"'
    return f"In Sortline's source directory, run: {command}"


def create_overloaded_error() -> SortlineError:
    """Return the 503 error for a request that admission control rejects."""
    return SortlineError(ErrorCode.OVERLOADED, "The server is at capacity. Try again shortly.", 503)


def create_timeout_error(timeout_seconds: float) -> SortlineError:
    """Return the 504 error for a request that ran for longer than `timeout_seconds`."""
    message = f"Request exceeded the {timeout_seconds:g} s timeout. Increase --timeout."
    return SortlineError(ErrorCode.DEADLINE_EXCEEDED, message, 504)


def create_shutdown_error() -> SortlineError:
    """Return the 503 error for a request that arrives or is pending during shutdown."""
    return SortlineError(ErrorCode.SHUTTING_DOWN, "The server is shutting down.", 503)
