"""Converts a sort's result to an inspection."""

from collections.abc import Mapping
from datetime import UTC, datetime

from sortline.schemas.inspections import Inspection
from sortline.schemas.sorting import SortResult
from sortline.sorting.review import assign_item_ids


def build_inspection(
    result: SortResult,
    *,
    inspection_id: str,
    request_id: str,
    site: str | None,
    taken_at: datetime | None,
    created_by: str | None,
    metadata: Mapping[str, str],
    min_purity: float,
) -> Inspection:
    """Return an inspection without reviews. `taken_at` is by default the current time."""
    now = datetime.now(UTC)
    return Inspection(
        **dict(result) | dict(assign_item_ids(result)),
        id=inspection_id,
        request_id=request_id,
        site=site,
        taken_at=taken_at or now,
        created_at=now,
        created_by=created_by,
        metadata=dict(metadata),
        min_purity=min_purity,
        image_url=f"/v1/inspections/{inspection_id}/image",
        verdict=result.audit.verdict if result.audit else None,
        review=None,
        reviews=[],
        original=None,
    )
