"""The error response of every route and transport."""

from typing import Self

from pydantic import BaseModel, Field

from sortline.core.errors import SortlineError

MAX_MESSAGE_LENGTH = 2000
# Response headers (gRPC trailers) by HTTP status.
ERROR_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    429: {"retry-after": "1"},
    503: {"retry-after": "1"},
}


class ErrorBody(BaseModel):
    """The body of every 4xx and 5xx response."""

    error: str = Field(
        description="The cause, and how to correct it.",
        examples=["The image is truncated. Send the complete file."],
    )
    code: str = Field(description="A stable identifier.", examples=["image_truncated"])
    request_id: str

    @classmethod
    def from_error(cls, error: SortlineError, request_id: str) -> Self:
        """Return the body for `error`, whose message may quote long or invalid client text."""
        message = str(error)[:MAX_MESSAGE_LENGTH].encode(errors="replace").decode()
        return cls(error=message, code=str(error.code), request_id=request_id)
