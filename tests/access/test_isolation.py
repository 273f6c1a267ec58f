"""Generated requests to every route, which must return no data outside the key's permissions."""

import base64
import html
import io
import re
from collections import Counter
from itertools import product
from unittest.mock import MagicMock

import openpyxl
import pytest
from fastapi.routing import iter_route_contexts
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sortline.core.access import Principal, normalize_site
from sortline.transports.http.app import create_app
from sortline.transports.http.routing import PublicRoute
from tests.access.district import (
    KEY_SITES,
    PLAIN_KEYS,
    ROOT_KEY,
    SCOPE_SETS,
    SCOPES,
    SITES,
    YAML_KEYS,
    District,
    get_image_width,
    is_within,
    start_keyed_server,
)

ROUTES = {
    f"{method} {route.path_format}": route
    for route in iter_route_contexts(create_app(MagicMock(), MagicMock(), "off").routes)
    for method in sorted(route.methods)
}
PUBLIC_ROUTES = {
    *("GET /", "GET /console/{name}", "GET /docs", "GET /openapi.json"),
    *("GET /console/swagger/bundle.js", "GET /console/swagger/style.css"),
    *("GET /healthz", "GET /readyz", "GET /v2/health/live", "GET /v2/health/ready", "GET /metrics"),
}
# A key needs one of the listed scopes.
EXPECTED_SCOPES = {
    "POST /v1/sort": ["infer"],
    "POST /v1/audit": ["infer"],
    "POST /console/preview": ["infer"],
    "POST /v1/models/{name}/predict": ["infer"],
    "POST /v1/models/{name}/table": ["infer"],
    "POST /v2/models/{name}/infer": ["infer"],
    "POST /v2/models/{name}/versions/{version}/infer": ["infer"],
    "POST /v1/feedback": ["record"],
    "DELETE /v1/feedback/{id}": ["record", "admin"],
    "POST /v1/inspections": ["record"],
    "GET /v1/inspections": ["read"],
    "GET /v1/inspections/{id}": ["read"],
    "GET /v1/inspections/{id}/image": ["read"],
    "PATCH /v1/inspections/{id}": ["review"],
    "DELETE /v1/inspections/{id}": ["admin"],
    "GET /v1/sites": ["read"],
    "GET /v1/reports/sites": ["read"],
    "GET /v1/cameras": ["read"],
    "GET /v1/cameras/{id}": ["read"],
    "GET /v1/cameras/{id}/frame": ["read"],
    "GET /v1/events": ["read"],
    "GET /v1/events/revision": ["read"],
    "GET /v1/events/{id}": ["read"],
    "GET /v1/events/{id}/image": ["read"],
    "PATCH /v1/events/{id}": ["review"],
    "DELETE /v1/events/{id}": ["admin"],
    "GET /v1/webhooks/deliveries": ["admin"],
    "POST /v1/webhooks/deliveries/retry": ["admin"],
    "POST /v1/webhooks/deliveries/{id}/retry": ["admin"],
    "GET /v1/storage": SCOPES,
    "GET /v1/me": SCOPES,
    "GET /v1/feedback": SCOPES,
    "GET /v1/cities": SCOPES,
    "GET /v1/items": SCOPES,
    "GET /v1/models": SCOPES,
    "GET /v1/models/{name}": SCOPES,
    "GET /v2": SCOPES,
    "GET /v2/models/{name}": SCOPES,
    "GET /v2/models/{name}/ready": SCOPES,
    "GET /v2/models/{name}/versions/{version}": SCOPES,
    "GET /v2/models/{name}/versions/{version}/ready": SCOPES,
}
ROUTE_CHECKS = {}


def register_check(route):
    """Register the function that sends a request to `route` and asserts its exact result."""
    return lambda check_route: ROUTE_CHECKS.setdefault(route, check_route)


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def district(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("district")
    url = f"sqlite:///{directory}/sortline.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres_server").create_database()
    with start_keyed_server(directory, "--database", url) as server:
        yield District(server)


def send_request(district, route, key, record, **arguments):
    """Send a request about `record`, and assert that the response has no inaccessible record."""
    method, template = route.split()
    record_id = record.correction_id if "feedback" in template else record.id
    path_values = {"{name}": "waste-item", "{version}": "1"}
    path = re.sub(r"\{.*?\}", lambda match: path_values.get(match[0], record_id), template)
    arguments = {"headers": key.headers if key else {}} | arguments
    response = district.server.request(method, path, **arguments)
    assert response.status_code < 500, response.text
    is_create = route == "POST /v1/inspections"  # the response echoes the request's marker
    for stored_record in district.records:
        if not (key and key.can_access_record(stored_record)):
            identifiers = {stored_record.id, stored_record.correction_id, stored_record.marker}
            identifiers -= {record.marker if is_create else record_id}  # a 404 error quotes the ID
            assert not [text for text in identifiers if text.encode() in response.content]
    return response


