"""Conversion of errors, including the framework's, to the common error response."""

from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from sortline.core.errors import ErrorCode, SortlineError, format_validation_errors
from sortline.core.request_context import get_request_context
from sortline.schemas.errors import ERROR_HEADERS, ErrorBody

JSON = "application/json"
ROUTING_ERROR_CODES = {404: ErrorCode.NOT_FOUND, 405: ErrorCode.METHOD_NOT_ALLOWED}


def create_error_response(
    error: SortlineError, request_id: str, headers: Mapping[str, str] | None = None
) -> Response:
    """Return the JSON response for `error`, by default with the headers of its status."""
    body = ErrorBody.from_error(error, request_id).model_dump_json()
    return Response(body, error.status, headers or ERROR_HEADERS.get(error.status), JSON)


def add_error_handlers(app: FastAPI) -> None:
    """Replace FastAPI's error responses. `RequestMiddleware` handles every other exception."""

    @app.exception_handler(HTTPException)
    async def handle_http_error(request: Request, exception: HTTPException) -> Response:
        if isinstance(exception.__cause__, SortlineError):  # raised while FastAPI read the body
            raise exception.__cause__
        message = f"{exception.detail}: {request.method} {request.scope['path']}. See /docs."
        code = ROUTING_ERROR_CODES.get(exception.status_code, ErrorCode.INVALID_PARAMETER)
        error = SortlineError(code, message, exception.status_code)
        return create_error_response(error, get_request_context().id, exception.headers)

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(_: Request, exception: RequestValidationError) -> Response:
        errors = exception.errors()
        message = f"{format_validation_errors(errors)} /docs lists this route's parameters."
        if errors[0]["type"] == "json_invalid":
            raise SortlineError(ErrorCode.INVALID_JSON, message, 400)
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
