"""The public gRPC services: the Open Inference Protocol, and sorting."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack
from typing import Any

import grpc
from google.protobuf.json_format import ParseDict

from sortline.core.access import Scope
from sortline.core.errors import ErrorCode, SortlineError, create_shutdown_error
from sortline.dataplane.parameters import SortParameters, parse_parameters
from sortline.dataplane.request_scope import OTHER_ROUTE, RequestScope
from sortline.dataplane.service import SERVER_METADATA, DataPlane
from sortline.protocol import tensors
from sortline.protocol.stubs import Message, create_service_handler, get_message_class
from sortline.schemas.errors import ErrorBody
from sortline.transports.grpc.base import Context, Servicer, abort_call, get_headers

MessageHandler = Callable[[Message], Awaitable[Message]]
StreamWrapper = Callable[[Message | None, ErrorBody | None], Message]

INFERENCE_SERVICE = "inference.GRPCInferenceService"
SORTING_SERVICE = "sortline.Sorting"
MAX_CONCURRENT_READS = 8
READ_SLOT_SECONDS = 1

LiveResponse = get_message_class("inference.ServerLiveResponse")
ReadyResponse = get_message_class("inference.ServerReadyResponse")
ServerMetadataResponse = get_message_class("inference.ServerMetadataResponse")
ModelReadyResponse = get_message_class("inference.ModelReadyResponse")
ModelMetadataResponse = get_message_class("inference.ModelMetadataResponse")
InferResponse = get_message_class("inference.ModelInferResponse")
StreamInferResponse = get_message_class("inference.ModelStreamInferResponse")
SortResponse = get_message_class("sortline.SortResponse")
FrameResult = get_message_class("sortline.FrameResult")


class InferenceServicer(Servicer):
    """Translates between protobuf messages and the data plane."""

    def __init__(self, data_plane: DataPlane) -> None:
        super().__init__(data_plane)
        self._read_slots = asyncio.Semaphore(MAX_CONCURRENT_READS)

    def create_handlers(self) -> list[grpc.GenericRpcHandler]:
        """Return the handlers of both services. Only the two probes need no API key."""
        create_unary, create_stream = self._create_unary_method, self._create_stream_method
        any_scope, infer_scope = list(Scope), [Scope.INFER]
        inference_methods = {
            "ServerLive": self._get_liveness,
            "ServerReady": self._get_readiness,
            "ServerMetadata": create_unary(OTHER_ROUTE, any_scope, self._get_server_metadata),
            "ModelReady": create_unary(OTHER_ROUTE, any_scope, self._get_model_readiness),
            "ModelMetadata": create_unary(OTHER_ROUTE, any_scope, self._get_model_metadata),
            "ModelInfer": create_unary("infer", infer_scope, self._infer_tensors),
            "ModelStreamInfer": create_stream(
                "infer", infer_scope, self._infer_tensors, _wrap_infer_response
            ),
        }
        sorting_methods = {
            "Sort": create_unary("sort", infer_scope, self._sort_image),
            "SortFrames": create_stream("sort", infer_scope, self._sort_frame, _wrap_sort_response),
        }
        return [
            create_service_handler(INFERENCE_SERVICE, inference_methods),
            create_service_handler(SORTING_SERVICE, sorting_methods),
        ]

    def _create_unary_method(
        self, route: str, key_scopes: Sequence[Scope], handler: MessageHandler
    ) -> Any:
        async def handle_call(_: object, context: Context) -> Message:
            scope = self._open_request(route, context)
            try:
                response = await self._handle_request(scope, key_scopes, handler, context)
            except SortlineError as error:
                # gRPC keeps an abort's cause in a cycle, and its traceback references the image.
                error.__traceback__ = error.__context__ = None
                return await abort_call(context, error, scope.context.id)
            trailers = ("x-request-id", scope.context.id), ("x-cache", scope.context.cache)
            context.set_trailing_metadata(trailers)
            return response

        return handle_call

    def _create_stream_method(
        self,
        route: str,
        key_scopes: Sequence[Scope],
        handler: MessageHandler,
        wrap_response: StreamWrapper,
    ) -> Any:
        async def handle_stream(requests: AsyncIterator[Message], context: Context) -> Any:
            await self._authorize_stream(context, key_scopes)
            async for request in requests:
                if self._data_plane.is_stopping:
                    await abort_call(context, create_shutdown_error())
                scope = self._open_request(route, context)
                response = error_body = None
                try:
                    response = await self._handle_request(
                        scope, key_scopes, handler, context, request
                    )
                except SortlineError as error:
                    error_body = ErrorBody.from_error(error, scope.context.id)
                yield wrap_response(response, error_body)

        return handle_stream

    def _open_request(self, route: str, context: Context) -> RequestScope:
        headers = get_headers(context)
        return self._data_plane.open_request("grpc", route, headers, context.time_remaining())

    async def _handle_request(
        self,
        scope: RequestScope,
        key_scopes: Sequence[Scope],
        handler: MessageHandler,
        context: Context,
        request: Message | None = None,
    ) -> Message:
        self.in_flight_count += 1
        try:
            async with scope:
                await self._data_plane.admit_request(scope, key_scopes)
                request = await self._read_message(context) if request is None else request
                scope.reserve_memory(request.ByteSize())
                return await handler(request)
        finally:
            self.in_flight_count -= 1

    async def _read_message(self, context: Context) -> Message:
        """Concurrent reads are limited, because a message's size is unknown until it is read."""
        await self._read_slots.acquire()
        with ExitStack() as slot:
            slot.callback(self._read_slots.release)
            release_timer = asyncio.get_running_loop().call_later(READ_SLOT_SECONDS, slot.close)
            slot.callback(release_timer.cancel)
            request = await context.read()
        if request is grpc.aio.EOF:
            raise SortlineError(ErrorCode.INVALID_PARAMETER, "The call has no request message.")
        return request

    async def _get_liveness(self, *_: object) -> Message:
        return LiveResponse(live=True)

    async def _get_readiness(self, *_: object) -> Message:
        return ReadyResponse(ready=not self._data_plane.is_draining)

    async def _get_server_metadata(self, request: Message) -> Message:
        return ServerMetadataResponse(**SERVER_METADATA)

    async def _get_model_readiness(self, request: Message) -> Message:
        try:
            await self._data_plane.models.get_model(request.name, request.version or None)
        except SortlineError:
            return ModelReadyResponse(ready=False)
        return ModelReadyResponse(ready=True)

    async def _get_model_metadata(self, request: Message) -> Message:
        metadata = await self._data_plane.get_model_metadata(request.name, request.version or None)
        return ModelMetadataResponse(**metadata)

    async def _infer_tensors(self, request: Message) -> Message:
        model_reference, parameters, outputs = await self._data_plane.infer_tensors(
            request.model_name,
            request.model_version or None,
            {name: _get_oneof_value(value) for name, value in request.parameters.items()},
            _decode_inputs(request),
            [output.name for output in request.outputs],
        )
        return InferResponse(
            **model_reference,
            id=request.id,
            parameters={name: {"string_param": value} for name, value in parameters.items()},
            outputs=[
                {"name": tensor.name, "datatype": tensor.datatype, "shape": tensor.shape}
                for tensor in outputs
            ],
            raw_output_contents=map(tensors.encode_tensor, outputs),
        )

    async def _sort_image(self, request: Message) -> Message:
        fields = {field.name: value for field, value in request.ListFields()}
        image = fields.pop("image", b"")
        parameters = parse_parameters(SortParameters, fields.items())
        document = await self._data_plane.sort_image(image, parameters)
        if audit := document["audit"]:  # the value of a protobuf map cannot be a list
            reason_items = {
                reason: {"indexes": indexes} for reason, indexes in audit["reason_items"].items()
            }
            document = document | {"audit": audit | {"reason_items": reason_items}}
        return ParseDict(document, SortResponse())

    async def _sort_frame(self, request: Message) -> Message:
        request.log = request.log  # an absent field becomes an explicit false
        return await self._sort_image(request)


def _wrap_infer_response(response: Message | None, error: ErrorBody | None) -> Message:
    return StreamInferResponse(infer_response=response, error_message=error and error.error)


def _wrap_sort_response(response: Message | None, error: ErrorBody | None) -> Message:
    return FrameResult(sorted=response, error=error and error.model_dump())


def _get_oneof_value(message: Message) -> Any:
    return next((value for _, value in message.ListFields()), None)


def _decode_inputs(request: Message) -> list[tensors.Tensor]:
    tensors.check_input_count(len(request.inputs))
    if not (raw_contents := request.raw_input_contents):
        return [
            tensors.create_tensor(
                tensor.name,
                tensor.datatype,
                list(tensor.shape),
                list(_get_oneof_value(tensor.contents) or ()),
            )
            for tensor in request.inputs
        ]
    if len(raw_contents) != len(request.inputs):
        message = "raw_input_contents must have one entry for each input, or none."
        raise SortlineError(ErrorCode.INVALID_TENSOR, message, 400)
    return [
        tensors.decode_tensor(tensor.name, tensor.datatype, list(tensor.shape), content)
        for tensor, content in zip(request.inputs, raw_contents, strict=True)
    ]
