"""The `sortline report` command."""

import logging
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from sortline.cli import options
from sortline.cli.options import create_option
from sortline.core.errors import ErrorCode, SortlineError
from sortline.results.export import check_output_suffix
from sortline.results.overwrite import OverwriteGuard
from sortline.results.ranking import ReportScope, build_site_report, get_day_start, list_series_days
from sortline.results.ranking_workbook import render_workbook
from sortline.results.reader import ResultReader
from sortline.results.report import render_report
from sortline.results.summary import Summary
from sortline.schemas.periods import MAX_YEAR, MIN_YEAR
from sortline.schemas.reports import Language
from sortline.sorting.rules import load_cities

log = logging.getLogger(__name__)

DATE_FORMATS = ["%Y-%m-%d"]
DEFAULT_PATH = Path("report.html")


def write_report(
    results: Annotated[
        list[str],
        typer.Argument(
            description="Files from `sort --out`, or a server's --results directory or URL."
        ),
    ],
    out: Annotated[
        Path, create_option("out", "The .html or .xlsx file to write.", dir_okay=False)
    ] = DEFAULT_PATH,
    timezone: Annotated[
        str | None,
        create_option(
            "timezone", "The time zone of days, such as Asia/Shanghai.", show_default="the system's"
        ),
    ] = None,
    since: Annotated[
        datetime | None, create_option("since", "The first day to include.", formats=DATE_FORMATS)
    ] = None,
    until: Annotated[
        datetime | None, create_option("until", "The last day to include.", formats=DATE_FORMATS)
    ] = None,
    language: Annotated[Language, create_option("language", "The report's language.")] = "en",
    encoding: options.Encoding = None,
    cities: options.Cities = None,
    force: options.Force = False,
) -> None:
    """Write an HTML page of composition, pass rates and the worst loads, or an xlsx ranking."""
    check_output_suffix(out, (".html", ".htm", ".xlsx"))
    input_paths = [Path(location.removeprefix("file://")) for location in results]
    guard = OverwriteGuard([*input_paths, *(cities or ())], force)
    guard.check_path(out)
    city_rules, reader = load_cities(cities or ()), ResultReader(results, encoding)
    zone = _parse_timezone(timezone)
    summary = Summary(zone, since and since.date(), until and until.date())
    for record in reader:
        summary.add_record(record)
    if reader.skipped_count:
        message = "Skipped %d line(s) that are not sort results. %s"
        log.warning(message, reader.skipped_count, reader.first_skip_reason)
    if not summary.sites and not summary.errors.total_count:
        date_range = " between --since and --until" if since or until else ""
        message = f"There are no sort results{date_range} in {', '.join(results)}."
        raise SortlineError(ErrorCode.NO_RESULTS, message)

    timezone_name = timezone or f"UTC{datetime.now().astimezone():%z}"
    if out.suffix.lower() == ".xlsx":
        guard.check_results(out, bool(summary.outcomes.sites))
        scope = ReportScope(
            zone,
            timezone_name,
            _convert_bound(since, zone),
            _convert_bound(until, zone, timedelta(1)),
        )
        content = _render_workbook(summary, scope, language, reader.skipped_count)
    else:
        guard.check_results(out, bool(summary.sites))
        html = render_report(summary, city_rules, language, timezone_name, reader.skipped_count)
        content = html.encode()
    with guard.replace_file(out) as temporary_path:
        temporary_path.write_bytes(content)
    typer.echo(out)


def _render_workbook(
    summary: Summary, scope: ReportScope, language: Language, skipped_count: int
) -> bytes:
    days, recorded_days = scope.list_period_days(), summary.outcomes.days
    if days is None:
        days = list_series_days(min(recorded_days), max(recorded_days)) if recorded_days else []
    report = build_site_report(summary.outcomes, scope, days)
    return render_workbook(report, language, summary.errors.total_count + skipped_count)


def _convert_bound(
    day: datetime | None, zone: ZoneInfo | None, offset: timedelta = timedelta(0)
) -> datetime | None:
    """Return the start of `day` + `offset`. A bound such as 9999-12-31 means an open period."""
    if day and MIN_YEAR <= day.year <= MAX_YEAR:
        return get_day_start(day.date() + offset, zone)
    return None


def _parse_timezone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except KeyError, ValueError, OSError:
        message = f"Unknown --timezone {name!r}. Use an IANA name such as Asia/Shanghai."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message) from None
