"""Renders a summary as one self-contained HTML page."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from PIL import ImageColor

from sortline.core import limits
from sortline.core.errors import SortlineError
from sortline.core.yaml_loader import LocalizedText
from sortline.results.drawing import get_category_colour
from sortline.results.html import encode_thumbnail, load_template
from sortline.results.summary import GroupStatistics, Summary
from sortline.schemas.reports import Language
from sortline.schemas.results import SortRecord
from sortline.schemas.rules import Category
from sortline.schemas.sorting import SortedItem
from sortline.sorting.rules import DEFAULT_CITY, City


def render_report(
    summary: Summary,
    cities: dict[str, City],
    language: Language,
    timezone_name: str,
    skipped_count: int,
) -> str:
    """Return the report's HTML.

    Args:
        summary: The statistics to show.
        cities: The known rules by city name, which supply the bins' names and colours.
        language: The language of the page.
        timezone_name: The label of the time zone in which `summary` grouped its days.
        skipped_count: The number of invalid records, which the footer states.
    """
    city = _select_city(summary, cities)
    template_globals = {
        "city": city,
        "summary": summary,
        "get_hex_colour": partial(_get_hex_colour, city=city),
        "create_thumbnail_url": partial(_create_thumbnail_url, city=city),
    }
    return load_template("report.html", language, **template_globals).render(
        sites=sorted(summary.sites.items(), key=lambda site: _get_site_sort_key(site[1])),
        days=sorted(summary.days.items(), key=lambda day: (day[0] is None, day[0])),
        timezone_name=timezone_name,
        skipped_count=skipped_count,
        created_at=datetime.now(),
    )


def _select_city(summary: Summary, cities: dict[str, City]) -> City:
    """Return the rules of the records' city. Mixed or unknown cities get the default bins."""
    name = next(iter(summary.cities)) if len(summary.cities) == 1 else DEFAULT_CITY
    title = LocalizedText(en=name, zh=name)
    return cities.get(name) or cities[DEFAULT_CITY].model_copy(update={"title": title})


def _get_site_sort_key(statistics: GroupStatistics) -> tuple[float, int]:
    """Order sites by ascending pass rate, with unaudited sites last."""
    return 2 if statistics.pass_rate is None else statistics.pass_rate, -statistics.item_count


def _get_hex_colour(category: Category | None, city: City) -> str:
    return "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(get_category_colour(category, city)))


def _create_thumbnail_url(
    record: SortRecord, items: Sequence[SortedItem], city: City
) -> str | None:
    """Return a data URL of the record's image with `items` boxed; None if it cannot be read."""
    if not record.file or record.seconds is not None:
        return None
    # A relative path starts at the working directory of the `sort` command, which is not recorded.
    directories = [record.directory, *record.directory.parents] if record.directory else []
    for directory in (*directories[:1], Path(), *directories[1:]):
        with suppress(OSError, ValueError, SortlineError):
            path = directory / record.file
            if path.is_file() and path.stat().st_size <= limits.MAX_BODY_BYTES:
                return encode_thumbnail(path.read_bytes(), items, city)
    return None
