"""Send the JSON jobs on standard input with KServe's REST and gRPC clients."""

import asyncio
import base64
import json
import sys

import numpy as np
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig


def build_request(job):
    inputs = []
    for tensor in job["inputs"]:
        values = tensor["data"]
        if tensor["name"] == "image":
            values = list(map(base64.b64decode, values))
        inputs.append(InferInput(tensor["name"], tensor["shape"], tensor["datatype"]))
        dtype = object if tensor["datatype"] == "BYTES" else float
        inputs[-1].set_data_from_numpy(np.array(values, dtype))
    return InferRequest(job["model"], inputs, parameters=job["parameters"])


async def run_inference(job):
    url = job["url"]
    async with (
        InferenceRESTClient(RESTConfig(protocol="v2")) as rest_client,
        InferenceGRPCClient(job["grpc"]) as grpc_client,
    ):
        assert await rest_client.is_server_live(url) and await rest_client.is_server_ready(url)
        assert await grpc_client.is_server_live() and await grpc_client.is_server_ready()
        responses = (
            await rest_client.infer(url, build_request(job), job["model"]),
            await grpc_client.infer(build_request(job)),
        )
    return [
        {output.name: output.as_numpy().tolist() for output in response.outputs}
        for response in responses
    ]


if __name__ == "__main__":
    results = [asyncio.run(run_inference(job)) for job in json.load(sys.stdin)]
    print(json.dumps(results, default=bytes.decode))
