"""LitServe, with its ZeroMQ queue, and batching for single rows."""

from typing import Annotated

from fastapi import Body, Response
from litserve import LitAPI, LitServer

from benchmarks.peers.pipelines import create_pipeline, load_job


class PipelineModel(LitAPI):
    def setup(self, device: str) -> None:
        self._pipeline = create_pipeline(load_job())

    def decode_request(self, request: Annotated[bytes, Body()]) -> bytes:
        return request

    def predict(self, bodies: bytes | list[bytes]) -> bytes | list[bytes]:
        return self._pipeline(bodies) if isinstance(bodies, list) else self._pipeline([bodies])[0]

    def encode_response(self, output: bytes) -> Response:
        return Response(output, media_type="application/json")


if __name__ == "__main__":
    max_batch_size = load_job()["max_batch_size"]
    api = PipelineModel(
        max_batch_size=max_batch_size, batch_timeout=0.001 if max_batch_size > 1 else 0
    )
    server = LitServer(
        api, "cpu", workers_per_device=load_job()["worker_count"], timeout=60, fast_queue=True
    )
    server.run("127.0.0.1", load_job()["port"], log_level="warning", generate_client_file=False)
