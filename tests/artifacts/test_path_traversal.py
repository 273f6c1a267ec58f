"""Model names and versions are never resolved as file paths."""

import pytest

from tests.grpc_client import infer_over_grpc
from tests.support import run_cli

REGRESSOR = "cotton-moisture"


@pytest.mark.parametrize(
    ("model", "version"), [(f"../shipped/{REGRESSOR}", "demo"), (REGRESSOR, f"../{REGRESSOR}/demo")]
)
def test_model_lookup_fails_when_name_or_version_is_relative_path(server, model, version):
    quoted_model, quoted_version = (text.replace("/", "%2F") for text in (model, version))
    for url in (
        f"/v1/models/{quoted_model}/predict?version={quoted_version}",
        f"/v2/models/{quoted_model}/infer",
    ):
        body = {"inputs": [], "parameters": {"version": version}}
        assert server.post(url, json=body).status_code in (404, 422)
    error_body = infer_over_grpc(server, model, {"humidity_pct": [65]}, version)
    assert error_body["code"] in ("unknown_model", "unknown_version")
    assert ".." in run_cli("predict", model, "day.csv", "--version", version, exit_code=1).stderr
