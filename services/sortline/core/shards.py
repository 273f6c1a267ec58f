"""The `--shard I/N` option."""

import re

from sortline.core.errors import ErrorCode, SortlineError


def parse_shard(text: str) -> tuple[int, int]:
    """Return the index and the count in `text`. Raises `SortlineError` unless it is a valid I/N."""
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not match or int(match[1]) >= int(match[2]):
        message = f"--shard must be I/N with I from 0 to N-1, such as 0/4; got {text!r}."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    return int(match[1]), int(match[2])
