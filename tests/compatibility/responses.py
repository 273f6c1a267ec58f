"""The recorded requests, and the comparison of a response with its record."""

import re
import shutil
from contextlib import contextmanager
from html import unescape

import pytest

from tests.support import parse_json_lines, run_cli, start_server

# Absolute tolerances, for FP32 kernels that round differently on other CPUs.
VALUE_TOLERANCE = 0.01
BOX_TOLERANCE_PIXELS = 2

# Per-request identifiers, and text that may be reworded.
UNSTABLE_FIELDS = {"request_id", "rules_version", "error", "advice", "device"}

# Each is a route with its query, and the file in inputs/ to POST, or None for a GET.
# A request that names no version checks the store's default.json.
REQUESTS = [
    ("/v1/models/gate-2/predict", "disc.png"),
    ("/v1/models/water-surface/predict?version=1", "bottles.png"),
    ("/v1/models/waste-item/predict", "cone.png"),
    ("/v1/models/waste-item/predict?version=1", "corrected.png"),
    ("/v1/models/waste-item/predict?version=1&boxes=40,40,260,340", "sample.jpg"),
    ("/v1/models/cotton-moisture/predict?version=1", "cotton-moisture.csv"),
    ("/v1/models/waste-composition/predict?version=1", "waste-composition.csv"),
    ("/v1/sort?bin=recyclable&site=gate-3", "sample.jpg"),
    ("/v1/items?q=交通锥", None),
    ("/v2/models/gate-2", None),
    ("/v1/models/cotton-moisture/predict", "cotton-moisture.csv"),
    ("/v1/models/cotton-moisture/predict?version=1", "waste-composition.csv"),
    ("/v1/models/gate-2/predict?version=9", "disc.png"),
    ("/v1/models/gate-9/predict", "disc.png"),
    ("/v1/sort", "cotton-moisture.csv"),
    ("/v1/sort?city=atlantis", "sample.jpg"),
    ("/v1/sort?bin=gold", "sample.jpg"),
    ("/v1/sort?max_items=0", "sample.jpg"),
    ("/v1/feedback?item=sponge", "corrected.png"),
    ("/v1/sort", None),
    ("/v1/missing", None),
]


def format_request(route, file_name):
    return f"POST {route} {file_name}" if file_name else f"GET {route}"


@contextmanager
def serve_store_copy(fixtures, directory):
    store = shutil.copytree(fixtures / "store", directory / "store")
    options = ["--precision=fp32", "--feedback=off", "--pin=waste-detector=builtin-1"]
    with start_server("--store", store, *options) as server:
        yield server


def drop_unstable_fields(value):
    if isinstance(value, dict):
        return {
            key: drop_unstable_fields(field)
            for key, field in value.items()
            if key not in UNSTABLE_FIELDS
        }
    return list(map(drop_unstable_fields, value)) if isinstance(value, list) else value


def collect_responses(server, fixtures):
    responses = {}
    for route, file_name in REQUESTS:
        if file_name:
            response = server.post(route, content=(fixtures / "inputs" / file_name).read_bytes())
        else:
            response = server.get(route)
        responses[format_request(route, file_name)] = {
            "status": response.status_code,
            "body": drop_unstable_fields(response.json()),
        }
    return responses


def assert_matches_record(actual, expected, path="$"):
    """`actual` may have more fields than `expected`, but no list may change its length."""
    if isinstance(expected, dict):
        assert isinstance(actual, dict), path
        for key, value in expected.items():
            assert key in actual, f"{path}.{key} is missing"
            assert_matches_record(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert isinstance(actual, list) and len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_matches_record(actual[index], value, f"{path}[{index}]")
    elif ".box[" in path:
        assert actual == pytest.approx(expected, abs=BOX_TOLERANCE_PIXELS), path
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, abs=VALUE_TOLERANCE), path
    else:
        assert actual == expected, path


def collect_report_rows(fixtures, directory):
    """Return the cells of the report's summary tables, by section."""
    report = directory / "report.html"
    run_cli("report", fixtures / "results", "--timezone=Asia/Shanghai", "--out", report)
    sections = dict(
        re.findall(r'<section id="(\w+)"(.*?)</section>', report.read_text("utf-8"), re.S)
    )

    def list_cells(row):
        cells = re.findall(r"<td.*?</td>", row, re.S)
        return [text for cell in cells if (text := unescape(re.sub("<.*?>", "", cell)).strip())]

    return {
        name: [cells for row in sections[name].split("</tr>") if (cells := list_cells(row))]
        for name in ("categories", "materials", "sites", "days")
    }


def evaluate_corrections(fixtures, directory):
    """Evaluate the shipped classifier on the corrections, which reads every record and image."""
    corrections = shutil.copytree(fixtures / "corrections", directory / "corrections")
    options = ["--version=builtin-1", "--precision=fp32", "--data", corrections]
    (scores,) = parse_json_lines(run_cli("evaluate", "waste-item", *options))
    return {key: scores[key] for key in ("metric", "value", "samples")}
