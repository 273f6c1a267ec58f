"""FastAPI with uvicorn workers, and a thread pool for images."""

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from prometheus_client import Histogram, make_asgi_app

from benchmarks.peers.pipelines import create_pipeline, load_job


def create_app() -> FastAPI:
    """Return an app with `/predict` for the task of the job, and `/metrics`."""
    app, pipeline = FastAPI(), create_pipeline(load_job())
    histogram = Histogram("request_seconds", "Time in the handler.")

    @app.post("/predict")
    async def predict_body(request: Request) -> Response:
        with histogram.time():
            bodies = [await request.body()]
            if load_job()["task"] == "regress":
                (response,) = pipeline(bodies)
            else:
                (response,) = await run_in_threadpool(pipeline, bodies)
            return Response(response, media_type="application/json")

    app.mount("/metrics", make_asgi_app())
    return app


if __name__ == "__main__":
    uvicorn.run(
        "benchmarks.peers.fastapi_server:create_app",
        factory=True,
        port=load_job()["port"],
        workers=load_job()["worker_count"],
        access_log=False,
        timeout_worker_healthcheck=3600,  # The workers are suspended between rounds.
    )
