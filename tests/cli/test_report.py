import re
from datetime import datetime
from html import unescape

import openpyxl
import pytest

from sortline.cli.report import write_report
from sortline.core.errors import SortlineError
from sortline.results.export import export_results
from sortline.results.flattening import flatten_sort_result
from sortline.results.overwrite import OverwriteGuard
from tests.cli.blobs import create_image
from tests.images import encode_image
from tests.support import start_server


def create_item(item_id, english_name, chinese_name, material, category):
    return {
        "item": item_id,
        "name": {"en": english_name, "zh": chinese_name},
        "material": material,
        "category": category,
        "bin_name": None,
        "advice": {"en": "Empty it.", "zh": "请清空。"},
        "confidence": 0.9,
        "box": [20, 24, 70, 72],
    }


def create_result(file, site, taken_at, verdict, *items):
    wrong_items = [index for index, item in enumerate(items) if item["category"] != "recyclable"]
    audit = {"bin": "recyclable", "verdict": verdict, "purity": 0.5, "reasons": ["dark"]}
    audit |= {"wrong_items": wrong_items, "hazardous": bool(wrong_items)}
    source_fields = {"file": file, "site": site, "taken_at": taken_at, "city": "shanghai"}
    return source_fields | {"items": items, "audit": audit}


CAN = create_item("drink-can", "drink can", "易拉罐", "metal", "recyclable")
BATTERY = create_item("dry-battery", "dry cell", "干电池", "battery", "hazardous")
RESULTS = [
    create_result("a.png", "<b>东门", "2026-05-01T15:59:00Z", "pass", CAN, CAN),
    create_result("=b.png", "<b>东门", "2026-05-01T16:01:00Z", "fail", CAN, BATTERY),
    create_result("c.png", "west", "2026-05-02T23:00:00", "review"),
    {"file": "d.png", "error": "The image is truncated."},
]


def create_report(directory, results_name="day.jsonl", timezone="Asia/Shanghai", **options):
    """Export `RESULTS` to `results_name`, and return the HTML of their report."""
    create_image("dry-cell").save(directory / "=b.png")
    results_path, report_path = directory / results_name, directory / "report.html"
    export_results(lambda: RESULTS, flatten_sort_result, results_path, OverwriteGuard(force=True))
    write_report([str(results_path)], report_path, timezone=timezone, **options)
    return report_path.read_text("utf-8")


def extract_rows(html, section_id):
    """Return the text of each table row in a section."""
    section = re.search(f'id="{section_id}">.*?</section>', html, re.S)[0]
    rows = re.findall(r"<tr><td>.*?</tr>", section, re.S)
    return [unescape(" ".join(re.sub("<.*?>", " ", row).split())) for row in rows]


def test_report_groups_by_site_and_by_day_in_timezone(tmp_path):
    html = create_report(tmp_path)
    assert extract_rows(html, "categories") == ["Recyclables 3 75%", "Hazardous waste 1 25%"]
    assert extract_rows(html, "materials") == ["Metal 3 75%", "Battery 1 25%"]
    assert extract_rows(html, "sites") == ["west 0% 0 1 0 1 0 0", "<b>东门 50% 1 0 1 2 4 1"]
    assert extract_rows(html, "days") == [
        "2026-05-01 100% 1 0 0 1 2 0",
        "2026-05-02 0% 0 1 1 2 2 1",
    ]
    assert extract_rows(html, "errors") == ["d.png The image is truncated."]
    utc_html = create_report(tmp_path, timezone="UTC")
    assert extract_rows(utc_html, "days")[0] == "2026-05-01 50% 1 0 1 2 4 1"
    assert len(extract_rows(create_report(tmp_path, since=datetime(2026, 5, 2)), "days")) == 1


def test_report_embeds_images_and_has_no_external_resources(tmp_path):
    html = create_report(tmp_path, language="zh")
    urls = re.findall(r'(?:src|href)="(.*?)"', html)
    assert [url[:10] for url in urls] == ["data:image"] * 2
    assert "有害垃圾" in html and "干电池" in html and "<b>东门" not in html


@pytest.mark.parametrize("results_name", ["day.csv", "day.xlsx"])
def test_report_from_table_equals_report_from_json_lines(tmp_path, results_name):
    assert create_report(tmp_path, results_name) == create_report(tmp_path)