def get_outcome(response):
    return response.status_code, response.json()["code"] if response.is_error else None


def get_site_path(site):
    return "/".join(SITES[site]) or None


def test_every_route_is_public_or_declares_expected_scopes():
    public_routes = {
        name for name, route in ROUTES.items() if isinstance(route.original_route, PublicRoute)
    }
    assert public_routes == PUBLIC_ROUTES
    assert {
        name: set(vars(route.endpoint).get("policy_fields", {}).get("scopes", ()))
        for name, route in ROUTES.items()
        if name not in public_routes
    } == {name: set(scopes) for name, scopes in EXPECTED_SCOPES.items()}


def test_every_route_rejects_missing_key_and_every_missing_scope(district):
    record = district.records[0]
    for route in ROUTES:
        response = send_request(district, route, None, record)
        assert (response.status_code == 401) == (route not in PUBLIC_ROUTES), route
        allowed_scopes = () if route in PUBLIC_ROUTES else EXPECTED_SCOPES.get(route, ["admin"])
        other_scopes = tuple(scope for scope in SCOPES if scope not in allowed_scopes)
        if allowed_scopes and other_scopes:
            response = send_request(district, route, YAML_KEYS[other_scopes, None], record)
            assert get_outcome(response) == (403, "missing_scope"), route


