import io
import json
from urllib.parse import unquote

import openpyxl
import pytest
from playwright.sync_api import sync_playwright

from tests.cli.blobs import create_image, publish_blob_models
from tests.inspections.support import encode_image
from tests.support import require_program, start_server

STREET, OTHER_STREET = "长宁区/新华街道", "长宁区/新华街道二"
MARKUP_SITE = '=1+1";<img src=x onerror=alert(1)>'
KEYS = {
    "supervisor": {"scopes": ["infer", "record", "read", "review"]},
    "contractor": {"scopes": ["read"], "sites": [STREET]},
    "inspector": {"scopes": ["infer", "record"]},
}
MAY = {"since": "2026-05-01", "until": "2026-06-01", "timezone": "Asia/Shanghai"}


def create_headers(key_name):
    return {"authorization": f"Bearer {key_name}-0123456789abcdef"}


def get_report(server, key_name="supervisor", **parameters):
    return server.get(
        "/v1/reports/sites", params=MAY | parameters, headers=create_headers(key_name)
    )


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server(request, tmp_path_factory):
    """A server with `KEYS`, four inspections in May in Shanghai, and one in June."""
    directory = tmp_path_factory.mktemp("reports")
    database_url = f"sqlite:///{directory}/sortline.db"
    if request.param == "postgresql":
        database_url = request.getfixturevalue("postgres_server").create_database()
    keys = [{"name": name, "key": f"{name}-0123456789abcdef", **KEYS[name]} for name in KEYS]
    (keys_path := directory / "keys.yaml").write_text(json.dumps({"keys": keys}))
    publish_blob_models(store := directory / "store")
    options = "--store", store, "--model=waste-detector", "--model=waste-item", "--feedback=off"
    storage_options = "--database", database_url, "--evidence", directory / "evidence"
    with start_server(*options, *storage_options, "--api-keys-file", keys_path) as server:
        for site, item, taken_at in [
            (f"{STREET}/站1", "fruit", "2026-04-30T16:00:00Z"),
            (f"{STREET}/站2", "drink-can", "2026-05-31T15:59:59Z"),
            (f"{STREET}/站2", "drink-can", "2026-05-31T16:00:00Z"),
            (f"{OTHER_STREET}/站3", "drink-can", "2026-05-02T00:00:00Z"),
            (MARKUP_SITE, "drink-can", "2026-05-02T00:00:00Z"),
        ]:
            server.post(
                "/v1/inspections",
                data={"bin": "kitchen", "site": site, "taken_at": taken_at},
                files={"image": encode_image(create_image(item))},
                headers=create_headers("inspector"),
            ).raise_for_status()
        yield server


def test_json_and_xlsx_have_equal_ranking(server):
    report = get_report(server).json()
    assert (report["since"], len(report["days"])) == ("2026-05-01T00:00:00+08:00", 31)
    rows = [(row["rank"], row["site"], row["pass_rate"]) for row in report["sites"]]
    assert rows == [
        (1, f"{STREET}/站1", 1),
        (2, MARKUP_SITE, 0),
        (2, f"{STREET}/站2", 0),
        (2, f"{OTHER_STREET}/站3", 0),
    ]
    sheet = openpyxl.load_workbook(io.BytesIO(get_report(server, format="xlsx").content)).active
    assert [row[:3] for row in list(sheet.values)[4:9]] == [*rows, (None, "Total", 0.25)]


def test_restricted_key_receives_only_its_sites(server):
    report = get_report(server, "contractor", site="长宁区").json()
    assert (report["site_filter"], report["totals"]["inspections"]) == ([STREET], 2)
    assert [row["site"] for row in report["subtotals"]] == [STREET]
    assert get_report(server, "contractor", site=OTHER_STREET).json()["sites"] == []
    html = get_report(server, "contractor", format="html").text
    assert html.count("<img") == 1 and OTHER_STREET not in html and "onerror" not in html
    assert get_report(server, "inspector").status_code == 403


def test_download_name_contains_no_special_character_from_site(server):
    response = get_report(server, format="xlsx", language="zh", site=MARKUP_SITE)
    assert unquote(response.headers["content-disposition"]) == (
        'attachment; filename="Site-ranking_2026-05-01_2026-05-31.xlsx"; '
        "filename*=UTF-8''点位排名_-1-1-img-src-x-onerror-alert-1-_2026-05-01_2026-05-31.xlsx"
    )


@pytest.mark.parametrize(
    "parameters",
    [
        {"format": "pdf"},
        {"language": "fr"},
        {"timezone": "Beijing"},
        {"since": "2026-07-01"},
        {"until": "9999-12-31"},
        {"site": "a\r\nb"},
        {"sites": "a"},
    ],
)
def test_invalid_parameter_returns_422(server, parameters):
    assert get_report(server, **parameters).status_code == 422


@pytest.mark.parametrize("server", ["sqlite"], indirect=True)
def test_page_fits_phone_width_and_loads_every_image(server):
    html = get_report(server, format="html").text
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require_program("chromium"))
        page = browser.new_page(viewport={"width": 320, "height": 640}, offline=True)
        page.set_content(html)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [560] * 3
        assert page.locator("#sites bdi").nth(1).inner_text() == MARKUP_SITE
        assert page.locator("#sites [data-label=Hazardous]").first.is_visible()
