import asyncio
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest

from sortline.gateway import discovery
from sortline.gateway.load_balancer import RemoteModelProvider
from sortline.gateway.replica import BackendCredentials
from sortline.inference.requests import InferenceRequest
from sortline.protocol.stubs import create_stub, get_message_class
from tests.gateway.traffic import (
    PREDICT_PATH,
    generate_traffic,
    get_model_server_options,
    get_red_image,
)
from tests.images import encode_can_image
from tests.support import (
    get_free_port,
    get_metric,
    run_cli,
    start_gateway,
    start_server,
    wait_until,
)


def count_replicas(gateway):
    return get_metric(gateway, "sortline_backend_replicas", model="colours")


def count_successful_requests(model_server, **labels):
    return get_metric(model_server, "sortline_model_requests_total", status="200", **labels)


def test_no_request_fails_when_replicas_start_stall_crash_and_drain(colour_store):
    ports = get_free_port(), get_free_port()
    with ExitStack() as stack:

        def start_replica(port):
            return stack.enter_context(
                start_server(*get_model_server_options(colour_store), "--grpc-port", port)
            )

        first_replica = start_replica(ports[0])
        gateway = stack.enter_context(
            start_gateway(("colours", f"127.0.0.1:{port}") for port in ports)
        )
        with generate_traffic(gateway) as responses:
            second_replica = start_replica(ports[1])
            wait_until(lambda: count_successful_requests(second_replica) > 10)

            second_replica.process.send_signal(signal.SIGSTOP)
            wait_until(lambda: count_replicas(gateway) == 1)
            responses.wait_for_responses()
            second_replica.process.send_signal(signal.SIGCONT)
            wait_until(lambda: count_replicas(gateway) == 2)

            first_replica.process.kill()
            wait_until(lambda: count_replicas(gateway) == 1)
            first_replica = start_replica(ports[0])
            wait_until(lambda: count_successful_requests(first_replica) > 10)

            second_replica.process.terminate()
            assert second_replica.process.wait(30) == 0
        assert get_metric(gateway, "sortline_backend_retries_total") > 0


def test_other_models_stay_available_when_one_is_down(colour_store):
    with (
        start_server(*get_model_server_options(colour_store)) as model_server,
        start_gateway(
            [("colours", model_server.grpc), ("waste-item", f"127.0.0.1:{get_free_port()}")]
        ) as gateway,
    ):
        error_response = gateway.post("/v1/models/waste-item/predict", content=get_red_image())
        assert error_response.status_code == 503
        assert error_response.json()["code"] == "model_unavailable"
        assert error_response.headers["retry-after"]
        assert gateway.post(PREDICT_PATH, content=get_red_image()).json()["label"] == "red"
        model_list = gateway.get("/v1/models").json()
        assert [model["name"] for model in model_list["models"]] == ["colours"]
        assert model_list["unavailable"] == ["waste-item"]
        for path in "/readyz", "/v1/cities", "/v1/items":
            assert gateway.get(path).status_code == 200


def test_gateway_follows_dns_address_changes(colour_store, monkeypatch):
    port, hosts, resolve_host = get_free_port(), ["127.0.0.1"], socket.getaddrinfo
    monkeypatch.setattr(discovery, "DNS_REFRESH_SECONDS", 0.05)
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda name, *arguments, **options: [
            entry
            for host in (hosts if name == "colours.test" else [name])
            for entry in resolve_host(host, *arguments, **options)
        ],
    )

    async def send_requests(first_replica, second_replica):
        models = RemoteModelProvider([("colours", f"colours.test:{port}")], BackendCredentials())
        provider_task = asyncio.create_task(models.run())
        await models.wait_for_initial_connections()

        async def predict_until(condition):
            async with asyncio.timeout(60):
                while not condition():
                    model = await models.get_model("colours")
                    await model.predict(InferenceRequest(get_red_image()))

        await predict_until(lambda: count_successful_requests(first_replica))
        hosts.append("127.0.0.2")
        await predict_until(lambda: count_successful_requests(second_replica))
        hosts.clear()  # connected replicas must stay in use when DNS returns no address
        await asyncio.sleep(0.2)
        initial_count = count_successful_requests(first_replica)
        await predict_until(lambda: count_successful_requests(first_replica) > initial_count)
        provider_task.cancel()
        await asyncio.wait([provider_task])

    options = *get_model_server_options(colour_store), "--grpc-port", port
    with (
        start_server(*options) as first_replica,
        start_server(*options, "--host", "127.0.0.2") as second_replica,
    ):
        asyncio.run(send_requests(first_replica, second_replica))


def test_client_deadline_cancels_work_on_model_server(server):
    boxes = {"boxes": {"string_param": ";".join(["0,0,98,98"] * 200)}}
    image = {"name": "image", "datatype": "BYTES", "shape": [1]}
    request = get_message_class("inference.ModelInferRequest")(
        model_name="waste-item",
        parameters=boxes,
        inputs=[image | {"contents": {"bytes_contents": [encode_can_image()]}}],
    )
    initial_count = count_successful_requests(server, model="waste-item")
    with (
        start_gateway([("waste-item", server.grpc)]) as gateway,
        grpc.insecure_channel(gateway.grpc) as channel,
        ThreadPoolExecutor(1) as pool,
    ):
        infer = create_stub(channel, "inference.GRPCInferenceService.ModelInfer")
        future = pool.submit(infer, request, timeout=1.5)
        wait_until(lambda: get_metric(server, "sortline_queue_depth") == 200)
        assert future.exception().code() == grpc.StatusCode.DEADLINE_EXCEEDED
        wait_until(lambda: get_metric(server, "sortline_queue_depth") == 0)
    assert count_successful_requests(server, model="waste-item") == initial_count


@pytest.mark.parametrize("backend", ["colours", "colours=host", "colours=host:port", "=host:1"])
def test_gateway_exits_when_backend_is_malformed(backend):
    result = run_cli("gateway", "--port=0", "--backend", backend, exit_code=1)
    assert "HOST:GRPC_PORT" in result.stderr
