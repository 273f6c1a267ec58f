"""Renders a ranking as one self-contained HTML page, with the evidence of the worst loads."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from sortline.core.errors import SortlineError
from sortline.core.yaml_loader import LocalizedText
from sortline.results.html import encode_thumbnail, load_template
from sortline.results.ranking_text import RankingText
from sortline.schemas.inspections import InspectedItem, Inspection
from sortline.schemas.reports import Language, RankedSite, SiteReport
from sortline.sorting.rules import City

LOWEST_SITE_COUNT = 10


@dataclass(frozen=True)
class EvidenceCard:
    """What the page shows of one failed inspection."""

    inspection: Inspection
    local_time: datetime
    bin_name: LocalizedText | None
    wrong_items: list[InspectedItem]
    thumbnail_url: str | None


def create_evidence_card(
    inspection: Inspection, local_time: datetime, image: bytes | None, city: City
) -> EvidenceCard:
    """Return the card of `inspection`. It has no thumbnail if `image` is None or is invalid."""
    audit, thumbnail_url = inspection.audit, None
    wrong_items = [inspection.items[index] for index in audit.wrong_items] if audit else []
    if image:
        with suppress(SortlineError):
            size = inspection.image.width, inspection.image.height
            thumbnail_url = encode_thumbnail(image, wrong_items, city, size)
    bin_name = city.bins[audit.bin].name if audit else None
    return EvidenceCard(inspection, local_time, bin_name, wrong_items, thumbnail_url)


def render_ranking_page(
    report: SiteReport, cards: Sequence[EvidenceCard], language: Language
) -> str:
    """Return the HTML of `report`, with `cards` as its worst loads."""
    template = load_template("ranking.html", language, text=RankingText(report, language))
    return template.render(report=report, lowest_sites=_select_lowest_sites(report), cards=cards)


def _select_lowest_sites(report: SiteReport) -> list[RankedSite]:
    """Return the end of a long ranking, lowest rate first, without splitting a tie."""
    rates = sorted(row.pass_rate or 0 for row in report.sites if row.rank)
    if len(rates) <= 2 * LOWEST_SITE_COUNT:
        return []
    max_rate = rates[LOWEST_SITE_COUNT - 1]
    rows = [row for row in report.sites if row.rank and (row.pass_rate or 0) <= max_rate]
    return sorted((row for row in rows if row.pass_rate != 1), key=lambda row: row.pass_rate or 0)
