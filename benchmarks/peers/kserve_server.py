"""KServe's Python server on its V1 route, which passes the request body unparsed."""

import asyncio
import logging

from kserve import Model, ModelServer
from kserve.protocol.rest.multiprocess.server import RESTServerProcess

from benchmarks.peers.pipelines import create_pipeline, load_job


class PipelineModel(Model):
    def __init__(self) -> None:
        super().__init__("model")
        self.ready = True

    def __setstate__(self, state: dict) -> None:
        """Load in each worker: KServe pickles the model, and a session is not picklable."""
        vars(self).update(state)
        self.load()

    def load(self) -> None:
        self._pipeline = create_pipeline(load_job())
        logging.disable(logging.INFO)  # KServe logs two lines per request.

    async def predict(self, payload: bytes, headers: dict[str, str] | None = None) -> bytes:
        if load_job()["task"] == "regress":
            return self._pipeline([payload])[0]
        return (await asyncio.to_thread(self._pipeline, [payload]))[0]


if __name__ == "__main__":
    # KServe kills a worker that misses pings for 5 s, as a suspended or starting worker does.
    RESTServerProcess.ping = lambda *_: True
    model, worker_count = PipelineModel(), load_job()["worker_count"]
    if worker_count == 1:
        model.load()
    server = ModelServer(
        load_job()["port"], workers=worker_count, enable_grpc=False, enable_latency_logging=False
    )
    server.start([model])
