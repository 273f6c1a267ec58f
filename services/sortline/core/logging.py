"""Log output: plain text, or JSON lines with the ID of the current request."""

import json
import logging
from datetime import UTC, datetime

from sortline.core.request_context import get_request_context

# One record for each request. Only `enable_json_logging` enables it.
access_log = logging.getLogger("sortline.requests")
access_log.setLevel(logging.WARNING)


class JsonFormatter(logging.Formatter):
    """Formats a record, and its `fields` attribute if it has one, as one JSON object."""

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat("T", "milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": get_request_context().id or None,
            "exception": record.exc_info and self.formatException(record.exc_info),
            **getattr(record, "fields", {}),
        }
        return json.dumps({name: value for name, value in fields.items() if value is not None})


def configure_logging() -> None:
    """Print Sortline's informational messages, and every library's warnings, to standard error."""
    logging.basicConfig(format="%(message)s")
    for package in "sortline", "sortline_training":
        logging.getLogger(package).setLevel(logging.INFO)


def enable_json_logging() -> None:
    """Switch the root logger's handlers to JSON, and enable the access log."""
    for handler in logging.root.handlers:
        handler.setFormatter(JsonFormatter())
    access_log.setLevel(logging.INFO)
