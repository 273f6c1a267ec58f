"""The description of an API request, and the encoding of its arguments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import orjson
from pydantic import BaseModel

from sortline.core.errors import ErrorCode, SortlineError

Time = date | str  # a `date`, a `datetime`, or either in ISO 8601
File = bytes | str | PathLike[str]  # the content or the path


@dataclass(frozen=True)
class ApiRequest[Result]:
    """An HTTP request, and the function that parses the body of a successful response."""

    method: str
    path: str
    arguments: dict[str, Any]  # keyword arguments of `httpx2.Client.request`
    parse_body: Callable[[bytes], Result]
    is_idempotent: bool = True

    def build_next_page_request(self, cursor: str | None) -> Self | None:
        """Return this request with the parameter `cursor`, or None after the last page."""
        if cursor is None:
            return None
        query = self.arguments["params"] | {"cursor": cursor}
        return replace(self, arguments=self.arguments | {"params": query})


def create_parser[Result: BaseModel](response_type: type[Result]) -> Callable[[bytes], Result]:
    """Return a JSON parser that ignores, at any depth, the fields that a newer server adds."""
    return partial(response_type.model_validate_json, extra="ignore")


def encode_query(**parameters: Any) -> dict[str, str]:
    """Return the parameters that are not None: times in ISO 8601, other non-strings as JSON."""

    def encode_value(value: Any) -> str:
        if isinstance(value, date):
            return value.isoformat()
        return value if isinstance(value, str) else encode_json(value).decode()

    return {name: encode_value(value) for name, value in parameters.items() if value is not None}


def encode_json(value: Any) -> bytes:
    """Return `value`, which may contain NumPy values, as JSON."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def encode_json_body(**fields: Any) -> dict[str, Any]:
    """Return the `arguments` of a request whose body is the JSON object `fields`."""
    return {"content": encode_json(fields), "headers": {"Content-Type": "application/json"}}


def format_record_path(collection_path: str, record_id: str, unknown_code: ErrorCode) -> str:
    """Return the path of a record. Raises 404 for an ID that would resolve to another route."""
    if not record_id.strip("."):
        message = f"There is no {unknown_code.removeprefix('unknown_')} {record_id!r}."
        raise SortlineError(unknown_code, message, 404)
    return f"{collection_path}/{quote(record_id, safe='')}"


def read_file(file: File) -> bytes:
    """Return the content of a path, or bytes unchanged."""
    return file if isinstance(file, bytes) else Path(file).read_bytes()
