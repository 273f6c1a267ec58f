"""The text of a ranking in one language, which the workbook and the HTML page share."""

from datetime import datetime, time, timedelta

from sortline.schemas.reports import Language, SiteReport

COUNT_HEADINGS = {
    "pass_rate": ("Pass rate", "合格率"),
    "inspections": ("Inspections", "检查次数"),
    "passed": ("Passed", "合格"),
    "failed": ("Failed", "不合格"),
    "review": ("To review", "待复核"),
    "unaudited": ("Not judged", "未判定"),
    "hazardous": ("Hazardous", "混入有害"),
    "events": ("Camera events", "监控事件"),
    "open_seconds": ("Time open (h:mm)", "持续时间（时:分）"),
    "event_rank": ("Event rank", "事件名次"),
}
EVENT_FIELDS = "events", "open_seconds", "event_rank"
LABELS = {
    "title": ("Waste sorting inspections", "垃圾分类检查"),
    "sites": ("Site ranking", "点位排名"),
    "subtotals": ("Area subtotals", "区域汇总"),
    "days": ("By day", "每日统计"),
    "rank": ("Rank", "名次"),
    "level": ("Level", "层级"),
    "site": ("Site", "点位"),
    "area": ("Area", "区域"),
    "date": ("Day", "日期"),
    "total": ("Total", "合计"),
    "no_site": ("No site given", "未注明点位"),
    "other_days": ("Earlier or undated", "更早或无日期"),
    "page_number": ("Page &P of &N", "第 &P 页，共 &N 页"),
}
DEFINITIONS = (
    (
        "Pass rate = passed ÷ (passed + failed + to review). A load that awaits review has not "
        "passed. An inspection with no bin is not judged, and does not affect the rate.",
        "合格率 = 合格 ÷（合格 + 不合格 + 待复核）。待复核的不计为合格；"
        "未指定垃圾桶的检查为未判定，不影响合格率。",
    ),
    (
        "Rank 1 has the highest pass rate. Equal rates, compared before rounding, share a rank "
        "(1, 2, 2, 4). An area includes all its sites, and is ranked among the areas of its level.",
        "名次按合格率从高到低排列，以未四舍五入的数值为准，相同者并列（如 1、2、2、4）。"
        "区域包含其下全部点位，在同一层级内排名。",
    ),
    (
        "A reviewed inspection counts with its latest verdict. Hazardous is the number of "
        "inspections with a hazardous item outside the hazardous bin.",
        "经复核的检查以最新结论为准。混入有害指在有害垃圾桶以外发现有害垃圾的检查次数。",
    ),
)
EVENT_DEFINITION = (
    "A camera event counts on the day that it started, with all the time that it stayed open. "
    "False alarms do not count. Event rank 1 has the least time open, then the fewest events; "
    "the same order decides between equal pass rates.",
    "监控事件及其全部持续时间计入事件开始当天，误报不计。事件名次按持续时间从短到长排列，"
    "相同时事件少者在前；合格率相同的点位也依此排定名次。",
)


class RankingText:
    """The labels, headings and notes of `report` in `language`."""

    def __init__(self, report: SiteReport, language: Language) -> None:
        self._report, self._language = report, language
        self.labels = {name: self.translate(*texts) for name, texts in LABELS.items()}
        # A district without cameras gets no columns of zeros.
        has_events = report.totals.events or any(row.event_rank for row in report.sites)
        definitions = [*DEFINITIONS, EVENT_DEFINITION] if has_events else DEFINITIONS
        self.definitions = [self.translate(*texts) for texts in definitions]
        self._headings = {
            name: self.translate(*texts)
            for name, texts in COUNT_HEADINGS.items()
            if has_events or name not in EVENT_FIELDS
        }

    def get_count_headings(self, is_ranked: bool) -> dict[str, str]:
        """Return the headings of a table of sites or else of days, by field of its rows."""
        return {
            name: heading
            for name, heading in self._headings.items()
            if is_ranked or name != "event_rank"
        }

    def translate(self, en: str, zh: str) -> str:
        """Return the argument for this text's language."""
        return zh if self._language == "zh" else en

    def format_title(self, table_name: str) -> str:
        """Return the title of the table `sites`, `subtotals` or `days`."""
        return f"{self.labels['title']} · {self.labels[table_name]}"

    def list_scope_lines(self) -> list[str]:
        """Return the lines that state the period, the time zone and the sites."""
        report = self._report
        sites = self.translate("All", "全部")
        if report.site_filter is not None:
            sites = self.translate("; ", "；").join(report.site_filter) or "–"
        if report.created_by:
            creator = self.translate(" (only the records of {})", "（仅限 {} 的记录）")
            sites += creator.format(report.created_by)
        period_line = self.translate("Period: {} (time zone: {})", "统计期间：{}（时区：{}）")
        return [
            period_line.format(self._format_period(), report.timezone),
            self.translate("Sites: {}", "统计范围：{}").format(sites),
        ]

    def format_generation_time(self) -> str:
        """Return the line that states when the figures were counted."""
        line = self.translate("Figures as of {:%Y-%m-%d %H:%M}.", "数据截至 {:%Y-%m-%d %H:%M}。")
        return line.format(self._report.generated_at)

    def _format_period(self) -> str:
        since, until = self._report.since, self._report.until
        start, end = format_period_bounds(self._report)
        if since and until:
            return (
                start if start == end else self.translate("{} to {}", "{} 至 {}").format(start, end)
            )
        if since:
            return self.translate("from {}", "{} 起").format(start)
        if until:
            return self.translate("to {}", "截至 {}").format(end)
        return self.translate("all dates", "全部日期")


def format_period_bounds(report: SiteReport) -> tuple[str, str]:
    """Return the first and last day, or times for a partial day. An absent bound is empty."""
    since, until = report.since, report.until
    if all(bound.time() == time() for bound in (since, until) if bound):
        last_day = until and until.date() - timedelta(1)
        return str(since.date()) if since else "", str(last_day or "")
    return _format_time(since), _format_time(until)


def _format_time(timestamp: datetime | None) -> str:
    if not timestamp:
        return ""
    precision = "auto" if timestamp.second or timestamp.microsecond else "minutes"
    return timestamp.replace(tzinfo=None).isoformat(" ", precision)
