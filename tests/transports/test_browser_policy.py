"""Cross-site writes, DNS rebinding and CORS."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright

from sortline.core.errors import SortlineError
from sortline.transports.http.browser_policy import BrowserPolicy
from tests.images import encode_can_image
from tests.support import require_program, start_server

FEEDBACK_PATH = "/v1/feedback?item=foil"
ALLOWED_ORIGIN = "https://app.example.org"


@pytest.fixture(scope="module")
def page_port(tmp_path_factory):
    """The port of another site, which serves an empty directory listing."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path_factory.mktemp("site"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield site.server_port
        site.shutdown()


@pytest.fixture(scope="module")
def keyless_server(tmp_path_factory, page_port):
    directory = tmp_path_factory.mktemp("feedback")
    env = {
        "SORTLINE_ALLOW_ORIGIN": f"{ALLOWED_ORIGIN}:443/ http://localhost:{page_port}",
        "SORTLINE_ALLOW_HOST": "Sortline.example.org",
    }
    with start_server("--model=cotton-moisture", "--feedback", directory, env=env) as client:
        client.count_corrections = lambda: len(list(directory.glob("corrections/*")))
        yield client


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"origin": "https://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": f"{ALLOWED_ORIGIN}.other.example"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"origin": "http://localhost:1", "sec-fetch-site": "same-site"}, 403),
        ({}, 200),
        ({"origin": "http://localhost:8000", "host": "localhost:8000"}, 200),
        ({"origin": "https://proxy.example", "sec-fetch-site": "same-origin"}, 200),
        ({"origin": ALLOWED_ORIGIN, "sec-fetch-site": "cross-site"}, 200),
    ],
    ids=str,
)
def test_write_succeeds_only_from_same_or_allowed_origin(keyless_server, headers, expected_status):
    initial_count = keyless_server.count_corrections()
    assert (
        keyless_server.post(FEEDBACK_PATH, content=encode_can_image(), headers=headers).status_code
        == expected_status
    )
    assert keyless_server.count_corrections() - initial_count == (expected_status == 200)


def test_write_routes_return_403_when_origin_is_foreign(keyless_server):
    for method, path in [
        ("POST", "/v1/sort"),
        ("POST", "/v2/models/cotton-moisture/infer"),
        ("DELETE", "/v1/feedback/1"),
    ]:
        response = keyless_server.request(method, path, headers={"origin": "https://other.example"})
        assert (response.status_code, response.json()["code"]) == (403, "forbidden_origin")
        assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize(
    "host",
    [
        "other.example",
        "localhost.other.example",
        "127.0.0.1.other.example",
        "192.0.2.1",
        "a@localhost",
    ],
)
def test_every_route_returns_403_when_host_is_foreign(keyless_server, host):
    for path in "/", "/v1/models", "/metrics", "/healthz":
        response = keyless_server.get(path, headers={"host": host})
        assert (response.status_code, response.json()["code"]) == (403, "forbidden_host")


@pytest.mark.parametrize("host", ["LOCALHOST.:9", "[::1]:8000", "sortline.example.org:443"])
def test_loopback_and_allowed_hosts_are_accepted(keyless_server, host):
    assert keyless_server.get("/v1/models", headers={"host": host}).status_code == 200


def test_public_listener_accepts_ip_addresses_and_rejects_foreign_hostnames():
    policy = BrowserPolicy(has_keys=False, listen_host="0.0.0.0", is_loopback=False)
    for host in "10.42.0.7:8000", "192.168.1.20", "[fd00::7]:8000":
        policy.check_request("POST", {"host": host, "origin": f"http://{host}"})
    with pytest.raises(SortlineError, match="--allow-host"):
        policy.check_request("GET", {"host": "other.example"})


@pytest.mark.parametrize(
    "setting",
    [
        {"allowed_origins": ["app.example.org"]},
        {"allowed_origins": ["https://app.example.org/page"]},
        {"allowed_origins": ["https://*.example.org"]},
        {"allowed_hosts": ["https://sortline.example.org"]},
        {"allowed_hosts": [""]},
    ],
    ids=str,
)
def test_policy_rejects_malformed_allowlist_entry(setting):
    with pytest.raises(SortlineError, match=r"--allow-\w+ takes"):
        BrowserPolicy(has_keys=False, listen_host="127.0.0.1", is_loopback=True, **setting)


def test_server_with_keys_accepts_any_host_and_unauthenticated_preflight():
    options = "--model=cotton-moisture", "--allow-origin", ALLOWED_ORIGIN
    with start_server(*options, env={"SORTLINE_API_KEYS": "app:secret"}) as client:
        client.headers.update({"host": "gateway.city.svc", "origin": ALLOWED_ORIGIN})
        assert client.get("/v1/models", headers={"x-api-key": "secret"}).status_code == 200
        response = client.post("/v1/sort")
        assert response.status_code == 401
        assert response.headers["access-control-allow-origin"] == ALLOWED_ORIGIN
        client.headers["access-control-request-method"] = "POST"
        client.headers["access-control-request-headers"] = "authorization"
        preflight = client.options("/v1/sort")
        assert preflight.is_success
        assert preflight.headers["access-control-allow-headers"] == "authorization"
        assert (
            client.options("/v1/sort", headers={"origin": "https://x.example"}).status_code == 403
        )


def test_chromium_writes_only_from_allowed_origin(keyless_server, page_port):
    post_image_script = """async ([url, bytes, options]) => {
        const body = new Uint8Array(bytes);
        const response = await fetch(url, {method: "POST", body, ...options});
        return response.headers.get("x-request-id");
    }"""
    request = [str(keyless_server.base_url.join(FEEDBACK_PATH)), list(encode_can_image())]
    initial_count, executable = keyless_server.count_corrections(), require_program("chromium")
    flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable, args=flags).new_page()
        page.goto(f"http://127.0.0.1:{page_port}")
        page.evaluate(post_image_script, [*request, {"mode": "no-cors"}])
        assert keyless_server.count_corrections() == initial_count
        page.goto(f"http://localhost:{page_port}")
        assert (
            page.evaluate(post_image_script, [*request, {"headers": {"x-request-id": "a"}}]) == "a"
        )
        assert keyless_server.count_corrections() == initial_count + 1
