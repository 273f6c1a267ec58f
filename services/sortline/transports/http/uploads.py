"""Request bodies that hold an image or a table: raw, in a form, or as JSON."""

import asyncio
from collections.abc import Callable, Collection, Set
from dataclasses import dataclass
from typing import Any

from fastapi import Request
from pydantic import BaseModel, ValidationError
from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect

from sortline.core import limits
from sortline.core.errors import ErrorCode, SortlineError, format_validation_errors
from sortline.dataplane.base64_images import UPLOAD_HINT, decode_base64_image
from sortline.dataplane.parameters import parse_parameters
from sortline.inference.tasks.feature_parser import get_heading_keys
from sortline.inputs.cells import normalize_key
from sortline.inputs.tables import (
    Table,
    TableFile,
    build_table_from_fields,
    is_json,
    is_json_object,
    parse_json_object,
)
from sortline.schemas.manifest import RegressSpec
from sortline.transports.http import forms
from sortline.transports.http.forms import Fields

# Parsing a body up to this size takes less time than dispatching it to a thread.
MAX_INLINE_PARSE_BYTES = 16 * 2**10


@dataclass(frozen=True, slots=True)
class Upload:
    """A body that is parsed as far as is possible without knowing its model.

    Attributes:
        fields: Those of a form or a JSON object, or None for any other body.
    """

    body: bytes
    content_type: str
    fields: Collection[tuple[str, Any]] | None = None

    def select_fields(self, names: Set[str]) -> Fields:
        """Return the fields whose name is in `names`."""
        return [field for field in self.fields or () if field[0] in names]

    async def extract_image(self) -> tuple[bytes, Fields]:
        """Return the image and the other fields. Raise 4xx unless there is exactly one image."""
        if self.fields is None and not is_json(self.body):
            return self.body, []
        images = [value for _, value in self.select_fields({"image"})]
        if not images:
            raise SortlineError(
                ErrorCode.IMAGE_MISSING, f"No field is named `image`. {UPLOAD_HINT}"
            )
        if len(images) > 1:
            message = f"{len(images)} fields are named `image`; expected one. {UPLOAD_HINT}"
            raise SortlineError(ErrorCode.TOO_MANY_IMAGES, message)
        image = images[0]
        if not isinstance(image, bytes):
            image = await run_parser(len(self.body), decode_base64_image, image)
        return image, [field for field in self.fields or () if field[0] != "image"]

    def extract_table(self, spec: RegressSpec, charset: str | None) -> Table | TableFile:
        """Return the table file in the body or the form, or else the fields as one row."""
        content = self.body
        if self.fields is not None:
            files = [field for field in self.fields if isinstance(field[1], bytes)]
            # A file in a field that is named after a column is that column's image.
            if len(files) != 1 or any(
                normalize_key(files[0][0]) in get_heading_keys(column) for column in spec.fields
            ):
                return build_table_from_fields(self.fields)
            content = files[0][1]
        declared_charset = parse_options_header(self.content_type)[1].get(b"charset", b"")
        return TableFile(content, charset or declared_charset.decode("latin-1") or None)


async def read_body(request: Request) -> bytes:
    """Return the body, which the middleware delivers in one message. `request.body()` copies it."""
    message = await request.receive()
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    body: bytes = message["body"]
    return body


async def read_upload(request: Request) -> Upload:
    """Read the body, and parse it if it is a JSON object or a form."""
    body, content_type = await read_body(request), request.headers.get("content-type", "")
    fields: Collection[tuple[str, Any]] | None = None
    if is_json_object(body):
        fields = (await run_parser(len(body), parse_json_object, body)).items()
    elif forms.is_multipart(body, content_type):
        fields = await run_parser(len(body), forms.parse_multipart, body, content_type)
    elif forms.is_urlencoded(body, content_type):
        fields = await run_parser(len(body), forms.parse_urlencoded, body)
    return Upload(body, content_type, fields)


async def read_image_request[Parameters: BaseModel](
    request: Request, parameters_class: type[Parameters]
) -> tuple[bytes, Parameters]:
    """Return the uploaded image, and the parameters from the query and the body's other fields."""
    image, fields = await (await read_upload(request)).extract_image()
    return image, parse_request_parameters(request, parameters_class, fields)


async def read_json_request[Body: BaseModel](request: Request, body_class: type[Body]) -> Body:
    """Validate a small JSON body of any content type. FastAPI's own parsing has no size limit."""
    body = await read_body(request)
    if len(body) > limits.MAX_JSON_REQUEST_BYTES:
        message = f"This route's body must not exceed {limits.MAX_JSON_REQUEST_BYTES} bytes."
        raise SortlineError(ErrorCode.BODY_TOO_LARGE, message, 413)
    try:
        return body_class.model_validate_json(body)
    except ValidationError as error:
        message = format_validation_errors(errors := error.errors())
        if errors[0]["type"] == "json_invalid":
            raise SortlineError(ErrorCode.INVALID_JSON, message, 400) from None
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message) from None


def parse_request_parameters[Parameters: BaseModel](
    request: Request, parameters_class: type[Parameters], fields: Fields
) -> Parameters:
    """Validate the query together with `fields` of the body, which `Query()` cannot do."""
    return parse_parameters(parameters_class, [*request.query_params.multi_items(), *fields])


async def run_parser[Result](
    body_size: int, parser: Callable[..., Result], *arguments: Any
) -> Result:
    """Return `parser(*arguments)`, computed on a thread unless the body is small."""
    if body_size <= MAX_INLINE_PARSE_BYTES:
        return parser(*arguments)
    return await asyncio.to_thread(parser, *arguments)
