"""gRPC calls whose errors are returned in the form of HTTP error bodies."""

import grpc

from sortline.protocol.stubs import create_stub, get_message_class


def call_grpc(server, method, request):
    """Return the response of `method`, or its error as a dict like the HTTP error body."""
    with grpc.insecure_channel(server.grpc) as channel:
        try:
            return create_stub(channel, method)(request)
        except grpc.RpcError as error:
            code = dict(error.trailing_metadata()).get("x-error-code", error.code().name)
            return {"code": code, "error": error.details()}


def infer_over_grpc(server, model, columns, version=""):
    """Send `columns` to ModelInfer, and return the raw outputs by name or the error dict."""
    inputs = [
        {"name": name, "shape": [len(values)]}
        | (
            {"datatype": "BYTES", "contents": {"bytes_contents": values}}
            if isinstance(values[0], bytes)
            else {"datatype": "FP64", "contents": {"fp64_contents": values}}
        )
        for name, values in columns.items()
    ]
    request = get_message_class("inference.ModelInferRequest")(
        model_name=model, model_version=version, inputs=inputs
    )
    response = call_grpc(server, "inference.GRPCInferenceService.ModelInfer", request)
    if isinstance(response, dict):
        return response
    return {
        output.name: raw_outputs
        for output, raw_outputs in zip(response.outputs, response.raw_output_contents, strict=True)
    }
