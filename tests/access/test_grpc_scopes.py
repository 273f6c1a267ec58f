"""The scopes of every gRPC method, and the sites that a key may write to the results log."""

import grpc
import pytest

from sortline.protocol.stubs import POOL, create_stub, get_message_class
from sortline.results.reader import ResultReader
from tests.access.district import ROOT_KEY, SCOPES, YAML_KEYS, Record, start_keyed_server

SERVICES = "inference.GRPCInferenceService", "sortline.Sorting", "sortline.Relay"
METHODS = [method for name in SERVICES for method in POOL.FindServiceByName(name).methods]
PUBLIC_METHODS = "ServerLive", "ServerReady"
METADATA_METHODS = "ServerMetadata", "ModelReady", "ModelMetadata"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with start_keyed_server(tmp_path_factory.mktemp("server"), "--database=off") as server:
        yield server


def call_method(server, method_name, headers, **fields):
    """Return the code of the call's error or of its first streamed error, or None."""
    method = POOL.FindMethodByName(method_name)
    request = get_message_class(method.input_type.full_name)(**fields)
    with grpc.insecure_channel(server.grpc) as channel:
        stub, options = create_stub(channel, method_name), {"metadata": [*headers.items()]}
        try:
            if method.client_streaming:
                responses = list(stub(iter([request]), timeout=60, **options))
                return responses[0].error.code or None if method.name == "SortFrames" else None
            stub(request, timeout=60, **options)
        except grpc.RpcError as error:
            code = dict(error.trailing_metadata())["x-error-code"]
            is_forbidden = code in ("missing_scope", "forbidden_site")
            assert (error.code() == grpc.StatusCode.PERMISSION_DENIED) == is_forbidden
            return code
    return None


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_method_requires_infer_scope_unless_it_returns_metadata(server, method):
    is_public = method.name in PUBLIC_METHODS
    assert call_method(server, method.full_name, {}) == (None if is_public else "unauthorized")
    for scope in SCOPES:
        code = call_method(server, method.full_name, YAML_KEYS[(scope,), None].headers)
        is_allowed = is_public or method.name in METADATA_METHODS or scope == "infer"
        assert (code != "missing_scope") == is_allowed, scope


def test_me_reports_that_inspections_are_off(server):
    assert server.get("/v1/me", headers=ROOT_KEY.headers).json()["stores_inspections"] is False


def test_results_log_has_no_site_outside_key_sites(tmp_path):
    headers = YAML_KEYS[("infer",), ("east",)].headers
    image = Record(0, None, ROOT_KEY).build_upload()["content"]
    with start_keyed_server(tmp_path, "--database=off") as server:
        for site, log, expected_code in (
            ("east/1", True, None),
            ("eastern", True, "forbidden_site"),
            ("east\0", True, "forbidden_site"),
            ("west", False, None),
        ):
            fields = {"site": site, "log": log}
            response = server.post("/v1/sort", params=fields, content=image, headers=headers)
            assert response.json().get("code") == expected_code
            for method_name in "sortline.Sorting.Sort", "sortline.Sorting.SortFrames":
                code = call_method(server, method_name, headers, image=image, **fields)
                assert code == expected_code
        server.process.terminate()
        server.process.wait()
    assert [record.site for record in ResultReader([str(tmp_path / "results")])] == ["east/1"] * 3
