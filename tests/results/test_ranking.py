import io
import re
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import openpyxl
import pytest
from python_calamine import CalamineWorkbook

from sortline.results.ranking import OutcomeCounter, ReportScope, build_site_report
from sortline.results.ranking_page import render_ranking_page
from sortline.results.ranking_text import RankingText
from sortline.results.ranking_workbook import render_workbook

SHANGHAI = ZoneInfo("Asia/Shanghai")
MAY_FIRST, JUNE_FIRST = datetime(2026, 4, 30, 16, tzinfo=UTC), datetime(2026, 5, 31, 16, tzinfo=UTC)
# The passed, failed, review and unaudited counts of each site.
DISTRICT = {
    "长宁区/新华街道/站1": (2, 1, 0, 0),
    "长宁区/新华街道/站2": (4, 1, 1, 5),
    "长宁区/江苏路街道/站3": (1, 0, 0, 0),
    "长宁区/江苏路街道/站4": (0, 2, 0, 0),
    "长宁区/江苏路街道/站5": (0, 0, 0, 1),
    None: (1, 0, 0, 0),
}


def create_report(counts_by_site=DISTRICT, since=MAY_FIRST, until=JUNE_FIRST, site_filter=None):
    """Return a report in which every inspection is on 2 May, and every failure is hazardous."""
    counter = OutcomeCounter()
    for site, counts in counts_by_site.items():
        for verdict, count in zip(["pass", "fail", "review", None], counts, strict=True):
            counter.add_count(site, date(2026, 5, 2), (verdict, verdict == "fail"), count)
    scope = ReportScope(SHANGHAI, "Asia/Shanghai", since, until, site_filter)
    return build_site_report(counter, scope, scope.list_period_days() or [])


def load_workbook(report, language="en"):
    return openpyxl.load_workbook(io.BytesIO(render_workbook(report, language)))


def test_equal_pass_rates_share_rank_and_unranked_sites_are_last():
    rows = [(row.rank, row.site and row.site[-1], row.pass_rate) for row in create_report().sites]
    assert rows == [
        (1, "3", 1),
        (2, "1", 2 / 3),
        (2, "2", 2 / 3),
        (4, "4", 0),
        (None, "5", None),
        (None, None, 1),
    ]


def test_rates_that_round_equally_have_distinct_ranks_and_never_display_as_100_percent():
    report = create_report({"a": (99_998, 1, 0, 0), "b": (99_999, 1, 0, 0)})
    assert [(row.site, row.rank) for row in report.sites] == [("b", 1), ("a", 2)]
    html = render_ranking_page(report, [], "en")
    assert "&gt;99.99%" in html and "100.00%" not in html


def test_workbook_has_typed_cells_subtotals_and_print_setup():
    sites, subtotals, days = workbook = load_workbook(create_report(), "zh")
    assert workbook.sheetnames == ["点位排名", "区域汇总", "每日统计"]
    rows = list(sites.values)
    assert [row[0] for row in rows[:3]] == [
        "垃圾分类检查 · 点位排名",
        "统计期间：2026-05-01 至 2026-05-31（时区：Asia/Shanghai）",
        "统计范围：全部",
    ]
    assert " ".join(rows[3]) == "名次 点位 合格率 检查次数 合格 不合格 待复核 未判定 混入有害"
    assert rows[6] == (2, "长宁区/新华街道/站2", pytest.approx(2 / 3), 11, 4, 1, 1, 5, 1)
    assert rows[10] == (None, "合计", pytest.approx(8 / 13), 19, 8, 4, 1, 6, 4)
    assert rows[12][0].startswith("合格率 = 合格 ÷") and "并列" in rows[13][0]
    assert sites["C5"].number_format == "0.00%" and sites.column_dimensions["B"].width > 21
    assert [row[:3] + row[4:6] for row in list(subtotals.values)[4:7]] == [
        (1, 1, "长宁区", 18, 7),
        (2, 1, "长宁区/新华街道", 14, 6),
        (2, 2, "长宁区/江苏路街道", 4, 1),
    ]
    assert (days["A6"].value, days["C6"].value) == (datetime(2026, 5, 2), 19)
    assert days["A35"].value == datetime(2026, 5, 31)
    for sheet in workbook:
        assert (sheet.freeze_panes, sheet.print_title_rows) == ("A5", "$1:$4")
        assert sheet.sheet_properties.pageSetUpPr.fitToPage and sheet.page_setup.paperSize == 9


def test_workbook_stores_user_text_as_text():
    sites = ["=1+1", "{=1+1}", "+1", "@SUM(A1)", "007", "mailto:a@b", "<r><t>x</t></r>", "_x0041_"]
    report = create_report(dict.fromkeys(sites, (1, 0, 0, 0)), site_filter=sites)
    cells = [cell for sheet in load_workbook(report) for row in sheet for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(render_workbook(report, "en")))
    rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[1] for row in rows[4:12]] == sorted(sites)


def test_empty_report_renders_with_zero_total():
    report = create_report({}, None, None)
    assert list(load_workbook(report).active.values)[4][:4] == (None, "Total", None, 0)
    assert "Total" in render_ranking_page(report, [], "en")


@pytest.mark.parametrize(
    ("since", "until", "expected_period"),
    [
        (None, None, "all dates"),
        (MAY_FIRST, None, "from 2026-05-01"),
        (None, JUNE_FIRST, "to 2026-05-31"),
        (MAY_FIRST, datetime(2026, 5, 1, 16, tzinfo=UTC), "2026-05-01"),
        (MAY_FIRST.replace(hour=23), JUNE_FIRST, "2026-05-01 07:00 to 2026-06-01 00:00"),
    ],
)
def test_period_line_states_local_bounds(since, until, expected_period):
    period_line, _ = RankingText(create_report({}, since, until), "en").list_scope_lines()
    assert period_line == f"Period: {expected_period} (time zone: Asia/Shanghai)"


def test_page_starts_with_lowest_sites_and_their_ties_when_ranking_is_long():
    report = create_report({f"s{index}": (min(index, 9), 1, 0, 0) for index in range(11)})
    assert 'id="lowest"' not in render_ranking_page(report, [], "en")
    counts = {f"s{index}": (index - (index == 10), 1, 0, 0) for index in range(30)}
    html = render_ranking_page(create_report(counts), [], "en")
    section = re.search('id="lowest".*?</section>', html, re.S)[0]
    assert re.findall(r"<bdi>s(\d+)", section) == list(map(str, [*range(9), 10, 9]))
