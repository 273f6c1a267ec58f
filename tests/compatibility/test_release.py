"""Compatibility with a release: its stored data, its responses and its public names."""

import json
import shutil
from pathlib import Path

import pytest

from sortline.core.errors import ErrorCode
from sortline.settings import GatewaySettings, ServerSettings
from tests.compatibility import interface, responses
from tests.compatibility.responses import assert_matches_record
from tests.support import ROOT, parse_json_lines, run_cli
from tests.training.synthetic_images import get_cache_environment

FIXTURES = Path(__file__).with_name("0.1.0")
RECORDS = json.loads((FIXTURES / "answers.json").read_bytes())
# Now `missing_extra`. It was undocumented, and only the training commands raised it.
MERGED_ERROR_CODES = {"extra_missing"}


@pytest.fixture(scope="module")
def store_server(weights, tmp_path_factory):
    with responses.serve_store_copy(FIXTURES, tmp_path_factory.mktemp("compatibility")) as server:
        yield server


@pytest.fixture(scope="module")
def http_responses(store_server):
    return responses.collect_responses(store_server, FIXTURES)


@pytest.fixture(scope="module")
def current_names(store_server, http_responses):
    literals = interface.collect_string_literals(ROOT)
    names = interface.collect_interface(store_server, ROOT)
    names["error-codes"] = literals | set(ErrorCode) | MERGED_ERROR_CODES
    settings_fields = GatewaySettings.model_fields | ServerSettings.model_fields
    names["variables"] = literals | {f"SORTLINE_{field.upper()}" for field in settings_fields}
    return names | {"metric-names": literals}


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(FIXTURES / "store", tmp_path / "store")


def get_recorded_body(request):
    return RECORDS["http"][request]["body"]


@pytest.mark.parametrize("http_request", RECORDS["http"])
def test_response_matches_record(http_request, http_responses):
    assert_matches_record(http_responses[http_request], RECORDS["http"][http_request])


def test_report_of_released_results_log_matches_record(tmp_path):
    assert responses.collect_report_rows(FIXTURES, tmp_path) == RECORDS["report"]


def test_score_on_released_corrections_matches_record(weights, tmp_path):
    assert_matches_record(
        responses.evaluate_corrections(FIXTURES, tmp_path), RECORDS["corrections"]
    )


def test_label_matches_record_at_default_precision(weights, store):
    """The CPU's default is the stored INT8 graph, whose scores depend on the instruction set."""
    expected = get_recorded_body("POST /v1/models/water-surface/predict?version=1 bottles.png")
    image_path = FIXTURES / "inputs/bottles.png"
    (prediction,) = parse_json_lines(
        run_cli("predict", "water-surface", image_path, "--store", store)
    )
    assert (prediction["version"], prediction["label"]) == ("1", expected["label"])


def test_rollback_follows_stored_history(store):
    assert "builtin-1" in run_cli("models", "rollback", "waste-item", "--store", store).stdout


def test_training_keeps_added_item_and_corrections(weights, store, tmp_path):
    env = get_cache_environment(tmp_path) | {
        "SORTLINE_STORE": str(store),
        "SORTLINE_WEIGHTS": str(weights.parent),
    }
    run_cli("train", "waste-item", env=env)
    image_paths = [FIXTURES / "inputs/cone.png", FIXTURES / "inputs/corrected.png"]
    predictions = parse_json_lines(
        run_cli("predict", "waste-item", *image_paths, "--version=2", env=env)
    )
    assert [prediction["label"] for prediction in predictions] == ["traffic-cone", "sponge"]


def test_no_route_or_field_is_removed(store_server):
    released_document = json.loads((FIXTURES / "openapi.json").read_bytes())
    current_document = store_server.get("/openapi.json").json()
    removed_names = set(interface.list_openapi_names(released_document)).difference(
        interface.list_openapi_names(current_document)
    )
    assert sorted(removed_names) == []


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("interface/*.txt")), ids=lambda path: path.stem
)
def test_no_name_is_removed(path, current_names):
    removed_names = set(path.read_text("utf-8").splitlines()) - current_names[path.stem]
    assert sorted(removed_names) == []
