"""Parsing of multipart and URL-encoded forms, in memory."""

import re
from typing import Any
from urllib.parse import unquote_to_bytes

from python_multipart import FormParser
from python_multipart.multipart import Field, File, parse_options_header

from sortline.core import limits
from sortline.core.errors import ErrorCode, SortlineError

Fields = list[tuple[str, Any]]

MAX_FIELDS = 32
# A name and "=", then either an `image` field or a single line. curl gives every body the
# URL-encoded content type by default, including images and CSV files.
URLENCODED_START = re.compile(rb"[\w.%+*~-]{1,200}=")
IMAGE_FIELD = re.compile(rb"(?:[^\r\n]*&)?image=")
# Never ends inside a percent escape.
URLENCODED_CHUNK = re.compile(rb".{1,65536}[^%]{0,2}", re.DOTALL)


def is_multipart(body: bytes, content_type: str) -> bool:
    """Return whether `body` is declared as a multipart form and starts like one."""
    return content_type.lower().startswith("multipart/") and body[:64].lstrip().startswith(b"--")


def is_urlencoded(body: bytes, content_type: str) -> bool:
    """Return whether `body` is declared as a URL-encoded form and has the syntax of one."""
    return bool(
        content_type.lower().startswith("application/x-www-form-urlencoded")
        and URLENCODED_START.match(body)
        and (IMAGE_FIELD.match(body[:65536]) or body.find(b"\n", 0, -1) < 0)
    )


def parse_urlencoded(body: bytes) -> Fields:
    """Return the fields as text. Raise 400 for too many fields, or for text that is not UTF-8."""
    if body.count(b"&") > MAX_FIELDS:
        raise _create_form_error(f"it has more than {MAX_FIELDS} fields")
    fields: Fields = []
    for pair in filter(None, body.rstrip(b"\r\n").split(b"&")):
        name, _, value = pair.partition(b"=")
        # In base64 that a client has not percent-encoded, "+" is a digit and not a space.
        value = value if name == b"image" else value.replace(b"+", b" ")
        fields.append(
            (_decode_percent_escapes(name.replace(b"+", b" ")), _decode_percent_escapes(value))
        )
    return fields


def parse_multipart(body: bytes, content_type: str) -> Fields:
    """Return each file as bytes and each other field as text. Raise 400 for a malformed form."""
    fields: Fields = []
    is_complete = False

    def add_field(name: bytes | None, value: bytes | str) -> None:
        fields.append(((name or b"").decode(errors="replace"), value))
        if len(fields) > MAX_FIELDS:
            raise ValueError(f"it has more than {MAX_FIELDS} fields")

    def on_field(field: Field) -> None:
        value = field.value or b""
        try:
            add_field(field.field_name, value.decode())
        except UnicodeDecodeError:  # a file that was sent without a file name
            add_field(field.field_name, value)

    def on_file(file: File) -> None:
        file.file_object.seek(0)
        add_field(file.field_name, file.file_object.read())

    def on_end() -> None:
        nonlocal is_complete
        is_complete = True

    boundary = parse_options_header(content_type)[1].get(b"boundary")
    config = {"MAX_MEMORY_FILE_SIZE": limits.MAX_BODY_BYTES}
    try:
        parser = FormParser(
            "multipart/form-data", on_field, on_file, on_end, boundary, config=config
        )
        parser.write(body)
    except ValueError as error:
        raise _create_form_error(str(error)) from None
    if not is_complete:  # the last field would be missing
        raise _create_form_error("it has no closing boundary")
    return fields


def _decode_percent_escapes(text: bytes) -> str:
    """Decodes in chunks, because `unquote_to_bytes` allocates an object for each escape."""
    chunks = (unquote_to_bytes(match[0]) for match in URLENCODED_CHUNK.finditer(text))
    try:
        return b"".join(chunks).decode()
    except UnicodeDecodeError:
        raise _create_form_error("a field is not UTF-8 text") from None


def _create_form_error(reason: str) -> SortlineError:
    return SortlineError(ErrorCode.INVALID_FORM, f"The form cannot be parsed: {reason}.", 400)
