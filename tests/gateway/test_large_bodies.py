import re
from pathlib import Path

import pytest

from tests.gateway.traffic import PREDICT_PATH, get_model_server_options
from tests.regressors import HEADER
from tests.support import start_gateway, start_server


def get_rss_megabytes(server):
    if not (status_path := Path(f"/proc/{server.process.pid}/status")).exists():
        pytest.skip("needs /proc")
    return int(re.search(r"VmRSS:\s+(\d+)", status_path.read_text())[1]) / 1024


def test_memory_of_rejected_bodies_is_released_immediately(colour_store):
    invalid_body = bytes(8 * 2**20)
    with (
        start_server(*get_model_server_options(colour_store)) as model_server,
        start_gateway([("colours", model_server.grpc)]) as gateway,
    ):
        for server in model_server, gateway:
            initial_rss = get_rss_megabytes(server)
            assert {
                server.post(PREDICT_PATH, content=invalid_body).status_code for _ in range(40)
            } == {415}
            assert get_rss_megabytes(server) - initial_rss < 150


def test_gateway_returns_response_much_larger_than_request(server):
    table = HEADER + "\n293,0.65,100,pima,spindle" * 200_000
    with start_gateway([("cotton-moisture", server.grpc)]) as gateway:
        response = gateway.post("/v1/models/cotton-moisture/predict?version=demo", content=table)
    assert response.content.count(b'"out_of_range"') == 200_000
