"""The stored form of a sort result, as `sortline sort` and a server's results log write it."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from sortline.schemas.sorting import Audit, SortedItem


def _parse_iso_time(value: object) -> object:
    """Accept every `taken_at` that the API does. Pydantic parses 20260501 as a Unix timestamp."""
    with suppress(ValueError):
        return datetime.fromisoformat(value) if isinstance(value, str) else value
    return value


class SortRecord(BaseModel):
    """The result for an image or for one item in a video, or the error of an unreadable file."""

    file: str | None = None
    request_id: str | None = None
    request_digest: str | None = Field(
        None, exclude=True, description="Equal for a request and its retries."
    )
    site: str | None = None
    taken_at: Annotated[datetime | None, BeforeValidator(_parse_iso_time)] = None
    logged_at: datetime | None = None
    modified_at: datetime | None = None
    seconds: float | None = Field(None, description="The offset into the video; null for an image.")
    city: str | None = None
    items: list[SortedItem] | None = None
    audit: Audit | None = None
    error: str | None = None
    code: str | None = Field(None, description="The code of `error`. A table does not store it.")
    directory: Path | None = Field(
        None, exclude=True, description="Set by the reader: the directory of the results file."
    )

    @property
    def misplaced_items(self) -> list[SortedItem]:
        """The items whose category is known and differs from the audited bin's."""
        if not self.audit:
            return []
        return [item for item in self.items or [] if item.category not in (None, self.audit.bin)]

    @property
    def misplaced_hazards(self) -> list[SortedItem]:
        """The hazardous items, unless the audited bin is the hazardous one."""
        if self.audit and self.audit.bin == "hazardous":
            return []
        return [item for item in self.items or [] if item.category == "hazardous"]
