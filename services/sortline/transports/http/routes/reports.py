"""The route that ranks sites."""

import asyncio
import re
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Response

from sortline.core.access import Scope, split_site
from sortline.dataplane.service import DataPlane
from sortline.results.ranking_text import RankingText, format_period_bounds
from sortline.schemas.reports import ReportQuery, SiteReport
from sortline.transports.http.errors import JSON
from sortline.transports.http.routing import (
    UNAMBIGUOUS_QUERY,
    CurrentPrincipal,
    require_scope,
    set_metric_label,
)

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
HTML = "text/html"
# Further requests wait, so that reports cannot exhaust the connections that recording needs.
MAX_CONCURRENT_REPORTS = 2
MAX_FILE_NAME_SITE_LENGTH = 40


def create_report_router(data_plane: DataPlane) -> APIRouter:
    """Return the route /v1/reports/sites."""
    router = APIRouter(prefix="/v1/reports", tags=["Inspections"], dependencies=[UNAMBIGUOUS_QUERY])
    semaphore = asyncio.Semaphore(MAX_CONCURRENT_REPORTS)

    @router.get(
        "/sites", response_model=SiteReport, responses={200: {"content": {XLSX: {}, HTML: {}}}}
    )
    @set_metric_label("reports")
    @require_scope(Scope.READ)
    async def get_site_report(
        query: Annotated[ReportQuery, Query()], principal: CurrentPrincipal
    ) -> Response:
        """Rank the sites by pass rate, as JSON, an Excel file, or a page with the worst loads."""
        # Deferred, because importing SQLAlchemy and Jinja would delay the server's start.
        from sortline.inspections.reports import create_site_report, load_worst_evidence
        from sortline.results.ranking_page import render_ranking_page
        from sortline.results.ranking_workbook import render_workbook

        service = data_plane.require_inspections()
        headers = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
        async with semaphore:
            report = await create_site_report(service, query, principal)
            if query.format == "json":
                return Response(report.model_dump_json(), headers=headers, media_type=JSON)
            headers["content-disposition"] = _format_disposition(report, query)
            if query.format == "xlsx":
                workbook = await asyncio.to_thread(render_workbook, report, query.language)
                return Response(workbook, headers=headers, media_type=XLSX)
            cities = (await data_plane.sorter.get_rule_set()).cities
            cards = await load_worst_evidence(service, query, principal, cities)
            page = await asyncio.to_thread(render_ranking_page, report, cards, query.language)
            return Response(page, headers=headers, media_type=HTML)

    return router


def _format_disposition(report: SiteReport, query: ReportQuery) -> str:
    """Return a Content-Disposition value (RFC 6266), with an ASCII name and a localized one."""
    title = RankingText(report, query.language).labels["sites"]
    site_name = "".join(split_site(query.site)[-1:])[:MAX_FILE_NAME_SITE_LENGTH]
    period = dict.fromkeys(format_period_bounds(report))

    def format_file_name(*parts: str) -> str:
        stem = "_".join(re.sub(r"[^\w-]+", "-", part) for part in (*parts, *period) if part)
        return f"{stem}.{query.format}"

    disposition = "inline" if query.format == "html" else "attachment"
    return (
        f'{disposition}; filename="{format_file_name("Site-ranking")}"; '
        f"filename*=UTF-8''{quote(format_file_name(title, site_name))}"
    )
