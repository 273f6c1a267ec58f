"""The served files, the string tables and the API reference."""

import re
from typing import get_args

from playwright.sync_api import expect

from sortline.core.errors import ErrorCode
from sortline.schemas.cameras import CameraState
from sortline.schemas.events import EventState, EventType
from sortline.schemas.sorting import Reason
from sortline.schemas.webhooks import DeliveryState, MessageType
from tests.console.proxy import PREFIX
from tests.console.support import PHONE, assert_no_horizontal_overflow, get_headers, get_key
from tests.support import ROOT

STATIC_DIRECTORY = ROOT / "services/sortline/transports/http/console/static"


def test_only_static_files_are_served(server):
    for path in "routes.py", "..%2Froutes.py", "core/..%2F..%2Froutes.py", "core":
        assert server.get(f"/console/{path}").json()["code"] == "not_found"


def test_unchanged_file_returns_304(server):
    etag = server.get("/console/core/api.js").headers["etag"]
    assert server.get("/console/core/api.js", headers={"if-none-match": etag}).status_code == 304
    assert server.get("/console/app.js", headers={"if-none-match": etag}).status_code == 200


def test_preview_requires_the_infer_scope_and_a_valid_image(server):
    for headers, expected_code in [
        ({}, "unauthorized"),
        (get_headers("viewer"), "missing_scope"),
        (get_headers("inspector"), "not_an_image"),
    ]:
        response = server.post("/console/preview", content=b"text", headers=headers)
        assert response.json()["code"] == expected_code


def test_every_string_has_both_languages_with_the_same_placeholders(open_page):
    strings = open_page().evaluate("import('./console/core/i18n.js').then(i18n => i18n.STRINGS)")
    for key, (chinese, english) in strings.items():
        assert chinese and english, key
        assert set(re.findall(r"\{\w+}", chinese)) == set(re.findall(r"\{\w+}", english)), key

    source = "".join(path.read_text("utf-8") for path in STATIC_DIRECTORY.rglob("*.js"))
    reason_keys = {f"reason.{reason}" for part in get_args(Reason) for reason in get_args(part)}
    assert "reason.dark" in reason_keys
    assert reason_keys | set(re.findall(r'getText\("([\w.-]+)"', source)) <= strings.keys()
    enumerations = {
        "event_type": EventType,
        "event_state": EventState,
        "camera_state": CameraState,
        "delivery_state": DeliveryState,
        "message": MessageType,
    }
    for prefix, literal_type in enumerations.items():
        assert {f"{prefix}.{value}" for value in get_args(literal_type)} <= strings.keys()
    error_codes = {key.removeprefix("error.") for key in strings if key.startswith("error.")}
    assert error_codes - set(ErrorCode) == {"offline", "details"}


def test_api_reference_lists_every_route_and_calls_one(open_page, server):
    page, key = open_page("/docs", key_name=None, **PHONE), get_key("inspector")
    paths = server.get("/openapi.json").json()["paths"]
    expect(page.locator(".opblock")).to_have_count(sum(map(len, paths.values())))
    page.locator(".btn.authorize").click()
    page.get_by_label("auth-bearer-value").fill(key)
    page.get_by_label("Apply credentials").first.click()
    page.get_by_role("button", name="Close").first.click()
    operation = page.locator(".opblock", has=page.locator("[data-path='/v1/items']"))
    operation.locator(".opblock-summary-control").click()
    operation.get_by_placeholder("q", exact=True).fill("易拉罐")
    operation.get_by_role("button", name="Execute").click()
    expect(operation.locator(".request-url")).to_contain_text(f"{PREFIX}/v1/items")
    expected_response = re.compile('200.*"drink-can"', re.S)
    expect(operation.locator(".live-responses-table")).to_contain_text(expected_response)
    assert key not in operation.inner_text()
    assert_no_horizontal_overflow(page)
