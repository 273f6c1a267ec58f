"""The Open Inference Protocol over HTTP, with its binary tensor extension."""

from itertools import chain
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ValidationError

from sortline.core.access import Scope
from sortline.core.errors import ErrorCode, SortlineError, format_validation_errors
from sortline.dataplane.service import SERVER_METADATA, DataPlane, TensorResponse
from sortline.inputs.tables import parse_json
from sortline.protocol import tensors
from sortline.protocol.tensors import Tensor
from sortline.transports.http import openapi
from sortline.transports.http.errors import JSON
from sortline.transports.http.routing import (
    NO_QUERY,
    allow_any_key,
    require_scope,
    set_metric_label,
    shed_load,
)
from sortline.transports.http.uploads import read_body, run_parser

JSON_LENGTH_HEADER = "inference-header-content-length"


class InputParameters(BaseModel):
    """The size of an input's data after the JSON header, if it is sent as binary."""

    binary_data_size: int | None = None


class InputTensor(BaseModel):
    """An input of an inference request."""

    name: str
    datatype: str
    shape: list[int]
    data: list[Any] = []
    parameters: InputParameters | None = None


class RequestedOutput(BaseModel):
    """An output that the response must contain."""

    name: str
    parameters: dict[str, Any] | None = None


class InferRequest(BaseModel):
    """The JSON part of an inference request."""

    id: str | None = None
    parameters: dict[str, Any] | None = None
    inputs: list[InputTensor]
    outputs: list[RequestedOutput] | None = None


def create_open_inference_router(data_plane: DataPlane) -> APIRouter:
    """Return the routes under /v2, except its health probes."""
    router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], dependencies=[NO_QUERY])
    infer_operation = openapi.describe_operation(openapi.INFER_BODY)

    @router.get("")
    @allow_any_key
    async def get_server_metadata() -> dict[str, Any]:
        """Return the server's name, version and protocol extensions."""
        return SERVER_METADATA

    @router.get("/models/{name}/versions/{version}")
    @allow_any_key
    async def get_version_metadata(name: str, version: str) -> dict[str, Any]:
        """Return the names, datatypes and shapes of a version's tensors."""
        return await data_plane.get_model_metadata(name, version)

    @router.get("/models/{name}/versions/{version}/ready")
    @allow_any_key
    async def get_version_readiness(name: str, version: str) -> dict[str, Any]:
        """Succeed if the version can serve requests."""
        await data_plane.models.get_model(name, version)
        return {"name": name, "ready": True}

    @router.post("/models/{name}/versions/{version}/infer", openapi_extra=infer_operation)
    @set_metric_label("infer")
    @require_scope(Scope.INFER)
    @shed_load("{name}")
    async def run_version(name: str, version: str, request: Request) -> Response:
        """Run a version, and return the result of `predict` as tensors."""
        body = await read_body(request)
        json_length = _parse_json_length(request.headers.get(JSON_LENGTH_HEADER, str(len(body))))
        infer_request, inputs = await run_parser(json_length, _decode_request, body, json_length)
        output_names = [output.name for output in infer_request.outputs or []]
        response = await data_plane.infer_tensors(
            name, version, infer_request.parameters or {}, inputs, output_names
        )
        return _encode_response(infer_request, response)

    @router.get("/models/{name}")
    @allow_any_key
    async def get_model_metadata(name: str) -> dict[str, Any]:
        """Return the names, datatypes and shapes of the default version's tensors."""
        return await get_version_metadata(name, "")

    @router.get("/models/{name}/ready")
    @allow_any_key
    async def get_model_readiness(name: str) -> dict[str, Any]:
        """Succeed if the default version can serve requests."""
        return await get_version_readiness(name, "")

    @router.post("/models/{name}/infer", openapi_extra=infer_operation)
    @set_metric_label("infer")
    @require_scope(Scope.INFER)
    async def run_default_version(name: str, request: Request) -> Response:
        """Run the default version, and return the result of `predict` as tensors."""
        return await run_version(name, "", request)

    return router


def _parse_json_length(header_value: str) -> int:
    if not (header_value.isascii() and header_value.isdigit() and len(header_value) < 12):
        message = f"The header {JSON_LENGTH_HEADER} must be a byte count."
        raise SortlineError(ErrorCode.INVALID_TENSOR, message, 400)
    return int(header_value)


def _decode_request(body: bytes, json_length: int) -> tuple[InferRequest, list[Tensor]]:
    try:
        request = InferRequest.model_validate(parse_json(body[:json_length]))
    except ValidationError as error:
        message = format_validation_errors(error.errors())
        raise SortlineError(ErrorCode.INVALID_TENSOR, message, 400) from None
    tensors.check_input_count(len(request.inputs))
    inputs, offset = [], json_length
    for tensor in request.inputs:
        signature = tensor.name, tensor.datatype, tensor.shape
        if tensor.parameters and (size := tensor.parameters.binary_data_size) is not None:
            inputs.append(tensors.decode_tensor(*signature, body[offset : offset + size]))
            offset += size
        else:
            rows = (row if isinstance(row, list) else [row] for row in tensor.data)
            inputs.append(tensors.create_tensor(*signature, list(chain.from_iterable(rows))))
            tensor.data = []  # frees the Python objects before the request waits in a queue
    if offset != len(body):
        message = f"The body has {len(body)} bytes, but its JSON and tensors declare {offset}."
        raise SortlineError(ErrorCode.INVALID_TENSOR, message, 400)
    return request, inputs


def _encode_response(request: InferRequest, response: TensorResponse) -> Response:
    is_binary_by_default = (request.parameters or {}).get("binary_data_output", False)
    output_parameters = {output.name: output.parameters or {} for output in request.outputs or []}
    outputs, binary_parts = [], []
    for tensor in response.outputs:
        output = {"name": tensor.name, "datatype": tensor.datatype, "shape": tensor.shape}
        if output_parameters.get(tensor.name, {}).get("binary_data", is_binary_by_default):
            binary_parts.append(tensors.encode_tensor(tensor))
            outputs.append({**output, "parameters": {"binary_data_size": len(binary_parts[-1])}})
        else:
            outputs.append({**output, "data": tensor.values})
    fields = {"id": request.id or "", "parameters": response.parameters, "outputs": outputs}
    document = orjson.dumps(
        {**response.model_reference, **fields}, option=orjson.OPT_SERIALIZE_NUMPY
    )
    if not binary_parts:
        return Response(document, media_type=JSON)
    return Response(
        b"".join([document, *binary_parts]),
        headers={JSON_LENGTH_HEADER: str(len(document))},
        media_type="application/octet-stream",
    )
