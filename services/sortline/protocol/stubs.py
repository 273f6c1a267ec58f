"""The messages and methods of proto/, which `make stubs` compiles into stubs.binpb.

They use a private descriptor pool: tritonclient and kserve each register the package `inference`
in protobuf's default pool, and could not otherwise be imported together with Sortline.
"""

from pathlib import Path
from typing import Any

import grpc
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

Message = Any

POOL = DescriptorPool()
for _file in FileDescriptorSet.FromString(Path(__file__).with_suffix(".binpb").read_bytes()).file:
    POOL.Add(_file)


def get_message_class(name: str) -> Any:
    """Return the class of the message with the full name `name`, such as `sortline.Job`."""
    return GetMessageClass(POOL.FindMessageTypeByName(name))


def create_stub(channel: grpc.Channel | grpc.aio.Channel, name: str) -> Any:
    """Return a callable for the method `name`, such as `sortline.Sorting.Sort`."""
    method = POOL.FindMethodByName(name)
    create_callable = channel.stream_stream if method.client_streaming else channel.unary_unary
    return create_callable(
        f"/{method.containing_service.full_name}/{method.name}",
        GetMessageClass(method.input_type).SerializeToString,
        GetMessageClass(method.output_type).FromString,
    )


def create_service_handler(service: str, functions: dict[str, Any]) -> grpc.GenericRpcHandler:
    """Return a handler that serves each method of `service` with `functions[method name]`.

    Every function receives a request iterator. For a unary method the wire format is the same,
    and the function can reject a client before its message is read into memory.
    """
    method_handlers = {}
    for method in POOL.FindServiceByName(service).methods:
        create_handler = (
            grpc.stream_stream_rpc_method_handler
            if method.client_streaming
            else grpc.stream_unary_rpc_method_handler
        )
        method_handlers[method.name] = create_handler(
            functions[method.name],
            GetMessageClass(method.input_type).FromString,
            GetMessageClass(method.output_type).SerializeToString,
        )
    return grpc.method_handlers_generic_handler(service, method_handlers)
