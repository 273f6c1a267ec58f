"""mosec, with one stage, and dynamic batching for single rows."""

import sys

from mosec import Server, Worker

from benchmarks.peers.pipelines import create_pipeline, load_job


class PipelineWorker(Worker):
    def __init__(self) -> None:
        super().__init__()
        self._pipeline = create_pipeline(load_job())

    def deserialize(self, data: bytes) -> bytes:
        return data

    def forward(self, data: bytes | list[bytes]) -> bytes | list[bytes]:
        return self._pipeline(data) if isinstance(data, list) else self._pipeline([data])[0]

    def serialize(self, data: bytes) -> bytes:
        return data


if __name__ == "__main__":
    sys.argv += ["--address=127.0.0.1", f"--port={load_job()['port']}", "--timeout=60000"]
    server = Server()
    server.append_worker(
        PipelineWorker,
        load_job()["worker_count"],
        load_job()["max_batch_size"],
        max_wait_time=1,
        route="/predict",
    )
    server.run()