def test_report_parses_columns_formatted_as_percentages(tmp_path):
    expected_html, path = create_report(tmp_path, "day.csv"), tmp_path / "day.csv"
    path.write_bytes(path.read_bytes().replace(b",0.9,", b",90%,").replace(b",0.5,", b",50%,"))
    write_report([str(path)], report_path := tmp_path / "report.html", timezone="Asia/Shanghai")
    assert b"90%" in path.read_bytes() and report_path.read_text("utf-8") == expected_html


def test_report_counts_invalid_lines_and_fails_when_none_is_valid(tmp_path):
    create_report(tmp_path)
    (tmp_path / "other.jsonl").write_text('{"label": "ripple"}\n{"file": "truncated')
    write_report([str(tmp_path)], report_path := tmp_path / "report.html")
    assert "not sort results: 2." in report_path.read_text("utf-8")
    with pytest.raises(SortlineError, match="no sort results"):
        write_report([str(tmp_path / "other.jsonl")], report_path)


def test_report_translates_file_errors_by_code(tmp_path):
    path = tmp_path / "day.jsonl"
    path.write_text('{"file": "d.png", "error": "Truncated.", "code": "image_truncated"}')
    write_report([str(path)], report_path := tmp_path / "report.html", language="zh")
    assert extract_rows(report_path.read_text("utf-8"), "errors") == ["d.png 照片不完整"]


def test_xlsx_report_ranks_sites_and_counts_days_in_timezone(tmp_path):
    results = [
        *RESULTS,
        create_result("e.png", " 区//街\x07 ", None, "pass", CAN),
        {"file": "f.mp4", "seconds": 1.0, "site": "west", "items": [CAN]},
    ]
    results_path, report_path = tmp_path / "day.jsonl", tmp_path / "ranking.xlsx"
    export_results(lambda: results, flatten_sort_result, results_path, OverwriteGuard())
    write_report([str(results_path)], report_path, "Asia/Shanghai")
    sites, subtotals, days = (list(sheet.values) for sheet in openpyxl.load_workbook(report_path))
    assert sites[4:8] == [
        (1, "区/街\\x07", 1, 1, 1, 0, 0, 0, 0),
        (2, "<b>东门", 0.5, 2, 1, 1, 0, 0, 1),
        (3, "west", 0, 1, 0, 0, 1, 0, 0),
        (None, "Total", 0.5, 4, 2, 1, 1, 0, 1),
    ]
    assert "could not be read: 1 " in sites[-1][0] and subtotals[4][2] == "区"
    assert [row[:3] for row in days[4:7]] == [
        ("Earlier or undated", 1, 1),
        (datetime(2026, 5, 1), 1, 1),
        (datetime(2026, 5, 2), 0, 2),
    ]

    day = datetime(2026, 5, 2)
    write_report([str(results_path)], report_path, "Asia/Shanghai", since=day, until=day)
    workbook = openpyxl.load_workbook(report_path)
    assert workbook.active["A2"].value == "Period: 2026-05-02 (time zone: Asia/Shanghai)"
    assert workbook["By day"]["C5"].value == 2
    workbook.save(report_path)
    with pytest.raises(SortlineError, match="is not Sortline's output"):
        write_report([str(results_path)], report_path)


def test_report_rejects_unknown_timezone(tmp_path):
    with pytest.raises(SortlineError, match="Unknown --timezone 'Beijing'"):
        create_report(tmp_path, timezone="Beijing")


def test_report_from_server_log_shows_request_ids_instead_of_images(store_env, tmp_path):
    options = "--model=waste-detector", "--model=waste-item", "--drain=0"
    query = {"bin": "recyclable", "site": "east", "taken_at": "2026-05-01T08:00:00+08:00"}
    with start_server(*options, "--results", tmp_path / "log", env=store_env) as server:
        for item in "drink-can", "dry-cell":
            image = encode_image(create_image(item))
            response = server.post("/v1/sort", content=image, params=query).json()
        server.process.terminate()
        server.process.wait()
    report_path = tmp_path / "report.html"
    write_report([str(tmp_path / "log")], report_path, timezone="Asia/Shanghai")
    html = report_path.read_text("utf-8")
    assert extract_rows(html, "days")[0].startswith("2026-05-01")
    assert extract_rows(html, "sites")[0].startswith("east")
    assert f"Request {response['request_id']}" in html and "<img" not in html