@pytest.mark.parametrize("route", [route for route in ROUTES if route not in PUBLIC_ROUTES])
def test_route_returns_only_data_that_key_may_access(district, route):
    allowed_scopes = set(EXPECTED_SCOPES.get(route, ["admin"]))

    def check_request(key, record, site):
        if allowed_scopes.isdisjoint(key.scopes):
            response = send_request(district, route, key, record)
            assert get_outcome(response) == (403, "missing_scope")
        elif route in ROUTE_CHECKS:
            ROUTE_CHECKS[route](district, route, key, record, site)
        else:
            assert send_request(district, route, key, record).status_code not in (401, 403)

    @settings(
        derandomize=True,
        max_examples=60 if route in ROUTE_CHECKS else 8,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(
        st.sampled_from(PLAIN_KEYS)
        | st.tuples(st.sampled_from(SCOPE_SETS), st.sampled_from(KEY_SITES)).map(YAML_KEYS.get),
        st.data(),
    )
    def check_generated_request(key, data):
        visible_records = district.list_visible_records(key) or district.records
        record = data.draw(st.sampled_from(district.records) | st.sampled_from(visible_records))
        check_request(key, record, data.draw(st.sampled_from([None, record.site, *SITES])))

    check_generated_request()


@pytest.mark.parametrize("route", ["GET /v1/inspections", "GET /v1/sites", "GET /v1/reports/sites"])
def test_unfiltered_query_is_exact_for_every_key_site(district, route):
    for key in *PLAIN_KEYS, *(YAML_KEYS[("read",), sites] for sites in KEY_SITES):
        ROUTE_CHECKS[route](district, route, key, district.records[0], None)


def test_image_is_readable_only_within_site_for_every_key_site_and_record(district):
    for sites, record in product(KEY_SITES, district.records):
        key = YAML_KEYS[("read",), sites]
        check_image(district, "GET /v1/inspections/{id}/image", key, record, None)


def test_principal_can_access_only_sites_within_its_own():
    for root, site in product(filter(None, SITES), SITES):
        principal = Principal("east", sites=(normalize_site(root),))
        assert principal.can_access_site(site) == is_within(site, root), (root, site)


@register_check("GET /v1/me")
def check_permissions(district, route, key, record, site):
    assert send_request(district, route, key, record).json() == {
        "name": key.name,
        "scopes": list(key.scopes),
        "sites": key.sites and sorted(map(get_site_path, key.sites)),
        "own_records_only": key.is_plain,
        "stores_inspections": True,
    }


@register_check("POST /v1/sort")
@register_check("POST /v1/feedback")
def check_upload(district, route, key, record, site):
    query = {"item": "foil"} if "feedback" in route else {}
    response = send_request(district, route, key, record, **record.build_upload(**query))
    is_allowed = record.site is None or key.can_access_site(record.site)
    assert get_outcome(response) == ((200, None) if is_allowed else (403, "forbidden_site"))


@register_check("DELETE /v1/feedback/{id}")
def check_correction_deletion(district, route, key, record, site):
    is_allowed = key == record.owner or ("admin" in key.scopes and key.can_access_record(record))
    response = send_request(district, route, key, record)
    assert get_outcome(response) == ((200, None) if is_allowed else (404, "unknown_correction"))
    assert send_request(district, route, ROOT_KEY, record).is_error == is_allowed
    district.create_correction(record)


@register_check("POST /v1/inspections")
def check_idempotent_replay(district, route, key, record, site):
    response = send_request(district, route, key, record, **record.build_inspection_request(key))
    if not key.can_access_site(record.site):
        assert get_outcome(response) == (403, "forbidden_site")
    elif key == record.owner:
        assert (response.status_code, response.json()["id"]) == (200, record.id)
    else:
        assert (response.status_code, response.json()["created_by"]) == (201, key.name)
        path = f"/v1/inspections/{response.json()['id']}"
        district.server.delete(path, headers=ROOT_KEY.headers).raise_for_status()


def send_record_request(district, route, key, record, **arguments):
    """Return the response, which for an inaccessible record must be that of an unknown one."""
    response = send_request(district, route, key, record, **arguments)
    is_visible = key.can_access_record(record)
    assert get_outcome(response) == ((200, None) if is_visible else (404, "unknown_inspection"))
    return response


@register_check("GET /v1/inspections/{id}")
def check_inspection(district, route, key, record, site):
    if (response := send_record_request(district, route, key, record)).is_success:
        assert response.json()["site"] == get_site_path(record.site)


@register_check("GET /v1/inspections/{id}/image")
def check_image(district, route, key, record, site):
    if (response := send_record_request(district, route, key, record)).is_success:
        assert get_image_width(response.content) == record.image_width
        assert re.search("private|no-store", response.headers["cache-control"])


@register_check("PATCH /v1/inspections/{id}")
def check_review(district, route, key, record, site):
    review = {"verdict": "fail", "note": "Confirmed."}
    response = send_record_request(district, route, key, record, json=review)
    stored = send_request(district, "GET /v1/inspections/{id}", ROOT_KEY, record).json()
    assert (key.name in [review["created_by"] for review in stored["reviews"]]) == (
        response.is_success
    )


@register_check("DELETE /v1/inspections/{id}")
def check_inspection_deletion(district, route, key, record, site):
    is_deleted = send_record_request(district, route, key, record).is_success
    image_response = send_request(district, "GET /v1/inspections/{id}/image", ROOT_KEY, record)
    assert image_response.is_error == is_deleted
    if is_deleted:
        district.create_inspection(record)


@register_check("GET /v1/inspections")
def check_pages(district, route, key, record, site):
    query, actual_ids = {"limit": 7} | ({"site": site} if site else {}), []
    while query.get("cursor", True):
        page = send_request(district, route, key, record, params=query).json()
        actual_ids += [inspection["id"] for inspection in page["inspections"]]
        query["cursor"] = page["next_cursor"]
    expected_ids = [record.id for record in district.list_visible_records(key, site)]
    assert sorted(actual_ids) == sorted(expected_ids)


@register_check("GET /v1/sites")
def check_sites(district, route, key, record, site):
    expected_paths = {get_site_path(record.site) for record in district.list_visible_records(key)}
    actual_paths = send_request(district, route, key, record).json()["sites"]
    assert actual_paths == sorted(expected_paths - {None})


@register_check("GET /v1/reports/sites")
def check_report(district, route, key, record, site):
    def get_report(report_format):
        query = {"format": report_format, "language": "en"} | ({"site": site} if site else {})
        return send_request(district, route, key, record, params=query).raise_for_status()

    records = district.list_visible_records(key, site)
    report = get_report("json").json()
    expected_counts = Counter(get_site_path(record.site) for record in records)
    assert {row["site"]: row["inspections"] for row in report["sites"]} == expected_counts
    assert report["totals"]["inspections"] == len(records)
    assert sum(day["inspections"] for day in report["days"]) == len(records)
    for row in report["subtotals"]:
        segments = tuple(row["site"].split("/"))
        prefixes = [SITES[record.site][: len(segments)] for record in records]
        assert row["inspections"] == prefixes.count(segments)

    page = get_report("html").text
    thumbnails = re.findall(r"data:image/(?:jpeg|png|webp);base64,([\w+/=]+)", page)
    thumbnail_widths = {get_image_width(base64.b64decode(text)) for text in thumbnails}
    assert thumbnail_widths <= {record.image_width for record in records}
    assert bool(thumbnails) == bool(records)

    workbook = openpyxl.load_workbook(io.BytesIO(get_report("xlsx").content))
    cells = {cell for sheet in workbook for row in sheet.values for cell in row}
    page_texts = set(map(html.unescape, re.findall(r">([^<>]+)<", page)))
    named_sites = [site, *(key.sites or ()), *(record.site for record in records)]
    known_paths = {
        "/".join(SITES[site][start:end])
        for site in named_sites
        for start in range(3)
        for end in range(4)
    }
    hidden_paths = set(map(get_site_path, SITES)) - known_paths - {None, "None", "%"}
    assert not hidden_paths & (cells | page_texts)
