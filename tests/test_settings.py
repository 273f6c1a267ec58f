"""Server settings from options and environment variables."""

import os

import pytest
from pydantic import ValidationError

from sortline.cli.main import create_cli
from sortline.core.errors import SortlineError
from sortline.model_server import app as model_server_app
from sortline.settings import GatewaySettings, ServerSettings


def test_option_overrides_variable_and_list_variables_are_split(monkeypatch, tmp_path):
    paths = [tmp_path / "east district", tmp_path / "west"]
    for path in paths:
        path.mkdir()
    monkeypatch.setenv("SORTLINE_CITIES", os.pathsep.join(map(str, paths)))
    monkeypatch.setenv("SORTLINE_RATE_LIMIT", "5 east=2")
    monkeypatch.setenv("SORTLINE_MODEL", "waste-item")
    monkeypatch.setenv("SORTLINE_NO_CACHE", "1")
    monkeypatch.setenv("SORTLINE_REDIS", "")
    received_settings = []
    monkeypatch.setattr(model_server_app, "run_model_server", received_settings.append)
    create_cli()(
        ["serve", "--model=a", "--model=b", "--port=0", "--no-auth"], standalone_mode=False
    )

    (settings,) = received_settings
    assert (settings.model, settings.cities, settings.redis) == (["a", "b"], paths, None)
    assert (settings.no_cache, settings.no_auth, settings.get_grpc_port()) == (True, True, 0)
    assert settings.parse_rate_limits() == {"": 5, "east": 2}


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ({"port": 65536}, "port"),
        ({"timeout": "inf"}, "timeout"),
        ({"tls_cert": __file__}, "together"),
        ({"cities": ["missing.yaml"]}, "missing.yaml does not exist"),
    ],
)
def test_invalid_setting_is_rejected(values, expected_message):
    with pytest.raises(ValidationError, match=expected_message):
        ServerSettings(**values)


def test_malformed_entry_error_names_option_and_value():
    with pytest.raises(SortlineError, match=r"--canary takes .* 'colours=2:1\.5'"):
        ServerSettings(canary=["colours=2:1.5"]).parse_canaries()


def test_secrets_are_absent_from_repr(monkeypatch):
    for name in "API_KEYS", "REDIS_PASSWORD", "BACKEND_KEY":
        monkeypatch.setenv(f"SORTLINE_{name}", "east:hunter2")
    settings = GatewaySettings(backend=["colours=localhost:8001"])
    assert settings.parse_backend_key() == "east:hunter2"
    assert "hunter2" not in repr(settings)
