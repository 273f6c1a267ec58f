import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.gateway.traffic import PREDICT_PATH, get_model_server_options, get_red_image
from tests.images import encode_can_image
from tests.support import get_metric, start_gateway, start_server, wait_until

TRACE_ID, PARENT_SPAN_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def test_metrics_count_items_verdicts_and_drift_without_client_text(server):
    detector_version = server.get("/v1/models/waste-detector").json()["version"]
    detector_labels = {"model": "waste-detector", "version": detector_version}
    series = {
        "items_total": {"category": "recyclable", "material": "metal"},
        "audits_total": {"bin": "kitchen", "verdict": "fail"},
        "requests_total": {"route": "sort", "status": "200"},
        "answers_total": {"model": "cotton-moisture", "kind": "out_of_range"},
        "model_requests_total": detector_labels,
        "batch_size_count": detector_labels,
        "stage_seconds_count": detector_labels | {"stage": "decode"},
    }

    def read_counts():
        return {name: get_metric(server, f"sortline_{name}", **series[name]) for name in series}

    initial_counts = read_counts()
    server.post("/v1/sort?city=上海&bin=湿垃圾&site=zebra", content=encode_can_image() + b"metrics")
    row = {"temperature_c": 900, "humidity_pct": 65, "resistance_ohm": 1e8}
    row |= {"staple": "fine", "picking": "hand"}
    server.post("/v1/models/cotton-moisture/predict?version=demo", json=row)
    for path in "/zebra", "/v1/models/zebra/predict", "/v2/models/waste-item/versions/zebra/infer":
        server.post(path, json={"inputs": []})

    increments = {name: count - initial_counts[name] for name, count in read_counts().items()}
    for name in "items_total", "audits_total", "requests_total", "answers_total":
        assert increments[name] == 1, name
    # The number of passes and tiles depends on the detector's version. Each pass decodes once.
    pass_count = increments["model_requests_total"]
    assert increments["batch_size_count"] >= increments["stage_seconds_count"] == pass_count >= 1
    assert get_metric(server, "sortline_model_info", model="waste-detector") == 1
    assert "zebra" not in (text := server.get("/metrics").text) and "湿" not in text


def test_trace_context_propagates_through_gateway_to_model_server(colour_store):
    spans = {}

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                spans.update(
                    (span.name, span) for scope in resource.scope_spans for span in scope.spans
                )
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
            "NO_PROXY": "127.0.0.1",
        }
        with (
            start_server(*get_model_server_options(colour_store), env=env) as model_server,
            start_gateway([("colours", model_server.grpc)], env=env) as gateway,
        ):
            gateway.post(
                PREDICT_PATH,
                content=get_red_image(),
                headers={"traceparent": f"00-{TRACE_ID}-{PARENT_SPAN_ID}-01"},
            )
            wait_until(lambda: {"http predict", "relay predict"} <= spans.keys())
        collector.shutdown()
    gateway_span, model_server_span = spans["http predict"], spans["relay predict"]
    assert gateway_span.trace_id.hex() == model_server_span.trace_id.hex() == TRACE_ID
    assert (gateway_span.parent_span_id.hex(), model_server_span.parent_span_id) == (
        PARENT_SPAN_ID,
        gateway_span.span_id,
    )
