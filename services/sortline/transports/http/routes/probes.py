"""Liveness, readiness and metrics."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.registry import Collector

from sortline.core.errors import create_shutdown_error
from sortline.dataplane.request_scope import PROBE_ROUTE
from sortline.dataplane.service import DataPlane
from sortline.transports.http.routing import PublicRouter, set_metric_label


def create_probe_router(data_plane: DataPlane, metrics_collector: Collector) -> APIRouter:
    """Return the public routes for Kubernetes and Prometheus."""
    router = PublicRouter(tags=["Probes"])

    @router.get("/v2/health/live")
    @router.get("/healthz")
    @set_metric_label(PROBE_ROUTE)
    async def get_liveness() -> dict[str, bool]:
        """Succeed while the process is running."""
        return {"live": True}

    @router.get("/v2/health/ready")
    @router.get("/readyz")
    @set_metric_label(PROBE_ROUTE)
    async def get_readiness() -> dict[str, bool]:
        """Succeed once the local models are warmed up, and until shutdown begins."""
        if data_plane.is_draining:
            raise create_shutdown_error()
        return {"ready": True}

    @router.get("/metrics", response_class=Response)
    @set_metric_label(PROBE_ROUTE)
    async def get_metrics() -> Response:
        """Return the metrics in Prometheus text format."""
        return Response(generate_latest(metrics_collector), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
