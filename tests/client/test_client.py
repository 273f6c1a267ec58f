import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sortline.client import AsyncClient, Client, SortlineError
from tests.images import draw_scene, encode_can_image, encode_image
from tests.regressors import HEADER, READING, ROW
from tests.support import ROOT

EXAMPLES = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/clients.md").read_text("utf-8"), re.S)
# The required program and the command, by the language of an example.
EXAMPLE_COMMANDS = {
    "sh": ("curl", ["sh", "call.sh"]),
    "python": (sys.executable, [sys.executable, "call.py"]),
    "java": ("javac", ["java", "Sort.java"]),
}
OVERLOADED_BODY = b'{"code": "overloaded", "error": "At capacity."}'
OK_RESPONSE = (200, b'{"models": []}')


@contextmanager
def serve_responses(*responses):
    """Yield a server that sends each (status, body) in turn, and disconnects for None.

    It has the attributes `url`, `remaining_responses` and `request_ids`.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.server.request_ids.append(self.headers["x-request-id"])
            if response := self.server.remaining_responses.pop(0):
                status, body = response
                self.send_response(status)
                self.send_header("Retry-After", "1" if status == 429 else "0")
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"127.0.0.1:{server.server_port}"
        server.remaining_responses, server.request_ids = list(responses), []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


async def list_models_async(url):
    async with AsyncClient(url) as client:
        return await client.models()


@pytest.mark.parametrize(("language", "code"), EXAMPLES, ids=[name for name, _ in EXAMPLES])
def test_documented_example_sorts_sample_image(server, tmp_path, language, code):
    program, command = EXAMPLE_COMMANDS[language]
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    (tmp_path / "sample.jpg").write_bytes(encode_image(draw_scene()))
    code = code.replace("localhost:8000", server.base_url.netloc.decode())
    (tmp_path / command[-1]).write_text(code, "utf-8")
    stdout = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"no_proxy": "*"})
    assert b"fail" in stdout and b"hazardous" in stdout


def test_methods_return_typed_responses(server):
    image, taken_at = encode_can_image(), datetime(2026, 5, 1, 12, tzinfo=UTC)
    with Client(str(server.base_url)) as client:
        response = client.sort(image, region=(0, 0, 220, 300), site="东门", taken_at=taken_at)
        assert (response.site, response.taken_at) == ("东门", taken_at.isoformat())
        box = client.detect("waste-detector", image).detections[0].box
        assert client.classify("waste-item", image, boxes=[box]).crops[0].label == "drink-can"
        values = [
            client.regress("cotton-moisture", rows, version="demo").predictions[0]["value"]
            for rows in (READING, [READING], f"{HEADER}\n{ROW}".encode())
        ]
        assert values[0] and len(set(values)) == 1
        assert client.model("waste-item") in client.models()
        assert "shanghai" in [city.name for city in client.cities().cities]
        with pytest.raises(SortlineError) as raised:
            client.sort(image[:3000])
        assert (raised.value.status, raised.value.code) == (400, "image_truncated")


def test_client_ignores_fields_added_by_newer_server(server):
    sort_body = server.post("/v1/sort?bin=other", content=encode_can_image()).json()
    cities_body = server.get("/v1/cities").json()
    item, city = sort_body["items"][0], cities_body["cities"][0]
    for document in sort_body, sort_body["audit"], item, item["name"], city, city["bins"]["other"]:
        document["added_later"] = 1
    sort_body["audit"]["reasons"].append("added_reason")
    responses = [(200, json.dumps(body).encode()) for body in (sort_body, cities_body)]
    with serve_responses(*responses) as newer_server, Client(newer_server.url) as client:
        response = client.sort(b"image")
        assert client.cities().cities[0].name == city["name"]
    assert (response.items[0].item, response.audit.reasons[-1]) == ("drink-can", "added_reason")


def test_retry_waits_for_retry_after():
    with (
        serve_responses((429, OVERLOADED_BODY), OK_RESPONSE) as server,
        Client(server.url) as client,
    ):
        start_time = time.monotonic()
        assert client.models() == [] and time.monotonic() - start_time >= 1


def test_async_client_retries_after_disconnect_and_502():
    with serve_responses(None, (502, b"<html>"), OK_RESPONSE) as server:
        assert asyncio.run(list_models_async(server.url)) == []


@pytest.mark.parametrize(
    ("responses", "expected_code"),
    [
        ([(503, OVERLOADED_BODY), (503, OVERLOADED_BODY)], "overloaded"),
        ([(422, OVERLOADED_BODY)], "overloaded"),
        ([(422, b'{"code": "added_later", "error": "Unsupported."}')], "added_later"),
        ([(200, b"<html>")], "unexpected_answer"),
    ],
)
def test_error_is_raised_when_not_retryable_or_retries_are_exhausted(responses, expected_code):
    with serve_responses(*responses) as server, pytest.raises(SortlineError) as raised:
        Client(server.url, retries=1).models()
    assert raised.value.code == expected_code and not server.remaining_responses


def test_retries_share_one_request_id():
    with serve_responses(*[None, OK_RESPONSE] * 3) as server, Client(server.url) as client:
        client.models()
        client.models()
        asyncio.run(list_models_async(server.url))
    assert server.request_ids[::2] == server.request_ids[1::2] and len(set(server.request_ids)) == 3


def test_feedback_is_not_retried_after_disconnect():
    with (
        serve_responses(None, OK_RESPONSE) as server,
        pytest.raises(SortlineError, match="No response"),
    ):
        Client(server.url).feedback(b"image", "drink-can")
    assert server.remaining_responses == [OK_RESPONSE]


def test_unsupported_proxy_scheme_raises_sortline_error(monkeypatch):
    monkeypatch.setenv("all_proxy", "socks4://user:secret@127.0.0.1:1080")
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(SortlineError, match="_proxy environment variable") as raised:
        Client()
    assert "secret" not in str(raised.value)


def test_client_imports_only_schemas_and_core_and_no_numeric_library():
    code = "import sys, sortline.client; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    packages = {name.split(".")[1] for name in modules if name.startswith("sortline.")}
    assert packages == {"client", "core", "schemas"}
    forbidden = {"numpy", "PIL", "python_calamine", "onnxruntime", "fastapi", "grpc", "av"}
    assert not forbidden & set(modules)
