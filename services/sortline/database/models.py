"""The tables. A change here requires a migration in `migrations/versions`."""

from datetime import UTC, datetime
from itertools import product, starmap
from typing import Any, ClassVar, NamedTuple

from sqlalchemy import (
    JSON,
    BigInteger,
    Computed,
    DateTime,
    Dialect,
    Index,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class UtcDateTime(TypeDecorator[datetime]):
    """An aware `datetime`, stored in UTC. SQLite itself would discard the offset."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC)


# Both databases compare text by code point, which range conditions on site paths depend on.
BinaryText = Text().with_variant(Text(collation="C"), "postgresql")

# `outcome` encodes `verdict` and `hazardous` in one column that is never null.
OUTCOMES = list(product([None, "pass", "fail", "review"], [False, True]))
OUTCOME_EXPRESSION = (
    "CASE verdict WHEN 'pass' THEN 2 WHEN 'fail' THEN 4 WHEN 'review' THEN 6 ELSE 0 END"
    " + CASE WHEN hazardous THEN 1 ELSE 0 END"
)

# SQLite generates only the values of an INTEGER primary key, which has 64 bits there.
Serial = BigInteger().with_variant(Integer(), "sqlite")


class EventOutcome(NamedTuple):
    """The mutable fields of an event. Its `outcome` is their index in `EVENT_OUTCOMES`."""

    state: str
    acknowledged: bool
    false_alarm: bool


EVENT_OUTCOMES = list(
    starmap(EventOutcome, product(["open", "closed"], [False, True], [False, True]))
)


def create_partial_index(name: str, condition: str, *columns: str, unique: bool = False) -> Index:
    """Return an index on `columns` of the rows that satisfy the SQL `condition`."""
    where = text(condition)
    return Index(name, *columns, unique=unique, sqlite_where=where, postgresql_where=where)


class Base(DeclarativeBase):
    metadata = MetaData(naming_convention={"pk": "pk_%(table_name)s"})
    type_annotation_map: ClassVar = {str: BinaryText, datetime: UtcDateTime, dict[str, Any]: JSON}


class InspectionRow(Base):
    """One inspection. Every column that a query filters or counts by reflects the reviews."""

    __tablename__ = "inspections"
    __table_args__ = (
        # Listing: `page_query` reads these with an equality on each column before `taken_at`.
        Index("ix_inspections_outcome", "outcome", "taken_at", "id"),
        Index("ix_inspections_site", "site", "outcome", "taken_at", "id"),
        Index("ix_inspections_creator", "created_by", "outcome", "taken_at", "id"),
        Index("ix_inspections_creator_site", "created_by", "site", "outcome", "taken_at", "id"),
        Index("ix_inspections_report", "taken_at", "site", "outcome", "created_by"),
        Index("ix_inspections_idempotency", "idempotency_digest", unique=True),
        create_partial_index("ix_inspections_retention", "image_path IS NOT NULL", "created_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    site: Mapped[str | None]
    taken_at: Mapped[datetime]
    created_at: Mapped[datetime]
    created_by: Mapped[str | None]
    verdict: Mapped[str | None]  # null without an audit
    hazardous: Mapped[bool]  # whether a hazardous item is outside the hazardous bin
    outcome: Mapped[int] = mapped_column(Computed(OUTCOME_EXPRESSION, persisted=True))
    bin: Mapped[str | None]
    purity: Mapped[float | None]
    min_purity: Mapped[float]
    review_count: Mapped[int]
    image_path: Mapped[str | None]  # in the evidence storage; null after retention
    idempotency_digest: Mapped[str | None]  # of `created_by` and the Idempotency-Key
    request_digest: Mapped[str | None]
    document: Mapped[dict[str, Any]]  # a `schemas.inspections.Inspection`; `image_url` is derived


class PendingEvidenceRow(Base):
    """An evidence file that no record references: it is being written, or awaits deletion."""

    __tablename__ = "pending_evidence"

    path: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime]
    is_abandoned: Mapped[bool]  # once set, no record can reference the file


class EventSourceRow(Base):
    """The events of one type, from one camera at one site. A page merges its sources' ranges."""

    __tablename__ = "event_sources"
    __table_args__ = (Index("ix_event_sources_key", "camera", "site", "type", unique=True),)

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    camera: Mapped[str]
    site: Mapped[str]  # empty without a site, because nulls are distinct in a unique index
    type: Mapped[str]
    revision: Mapped[int] = mapped_column(BigInteger)  # increased by each change to an event


class EventRow(Base):
    """One event. The events of one `camera` and `rule_key` never overlap in time."""

    __tablename__ = "events"
    __table_args__ = (
        Index("ix_events_outcome", "outcome", "started_at", "id"),
        Index("ix_events_source", "source_id", "outcome", "started_at", "id"),
        Index("ix_events_report", "started_at", "source_id", "outcome", "open_seconds"),
        Index("ix_events_rule", "camera", "rule_key", "ended_at"),
        create_partial_index(
            "ix_events_open", "ended_at IS NULL", "camera", "rule_key", unique=True
        ),
        create_partial_index("ix_events_retention", "image_path IS NOT NULL", "created_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    source_id: Mapped[int] = mapped_column(BigInteger)
    camera: Mapped[str]
    rule_key: Mapped[str]
    site: Mapped[str | None]
    outcome: Mapped[int]
    created_at: Mapped[datetime]
    started_at: Mapped[datetime]
    ended_at: Mapped[datetime | None]
    open_seconds: Mapped[int | None] = mapped_column(BigInteger)  # null while it is open
    image_path: Mapped[str | None]
    document: Mapped[dict[str, Any]]  # a `schemas.events.Event`; `image_url` is derived
    context: Mapped[dict[str, Any]]  # a `schemas.transitions.EventContext`


class CameraRow(Base):
    """A camera in a watcher's file, and its watcher's latest report."""

    __tablename__ = "cameras"

    id: Mapped[str] = mapped_column(primary_key=True)
    site: Mapped[str | None]
    description: Mapped[dict[str, Any]]  # a `schemas.cameras.CameraDescription`
    created_at: Mapped[datetime]
    origin: Mapped[str]  # the host and the file of the last watcher that reported
    reported_at: Mapped[datetime]
    watcher: Mapped[str | None]
    state: Mapped[str | None]
    reason: Mapped[str | None]
    message: Mapped[str | None]
    last_frame_at: Mapped[datetime | None]
    width: Mapped[int | None]
    height: Mapped[int | None]


class CameraFrameRow(Base):
    """A recent frame of a camera. PostgreSQL does not log the table, so a crash empties it."""

    __tablename__ = "camera_frames"

    camera: Mapped[str] = mapped_column(primary_key=True)
    taken_at: Mapped[datetime]
    jpeg: Mapped[bytes]


class ReceiverRow(Base):
    """A receiver of webhooks in a watcher's file. Its URL and secret are not stored."""

    __tablename__ = "webhook_receivers"

    id: Mapped[str] = mapped_column(primary_key=True)
    origin: Mapped[str]
    reported_at: Mapped[datetime]


class DeliveryRow(Base):
    """One message to one receiver. Most columns are those of `schemas.webhooks.Delivery`."""

    __tablename__ = "webhook_deliveries"
    __table_args__ = (
        Index("ix_webhook_deliveries_id", "id", unique=True),
        Index("ix_webhook_deliveries_due", "state", "receiver", "next_attempt_at"),
        Index("ix_webhook_deliveries_subject", "subject_id", "receiver", "state", "sequence"),
        Index("ix_webhook_deliveries_page", "state", "created_at", "id"),
    )

    sequence: Mapped[int] = mapped_column(Serial, primary_key=True)
    id: Mapped[str]
    receiver: Mapped[str]
    type: Mapped[str]
    subject_id: Mapped[str]
    site: Mapped[str | None]
    state: Mapped[str]
    created_at: Mapped[datetime]
    attempt_count: Mapped[int]
    first_attempt_at: Mapped[datetime | None]  # since the latest manual retry
    last_attempt_at: Mapped[datetime | None]
    next_attempt_at: Mapped[datetime | None]  # during a lease, its end
    last_error: Mapped[str | None]
    lease_id: Mapped[str | None]
    body: Mapped[str]


class DatabaseIdentityRow(Base):
    """The only row has a random ID, by which a watcher recognizes its server's database."""

    __tablename__ = "database_identity"

    id: Mapped[str] = mapped_column(primary_key=True)
