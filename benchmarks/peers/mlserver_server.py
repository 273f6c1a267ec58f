"""MLServer, with its pool of workers, and adaptive batching for single rows."""

import asyncio
from base64 import b64decode

from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput
from mlserver.utils import install_uvloop_event_loop

from benchmarks.peers.pipelines import create_pipeline, load_job


class PipelineModel(MLModel):
    async def load(self) -> bool:
        self._pipeline = create_pipeline(load_job())
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        bodies = list(payload.inputs[0].data)
        if load_job()["task"] != "regress":
            bodies = [b64decode(body) for body in bodies]
        responses = [response.decode() for response in self._pipeline(bodies)]
        output = ResponseOutput(
            name="response", datatype="BYTES", shape=[len(responses)], data=responses
        )
        return InferenceResponse(model_name=self.name, outputs=[output])


async def run_server() -> None:
    """Serve the job on its port, with gRPC and metrics on the next two."""
    port = load_job()["port"]
    settings = Settings(
        debug=False,
        host="127.0.0.1",
        http_port=port,
        grpc_port=port + 1,
        metrics_port=port + 2,
        parallel_workers=load_job()["worker_count"],
        gzip_enabled=False,
    )
    model = ModelSettings(
        name="model",
        implementation="benchmarks.peers.mlserver_server.PipelineModel",
        max_batch_size=load_job()["max_batch_size"],
        max_batch_time=0.001 if load_job()["max_batch_size"] > 1 else 0,
    )
    await MLServer(settings).start([model])


if __name__ == "__main__":
    install_uvloop_event_loop()
    asyncio.run(run_server())
