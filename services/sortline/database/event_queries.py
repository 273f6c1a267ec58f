"""The queries that select events through their sources."""

from typing import Any

from sqlalchemy import Select, select, true

from sortline.core.access import Principal
from sortline.database.conditions import build_camera_condition
from sortline.database.cursors import PagePosition
from sortline.database.models import EVENT_OUTCOMES, EventRow, EventSourceRow
from sortline.database.partitions import merge_partitions, select_keys
from sortline.schemas.events import EventQuery


def build_event_page_query(
    query: EventQuery, principal: Principal, after: PagePosition | None, dialect_name: str
) -> Select[Any, Any]:
    """Return the `document` and `image_path` of up to `query.limit + 1` events, newest first."""
    filters = query.state, query.acknowledged, query.false_alarm
    outcomes = [
        index
        for index, outcome in enumerate(EVENT_OUTCOMES)
        if all(value in (None, actual) for value, actual in zip(filters, outcome, strict=True))
    ]
    sources = None
    is_restricted = principal.sites is not None or principal.own_records_only
    if is_restricted or query.site or query.camera or query.type:
        sources = select(EventSourceRow.id.label("source_id")).where(
            build_camera_condition(principal, EventSourceRow, query.site),
            EventSourceRow.camera == query.camera if query.camera else true(),
            EventSourceRow.type == query.type if query.type else true(),
        )
    index_name = "ix_events_outcome" if sources is None else "ix_events_source"
    keys = select_keys(EventRow.started_at, EventRow.id, query, after)
    keys = keys.with_hint(EventRow, f"INDEXED BY {index_name}", "sqlite")
    page_keys = merge_partitions(keys, sources, outcomes, query.limit + 1, dialect_name)
    return (
        select(EventRow.document, EventRow.image_path)
        .join(page_keys, page_keys.c.id == EventRow.id)
        .order_by(page_keys.c.started_at.desc(), page_keys.c.id.desc())
    )


def build_false_alarm_query(camera: str, row_count: int, dialect_name: str) -> Select[Any]:
    """Return the rows of the newest `row_count` false alarms of `camera`, newest first."""
    outcomes = [index for index, outcome in enumerate(EVENT_OUTCOMES) if outcome.false_alarm]
    sources = select(EventSourceRow.id.label("source_id")).filter_by(camera=camera)
    keys = select_keys(EventRow.started_at, EventRow.id, EventQuery(), None)
    keys = keys.with_hint(EventRow, "INDEXED BY ix_events_source", "sqlite")
    page_keys = merge_partitions(keys, sources, outcomes, row_count, dialect_name)
    query = select(EventRow).join(page_keys, page_keys.c.id == EventRow.id)
    return query.order_by(page_keys.c.started_at.desc(), page_keys.c.id.desc())
