"""OpenTelemetry tracing, which is disabled unless an OTLP endpoint is set."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager

from opentelemetry import propagate, trace

ENABLED = any(
    os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT")
)
_TRACER = trace.get_tracer("sortline")


def configure_tracing(service: str) -> None:
    """Export spans over OTLP as `service`, unless OTEL_SERVICE_NAME overrides that name."""
    if not ENABLED:
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    service_name = os.environ.get("OTEL_SERVICE_NAME", service)
    provider = TracerProvider(resource=Resource.create({"service.name": service_name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def start_server_span(
    protocol: str, route: str, request_id: str, headers: Mapping[str, str]
) -> AbstractContextManager[object]:
    """Return a server span, whose parent is the client's span if `headers` contain one."""
    parent, attributes = propagate.extract(headers), {"request_id": request_id}
    return _TRACER.start_as_current_span(
        f"{protocol} {route}", parent, trace.SpanKind.SERVER, attributes
    )


def get_trace_headers() -> dict[str, str]:
    """Return the headers that propagate the current span to another process."""
    carrier: dict[str, str] = {}
    if ENABLED:
        propagate.inject(carrier)
    return carrier
