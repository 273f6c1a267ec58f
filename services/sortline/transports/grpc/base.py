"""What all servicers share: authorization of streams, and the mapping of errors to statuses."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

import grpc

from sortline.core.access import Principal, Scope
from sortline.core.errors import SortlineError
from sortline.dataplane.service import DataPlane
from sortline.protocol.stubs import Message
from sortline.schemas.errors import ERROR_HEADERS, ErrorBody

Context = grpc.aio.ServicerContext[Message, Message]

MAX_DETAILS_LENGTH = 600  # percent-encoded, it must fit in the client's 8 KiB of trailers
STATUS_CODES = {
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.NOT_FOUND,
    409: grpc.StatusCode.FAILED_PRECONDITION,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
    503: grpc.StatusCode.UNAVAILABLE,
    504: grpc.StatusCode.DEADLINE_EXCEEDED,
}


class Servicer(ABC):
    """gRPC services on top of a data plane. Shutdown waits until `in_flight_count` is 0."""

    def __init__(self, data_plane: DataPlane) -> None:
        self.in_flight_count = 0
        self._data_plane = data_plane

    @abstractmethod
    def create_handlers(self) -> list[grpc.GenericRpcHandler]:
        """Return a handler for each service."""

    def notify_status_change(self) -> None:  # noqa: B027
        """Called when the process starts to drain."""

    async def _authorize_stream(self, context: Context, scopes: Sequence[Scope]) -> Principal:
        """Return a principal with one of `scopes`, or abort the call before a message is read."""
        try:
            principal = self._data_plane.authenticator.authenticate_client(get_headers(context))
            principal.require_scope(*scopes)
        except SortlineError as error:
            await abort_call(context, error)
            raise
        return principal


def get_headers(context: Context) -> dict[str, str]:
    """Return the call's text metadata."""
    metadata = context.invocation_metadata() or ()
    return {name: value for name, value in metadata if isinstance(value, str)}


async def abort_call(context: Context, error: SortlineError, request_id: str = "") -> None:
    """End the call with the status for `error`, and its code in the trailers."""
    body = ErrorBody.from_error(error, request_id)
    trailers = {"x-request-id": request_id, "x-error-code": body.code}
    trailers |= ERROR_HEADERS.get(error.status, {})
    status = STATUS_CODES.get(error.status, grpc.StatusCode.INVALID_ARGUMENT)
    with suppress(grpc.aio.InternalError):  # the client has disconnected
        await context.abort(status, body.error[:MAX_DETAILS_LENGTH], tuple(trailers.items()))
