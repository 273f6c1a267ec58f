"""The FastAPI application."""

from fastapi import FastAPI
from prometheus_client.registry import REGISTRY, Collector

from sortline import __version__
from sortline.dataplane.service import DataPlane
from sortline.schemas.errors import ErrorBody
from sortline.transports.http.browser_policy import BrowserPolicy
from sortline.transports.http.console.preview import create_preview_router
from sortline.transports.http.console.routes import create_console_router
from sortline.transports.http.errors import add_error_handlers
from sortline.transports.http.middleware import RequestMiddleware
from sortline.transports.http.routes.cameras import create_camera_router
from sortline.transports.http.routes.docs import create_docs_router
from sortline.transports.http.routes.events import create_event_router
from sortline.transports.http.routes.feedback import create_feedback_router
from sortline.transports.http.routes.inference import create_inference_router
from sortline.transports.http.routes.inspections import create_inspection_router
from sortline.transports.http.routes.metadata import create_metadata_router
from sortline.transports.http.routes.open_inference import create_open_inference_router
from sortline.transports.http.routes.permissions import create_permissions_router
from sortline.transports.http.routes.probes import create_probe_router
from sortline.transports.http.routes.reports import create_report_router
from sortline.transports.http.routes.tables import create_table_router
from sortline.transports.http.routes.webhooks import create_webhook_router


def create_app(
    data_plane: DataPlane,
    browser_policy: BrowserPolicy,
    feedback_url: str | None,
    metrics_collector: Collector = REGISTRY,
) -> FastAPI:
    """Return the application, with every route behind `RequestMiddleware`."""
    app = FastAPI(
        title="Sortline",
        version=__version__,
        summary="What is in a photo, which bin each thing goes in, and whether a load is clean.",
        openapi_url=None,  # the docs router serves it
        redirect_slashes=False,
        # `RequestScope` records the spans, metrics and logs.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses={
            "4XX": {"model": ErrorBody, "description": "The request is invalid."},
            "5XX": {"model": ErrorBody, "description": "The server is overloaded or has failed."},
        },
    )
    app.add_middleware(
        RequestMiddleware, api=app, data_plane=data_plane, browser_policy=browser_policy
    )
    add_error_handlers(app)
    for router in (
        create_inference_router(data_plane),
        create_inspection_router(data_plane),
        create_report_router(data_plane),
        create_camera_router(data_plane),
        create_event_router(data_plane),
        create_webhook_router(data_plane),
        create_table_router(data_plane),
        create_metadata_router(data_plane),
        create_permissions_router(data_plane),
        create_feedback_router(data_plane, feedback_url),
        create_open_inference_router(data_plane),
        create_probe_router(data_plane, metrics_collector),
        create_docs_router(),
        create_preview_router(),
        create_console_router(),
    ):
        app.include_router(router)
    return app
