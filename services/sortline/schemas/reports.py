"""The ranking of sites for a period."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from sortline.schemas.inspections import SitePath
from sortline.schemas.periods import Period

Language = Literal["en", "zh"]

MAX_SERIES_DAYS = 366


class ReportQuery(Period):
    """The period, the sites and the format of a ranking."""

    model_config = ConfigDict(extra="forbid")

    site: SitePath | None = Field(None, description="This site path, and those below it.")
    format: Literal["json", "xlsx", "html"] = "json"
    language: Language = Field("en", description="The language of `xlsx` and `html`.")


class InspectionCounts(BaseModel):
    """Inspections by their current verdict, which is the latest review's or else the audit's."""

    inspections: int = Field(description="`passed` + `failed` + `review` + `unaudited`.")
    passed: int
    failed: int
    review: int
    unaudited: int = Field(description="Inspections without a verdict, as they had no `bin`.")
    pass_rate: float | None = Field(
        description="`passed` / (`passed` + `failed` + `review`); null if the divisor is 0."
    )
    hazardous: int = Field(description="Inspections with a hazardous item in the wrong bin.")
    events: int = Field(description="Camera events that started in the period, but no false alarm.")
    open_seconds: int = Field(
        0, description="The total time for which `events` have been open, even after the period."
    )


class RankedSite(InspectionCounts):
    """The counts of one site, or the subtotal of a path and every site below it."""

    site: str | None = Field(description="The path. Null for the inspections without a site.")
    level: int = Field(description="The number of segments in `site`.")
    rank: int | None = Field(
        description="1 is the highest `pass_rate`, compared unrounded; then the least "
        "`open_seconds`; then the fewest `events`. Equal sites share a rank, as in 1, 2, 2, 4. "
        "Null if `pass_rate` or `site` is null."
    )
    event_rank: int | None = Field(
        None,
        description="As `rank`, without `pass_rate`. Null if there is no camera and no event.",
    )


class DailyCounts(InspectionCounts):
    """The counts of one calendar day in the report's time zone."""

    date: date


class SiteReport(BaseModel):
    """The ranking of the records that match the request and that the key can read."""

    since: datetime | None = Field(description="Inclusive, in `timezone`. Null if not given.")
    until: datetime | None = Field(description="Exclusive, in `timezone`. Null if not given.")
    timezone: str
    site_filter: list[str] | None = Field(
        description="The paths that `site` and the key's sites limit the report to, if any."
    )
    created_by: str | None = Field(description="Set if only this key's records are counted.")
    generated_at: datetime
    totals: InspectionCounts
    sites: list[RankedSite] = Field(
        description="By `rank`, then by `event_rank`, then by path. Nulls are last."
    )
    subtotals: list[RankedSite] = Field(
        description="Each path with a site below it, ranked within its `level`. By `level`, then "
        "by `rank`. A path above `site_filter` is omitted, because its counts would be partial."
    )
    days: list[DailyCounts] = Field(
        description="Every day of the period, oldest first. If the period is open or exceeds "
        f"{MAX_SERIES_DAYS} days: the days from the first record to the last, and of those the "
        f"last {MAX_SERIES_DAYS}."
    )
    other_days: InspectionCounts | None = Field(
        description="The part of `totals` that precedes `days`, if there is one."
    )
