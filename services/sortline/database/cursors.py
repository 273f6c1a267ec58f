"""The cursors of lists that are ordered by a time and an ID."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from sortline.core.errors import ErrorCode, SortlineError

ID_PATTERN = "[0-9a-f]{32}"
TIME_FORMAT = "%Y%m%dT%H%M%S.%fZ"


class PagePosition(NamedTuple):
    """The sort key of the last record of a page."""

    time: datetime
    id: str


def format_cursor(position: PagePosition) -> str:
    """Return the cursor of the page that follows `position`."""
    return f"{position.time:{TIME_FORMAT}}-{position.id}"


def split_page[Record](
    records: list[Record], limit: int, get_position: Callable[[Record], tuple[datetime, str]]
) -> tuple[list[Record], str | None]:
    """Return the first `limit` of `records`, and the next page's cursor if there are more."""
    page = records[:limit]
    is_last_page = len(records) <= limit
    return page, None if is_last_page else format_cursor(PagePosition(*get_position(page[-1])))


def parse_cursor(cursor: str) -> PagePosition:
    """Return the position in `cursor`, or raise 422."""
    time_text, _, record_id = cursor.partition("-")
    with suppress(ValueError):
        time = datetime.strptime(time_text, TIME_FORMAT).replace(tzinfo=UTC)
        if re.fullmatch(ID_PATTERN, record_id):
            return PagePosition(time, record_id)
    raise SortlineError(ErrorCode.INVALID_PARAMETER, "cursor is not the next_cursor of a page.")
