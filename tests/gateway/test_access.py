import json
import ssl
import subprocess
import time

import grpc
import pytest

from sortline.protocol.stubs import create_stub, get_message_class
from tests.gateway.traffic import (
    PREDICT_PATH,
    create_unique_image,
    get_model_server_options,
    get_red_image,
)
from tests.support import (
    get_free_port,
    get_metric,
    require_program,
    run_cli,
    start_gateway,
    start_server,
    wait_until,
)

KEYS = {"SORTLINE_API_KEYS": "east:secret-one, west:secret-two"}
MODEL_SERVER_KEYS = {"SORTLINE_API_KEYS": "gateway:secret-three"}
BACKEND_KEY = {"SORTLINE_BACKEND_KEY": "secret-three"}


def create_bearer_header(key):
    return {"authorization": f"Bearer {key}"}


def get_model_name_over_grpc(channel, headers):
    """Return the name from ModelMetadata, or the gRPC status code if the call fails."""
    try:
        request = get_message_class("inference.ModelMetadataRequest")(name="colours")
        get_metadata = create_stub(channel, "inference.GRPCInferenceService.ModelMetadata")
        return get_metadata(request, metadata=list(headers.items()), timeout=30).name
    except grpc.RpcError as error:
        return error.code().name


def test_api_keys_are_required_on_http_grpc_and_backend_and_never_logged(colour_store):
    log_options = "--log-format", "json"
    with (
        start_server(
            *get_model_server_options(colour_store), *log_options, env=MODEL_SERVER_KEYS
        ) as model_server,
        start_gateway(
            [("colours", model_server.grpc)], *log_options, env=KEYS | BACKEND_KEY
        ) as gateway,
        grpc.insecure_channel(gateway.grpc) as channel,
    ):
        for headers in (
            {},
            create_bearer_header("secret"),
            create_bearer_header("secret-three"),
            {"x-api-key": "east"},
        ):
            for path in PREDICT_PATH, "/v1/sort", "/v1/feedback", "/v2/models/colours/infer":
                assert gateway.post(path, headers=headers).json()["code"] == "unauthorized"
            assert gateway.get("/v1/models", headers=headers).status_code == 401
            assert get_model_name_over_grpc(channel, headers) == "UNAUTHENTICATED"
        for headers in create_bearer_header("secret-one"), {"x-api-key": "secret-two"}:
            assert get_model_name_over_grpc(channel, headers) == "colours"
            traced_headers = headers | {"x-request-id": "truck-7"}
            response = gateway.post(
                PREDICT_PATH, content=create_unique_image(), headers=traced_headers
            )
            assert response.json()["label"] == "red"
        for path in "/healthz", "/readyz", "/metrics", "/v2/health/ready", "/openapi.json":
            assert gateway.get(path).status_code == 200
        response = model_server.post(PREDICT_PATH, headers=create_bearer_header("secret-one"))
        assert response.status_code == 401

        with start_gateway([("colours", model_server.grpc)]) as keyless_gateway:
            assert keyless_gateway.post(PREDICT_PATH, content=get_red_image()).status_code == 503
            assert "valid key" in keyless_gateway.log()
        for server, names in (gateway, ["east", "west"]), (model_server, ["gateway"] * 2):
            lines = [json.loads(line) for line in server.log().splitlines()]
            assert [line["key"] for line in lines if line.get("request_id") == "truck-7"] == names
            assert "secret" not in server.log() + server.get("/metrics").text


def test_rate_limit_is_shared_through_redis_and_enforced_locally_during_outage(
    colour_store, redis_server
):
    limit_options = "--redis", redis_server.url, "--rate-limit", "east=2"
    options = *get_model_server_options(colour_store), *limit_options

    def get_cities(server, key="secret-one"):
        return server.get("/v1/cities", headers=create_bearer_header(key))

    def get_statuses(*servers, key="secret-one"):
        return [get_cities(server, key).status_code for server in servers]

    with (
        start_server(*options, env=KEYS) as first_server,
        start_server(*options, env=KEYS) as second_server,
    ):

        def is_limit_shared():
            time.sleep(1 - time.time() % 1)  # align with the start of a rate-limit window
            return get_statuses(first_server, first_server, second_server) == [200, 200, 429]

        wait_until(is_limit_shared)
        assert get_statuses(*[first_server] * 10, key="secret-two") == [200] * 10
        redis_server.kill()
        error_response = wait_until(
            lambda: (response := get_cities(first_server)).is_error and response
        )
        assert error_response.json()["code"] == "rate_limited"
        assert error_response.headers["retry-after"] == "1"


@pytest.mark.parametrize(
    ("arguments", "env", "expected_message"),
    [
        (["--host", "0.0.0.0"], {}, "--no-auth"),
        ([], {"SORTLINE_API_KEYS": "secret-without-a-name"}, "API key 1 is not NAME:KEY"),
        (["--rate-limit", "north=5"], KEYS, "north"),
        (["--redis", "secret@somewhere"], {}, "redis://"),
        (["--redis", "redis://:secret@127.0.0.1:1?ssl_ca_certs=file"], {}, "rediss://"),
        (["--tls-cert", __file__, "--tls-key", __file__], {}, "PEM"),
    ],
)
def test_serve_exits_when_setting_is_unsafe_or_invalid(arguments, env, expected_message):
    result = run_cli("serve", "--port=0", "--model=none", *arguments, env=env, exit_code=1)
    assert expected_message in result.stderr and "secret" not in result.stderr


def test_tls_works_on_http_grpc_backend_and_redis_connections(colour_store, redis_server, tmp_path):
    cert_path, key_path, port = tmp_path / "cert.pem", tmp_path / "key.pem", get_free_port()
    subprocess.run(
        [
            *(require_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"),
            *("-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"),
            *("-out", cert_path, "-keyout", key_path),
        ],
        check=True,
        capture_output=True,
    )
    redis_server.kill()
    redis_tls_options = "--tls-cert-file", cert_path, "--tls-key-file", key_path
    redis_server.start("--tls-port", port, *redis_tls_options, "--tls-auth-clients", "no")
    tls_options = "--tls-cert", cert_path, "--tls-key", key_path
    ssl_context = ssl.create_default_context(cafile=cert_path)
    with (
        start_server(
            *get_model_server_options(colour_store), *tls_options, verify=ssl_context
        ) as model_server,
        start_gateway(
            [("colours", model_server.grpc.replace("127.0.0.1", "localhost"))],
            *tls_options,
            f"--backend-ca={cert_path}",
            f"--redis=rediss://127.0.0.1:{port}?ssl_ca_certs={cert_path}",
            env={"SORTLINE_REDIS_PASSWORD": redis_server.password},
            verify=ssl_context,
        ) as gateway,
        grpc.secure_channel(
            gateway.grpc, grpc.ssl_channel_credentials(cert_path.read_bytes())
        ) as channel,
    ):
        assert gateway.base_url.scheme == "https"
        assert gateway.post(PREDICT_PATH, content=get_red_image()).json()["label"] == "red"
        assert get_model_name_over_grpc(channel, {}) == "colours"
        assert get_metric(gateway, "sortline_redis_up") == 1
