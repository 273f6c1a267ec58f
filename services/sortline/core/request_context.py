"""The current request's ID, deadline and principal, held in a context variable."""

import math
import time
from contextvars import ContextVar
from typing import Literal

from msgspec import Struct

from sortline.core.access import UNAUTHENTICATED, Principal


class RequestContext(Struct, eq=False):
    """The mutable state of one request."""

    id: str = ""
    deadline: float = math.inf  # on the monotonic clock
    principal: Principal = UNAUTHENTICATED
    cache: Literal["off", "hit", "miss"] = "off"

    @property
    def remaining_seconds(self) -> float:
        """The time until the deadline, which is negative after it."""
        return self.deadline - time.monotonic()


REQUEST_CONTEXT: ContextVar[RequestContext] = ContextVar("request_context")


def get_request_context() -> RequestContext:
    """Return the current request's context or, outside a request, one with no deadline."""
    return REQUEST_CONTEXT.get(None) or RequestContext()
