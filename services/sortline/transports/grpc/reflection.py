"""gRPC server reflection. grpcio-reflection has only v1alpha, whose messages equal those of v1."""

from collections.abc import Iterable

import grpc
from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from sortline.protocol.stubs import POOL

REFLECTION_SERVICES = ("grpc.reflection.v1.ServerReflection", reflection.SERVICE_NAME)

_V1ALPHA_FILE = FileDescriptorProto.FromString(reflection_pb2.DESCRIPTOR.serialized_pb)
POOL.Add(_V1ALPHA_FILE)
POOL.Add(text_format.Parse(str(_V1ALPHA_FILE).replace("v1alpha", "v1"), FileDescriptorProto()))
POOL.AddSerializedFile(health_pb2.DESCRIPTOR.serialized_pb)


def create_reflection_handlers(service_names: Iterable[str]) -> list[grpc.GenericRpcHandler]:
    """Return handlers for both versions, which list `service_names` and themselves."""
    servicer = reflection.aio.ReflectionServicer((*service_names, *REFLECTION_SERVICES), POOL)
    method_handler = grpc.stream_stream_rpc_method_handler(
        servicer.ServerReflectionInfo,
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    return [
        grpc.method_handlers_generic_handler(name, {"ServerReflectionInfo": method_handler})
        for name in REFLECTION_SERVICES
    ]
