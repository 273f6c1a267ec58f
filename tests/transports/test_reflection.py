"""gRPC server reflection."""

import grpc
import pytest
from grpc_reflection.v1alpha.reflection_pb2 import (
    ServerReflectionRequest,
    ServerReflectionResponse,
)


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_lists_and_describes_every_service(server, version):
    service_name = f"grpc.reflection.{version}.ServerReflection"
    with grpc.insecure_channel(server.grpc) as channel:
        method = channel.stream_stream(
            f"/{service_name}/ServerReflectionInfo",
            ServerReflectionRequest.SerializeToString,
            ServerReflectionResponse.FromString,
        )
        (listing,) = method(iter([ServerReflectionRequest(list_services="")]))
        names = [service.name for service in listing.list_services_response.service]
        assert {service_name, "sortline.Sorting", "grpc.health.v1.Health"} <= set(names)
        requests = (ServerReflectionRequest(file_containing_symbol=name) for name in names)
        response_types = [response.WhichOneof("message_response") for response in method(requests)]
    assert response_types == ["file_descriptor_response"] * len(names)
