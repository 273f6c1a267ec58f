"""Builds the request for each route that runs or describes a model."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from os import PathLike
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

from sortline.client.requests import (
    ApiRequest,
    File,
    create_parser,
    encode_json,
    encode_query,
    read_file,
)
from sortline.core.box_types import Box
from sortline.schemas.inference import Classification, Detail, Detections, ModelStatus, Predictions
from sortline.schemas.responses import CityList, FeedbackResponse, SortResponse
from sortline.schemas.sorting import ListedItem

FeatureRow = Mapping[str, Any]


class _ListResponse(BaseModel):
    models: list[ModelStatus] = []
    items: list[ListedItem] = []


def sort_image(
    photo: File,
    *,
    city: str | None = None,
    bin: str | None = None,
    min_purity: float | None = None,
    max_items: int | None = None,
    region: Box | None = None,
    detail: Detail | None = None,
    site: str | None = None,
    taken_at: datetime | str | None = None,
    log: bool = True,
    request_id: str | None = None,
) -> ApiRequest[SortResponse]:
    """Detect and classify the items in `photo`. With `bin`, also audit the load against that bin.

    `log=False` excludes the result from the server's results log, which counts identical requests
    with the same `request_id` once.
    """
    query = encode_query(city=city, bin=bin, min_purity=min_purity, max_items=max_items)
    query |= encode_query(region=region, detail=detail, site=site, taken_at=taken_at)
    query |= encode_query(log=None if log else False)
    headers = {"X-Request-ID": request_id} if request_id else {}
    arguments = {"params": query, "content": read_file(photo), "headers": headers}
    return ApiRequest("POST", "/v1/sort", arguments, create_parser(SortResponse))


def detect_objects(
    model: str,
    photo: File,
    *,
    version: str | None = None,
    region: Box | None = None,
    min_score: float | None = None,
    detail: Detail | None = None,
) -> ApiRequest[Detections]:
    """Run the detector `model` on `photo`."""
    parameters = {"version": version, "region": region, "min_score": min_score, "detail": detail}
    return build_predict_request(model, parameters, Detections, content=read_file(photo))


def classify_image(
    model: str,
    photo: File,
    *,
    version: str | None = None,
    region: Box | None = None,
    boxes: Sequence[Box] | None = None,
    tiles: int | None = None,
) -> ApiRequest[Classification]:
    """Run the classifier `model` on `photo`, on each of its `boxes`, or on a grid of `tiles`."""
    parameters = {"version": version, "region": region, "boxes": boxes, "tiles": tiles}
    return build_predict_request(model, parameters, Classification, content=read_file(photo))


def predict_rows(
    model: str,
    rows: FeatureRow | Sequence[FeatureRow] | File,
    *,
    version: str | None = None,
    region: Box | None = None,
    charset: str | None = None,
) -> ApiRequest[Predictions]:
    """Run the regressor `model` on a CSV or xlsx file, on a list of rows, or on a single row.

    In a single row, a field that accepts an image takes the image's bytes or `Path`.
    """
    body: dict[str, Any]
    if isinstance(rows, bytes | str | PathLike):
        body = {"content": read_file(rows)}
    elif isinstance(rows, Mapping) and any(map(_is_file, rows.values())):
        body = {"files": {name: _encode_form_field(value) for name, value in rows.items()}}
    else:
        body = {"content": encode_json(rows)}
    parameters = {"version": version, "region": region, "charset": charset}
    return build_predict_request(model, parameters, Predictions, **body)


def submit_feedback(
    photo: File, item: str, *, box: Box | None = None
) -> ApiRequest[FeedbackResponse]:
    """Store `item` as the correct label of `photo`, or of `box` within it."""
    arguments = {"params": encode_query(item=item, box=box), "content": read_file(photo)}
    parse_body = create_parser(FeedbackResponse)
    return ApiRequest("POST", "/v1/feedback", arguments, parse_body, is_idempotent=False)


def list_models() -> ApiRequest[list[ModelStatus]]:
    """Return each model's versions, labels and measured scores."""
    parse_body = create_parser(_ListResponse)
    return ApiRequest("GET", "/v1/models", {}, lambda body: parse_body(body).models)


def get_model(name: str) -> ApiRequest[ModelStatus]:
    """Return the versions, labels and measured scores of the model `name`."""
    return ApiRequest("GET", _get_model_path(name), {}, create_parser(ModelStatus))


def list_cities() -> ApiRequest[CityList]:
    """Return each city's bins and exceptions."""
    return ApiRequest("GET", "/v1/cities", {}, create_parser(CityList))


def find_items(name: str = "", *, city: str | None = None) -> ApiRequest[list[ListedItem]]:
    """Return the items that match the Chinese or English `name`, best match first."""
    arguments = {"params": encode_query(q=name, city=city)}
    parse_body = create_parser(_ListResponse)
    return ApiRequest("GET", "/v1/items", arguments, lambda body: parse_body(body).items)


def build_predict_request[Result: BaseModel](
    model: str, parameters: Mapping[str, Any], response_type: type[Result], **body: Any
) -> ApiRequest[Result]:
    """Build a request to the predict route. `body` is httpx2's `content` or `files` argument."""
    arguments = {"params": encode_query(**parameters), **body}
    path = f"{_get_model_path(model)}/predict"
    return ApiRequest("POST", path, arguments, create_parser(response_type))


def _get_model_path(name: str) -> str:
    return f"/v1/models/{quote(name, safe='')}"


def _encode_form_field(value: Any) -> tuple[str | None, bytes]:
    """Return the file name, which only an image has, and the content of a multipart field."""
    if _is_file(value):
        return "photo", read_file(value)
    return None, b"" if value is None else str(value).encode()


def _is_file(value: Any) -> bool:
    return isinstance(value, bytes | PathLike)
