"""The watcher's HTTP routes, none of which depends on a camera, the server or the database."""

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest


def create_probe_app() -> FastAPI:
    """Return an application with `/healthz`, `/readyz` and `/metrics`."""
    app = FastAPI(openapi_url=None)

    @app.get("/healthz")
    async def get_liveness() -> dict[str, bool]:
        return {"live": True}

    @app.get("/readyz")
    async def get_readiness() -> dict[str, bool]:
        return {"ready": True}

    @app.get("/metrics")
    async def get_metrics() -> Response:
        return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app
