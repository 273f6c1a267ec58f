"""Startup, overload, timeouts and shutdown of a server process."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import grpc
import httpx
import pytest

from sortline.protocol.stubs import create_stub, get_message_class
from tests.images import encode_can_image
from tests.support import get_free_port, open_socket, run_cli, start_server, wait_until
from tests.transports.raw_http import RawClient, encode_head

DETECT_PATH = "/v1/models/waste-detector/predict"
MANY_BOXES_PATH = "/v1/models/waste-item/predict?boxes=" + ";".join(["0,0,99,99"] * 200)


@pytest.fixture(scope="module")
def short_timeout_server(weights):
    env = {"SORTLINE_TIMEOUT": "1"}
    with start_server("--model", "waste-item", "--no-cache", env=env) as client:
        yield client


def test_server_listens_on_loopback_by_default(server):
    assert server.base_url.host == "127.0.0.1"


def test_startup_error_names_port_in_use(server):
    result = run_cli("serve", "--port", server.base_url.port, exit_code=1)
    assert f"Cannot listen on 127.0.0.1:{server.base_url.port}" in result.stderr


def test_model_option_restricts_served_models(short_timeout_server):
    models = short_timeout_server.get("/v1/models").json()["models"]
    assert [model["name"] for model in models] == ["waste-item"]
    response = short_timeout_server.post("/v1/sort", content=encode_can_image())
    assert response.json()["code"] == "unknown_model"


def test_overload_returns_retry_after_while_probes_succeed(short_timeout_server):
    with ThreadPoolExecutor(6) as executor:
        futures = [
            executor.submit(short_timeout_server.post, MANY_BOXES_PATH, content=encode_can_image())
            for _ in range(6)
        ]
        assert short_timeout_server.get("/readyz").status_code == 200
    responses_by_code = {future.result().json()["code"]: future.result() for future in futures}
    assert responses_by_code.keys() == {"overloaded", "deadline_exceeded"}
    assert responses_by_code["overloaded"].headers["retry-after"]


def test_stalled_upload_returns_408(short_timeout_server):
    with open_socket(short_timeout_server) as connection:
        client = RawClient(connection)
        client.send(encode_head("/v1/sort", content_length=99) + b"partial")
        assert (client.read_response(), client.body["code"]) == (408, "upload_too_slow")


def test_queue_capacity_is_released_when_client_disconnects(server):
    image, admitted_count = encode_can_image(), 0
    for _ in range(40):
        try:
            server.post(MANY_BOXES_PATH, content=image, timeout=httpx.Timeout(60, read=0.5))
            time.sleep(0.25)  # rejected, because the last disconnect is not processed yet
        except httpx.ReadTimeout:
            if (admitted_count := admitted_count + 1) == 6:  # exceeds the queue's capacity
                break
    assert admitted_count == 6
    assert server.post("/v1/sort", content=image).json()["items"][0]["item"] == "drink-can"


def test_sigterm_fails_readiness_and_serves_requests_until_exit():
    with start_server("--model", "waste-detector") as client:
        client.process.send_signal(signal.SIGTERM)
        wait_until(lambda: client.get("/readyz").status_code == 503)
        assert client.post(DETECT_PATH, content=encode_can_image()).status_code == 200
        assert client.process.wait(60) == 0


def test_sigint_skips_drain_period():
    with start_server("--model", "cotton-moisture", "--drain", 600) as client:
        client.process.send_signal(signal.SIGINT)
        assert client.process.wait(60) == 0


def test_active_grpc_stream_does_not_block_exit():
    frame = get_message_class("sortline.SortRequest")(image=encode_can_image())
    with (
        start_server("--model", "waste-detector", "--drain", 0) as client,
        grpc.insecure_channel(client.grpc) as channel,
    ):
        results = create_stub(channel, "sortline.Sorting.SortFrames")(repeat(frame))
        next(results)
        client.process.terminate()
        with pytest.raises(grpc.RpcError) as error_info:
            list(results)
        assert error_info.value.code() == grpc.StatusCode.UNAVAILABLE
        assert client.process.wait(30) == 0


def test_startup_error_redacts_url_password():
    url = f"ftp://me:secret@127.0.0.1:{get_free_port()}/models"
    stderr = run_cli("serve", "--port=0", "--store", url, exit_code=1).stderr
    assert "me:***@" in stderr
    assert "secret" not in stderr
