"""Times and periods in requests, which are read in the client's time zone."""

from datetime import UTC, datetime, tzinfo
from typing import Annotated, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, Field, model_validator

MIN_YEAR, MAX_YEAR = 1000, 9000  # within which a conversion between zones cannot overflow


def parse_time(text: str, zone: tzinfo) -> datetime:
    """Return the ISO 8601 date or time `text` in UTC. Without an offset, it is read in `zone`."""
    time = datetime.fromisoformat(text)
    return time.replace(tzinfo=time.tzinfo or zone).astimezone(UTC)


def validate_iso_time(text: str) -> str:
    """Return `text`, restoring a `+` that a query decoded as a space. Raises ValueError."""
    local_time, separator, utc_offset = text.rpartition(" ")
    text = f"{local_time}+{utc_offset}" if separator and ":" in local_time else text
    try:
        datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("expected an ISO 8601 time, such as 2026-05-01T08:30:00+08:00") from None
    return text


def _check_year(text: str) -> str:
    if not MIN_YEAR <= datetime.fromisoformat(text).year <= MAX_YEAR:
        raise ValueError(f"expected a year from {MIN_YEAR} to {MAX_YEAR}")
    return text


def _check_time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise ValueError("expected an IANA time zone, such as Asia/Shanghai") from None
    return name


IsoTime = Annotated[str, AfterValidator(validate_iso_time), AfterValidator(_check_year)]
TimeZoneName = Annotated[str, Field(max_length=64), AfterValidator(_check_time_zone)]


class Period(BaseModel):
    """A range of `taken_at`, in which either bound may be absent."""

    since: IsoTime | None = Field(None, description="An ISO 8601 date or time, inclusive.")
    until: IsoTime | None = Field(None, description="An ISO 8601 date or time, exclusive.")
    timezone: TimeZoneName = Field(
        "UTC", description="The IANA zone of dates, and of times with no offset."
    )

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def start(self) -> datetime | None:
        """`since` in UTC."""
        return parse_time(self.since, self.zone) if self.since else None

    @property
    def end(self) -> datetime | None:
        """`until` in UTC."""
        return parse_time(self.until, self.zone) if self.until else None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError("since is later than until")
        return self
