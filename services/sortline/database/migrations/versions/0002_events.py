"""Create the tables of events, cameras and webhooks. No existing table changes."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
TIME = sa.DateTime(timezone=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _create_event_tables()
    _create_camera_tables()
    _create_webhook_tables()
    identity = op.create_table(
        "database_identity",
        sa.Column("id", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_database_identity"),
    )
    op.bulk_insert(identity, [{"id": uuid.uuid4().hex}])


def _create_event_tables() -> None:
    op.create_table(
        "event_sources",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("camera", TEXT, nullable=False),
        sa.Column("site", TEXT, nullable=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_event_sources"),
    )
    op.create_index(
        "ix_event_sources_key", "event_sources", ["camera", "site", "type"], unique=True
    )
    op.create_table(
        "events",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("source_id", sa.BigInteger, nullable=False),
        sa.Column("camera", TEXT, nullable=False),
        sa.Column("rule_key", TEXT, nullable=False),
        sa.Column("site", TEXT),
        sa.Column("outcome", sa.Integer, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("ended_at", TIME),
        sa.Column("open_seconds", sa.BigInteger),
        sa.Column("image_path", TEXT),
        sa.Column("document", sa.JSON, nullable=False),
        sa.Column("context", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
    )
    for name, columns in {
        "outcome": ["outcome", "started_at", "id"],
        "source": ["source_id", "outcome", "started_at", "id"],
        "report": ["started_at", "source_id", "outcome", "open_seconds"],
        "rule": ["camera", "rule_key", "ended_at"],
    }.items():
        op.create_index(f"ix_events_{name}", "events", columns)
    is_open, has_image = sa.text("ended_at IS NULL"), sa.text("image_path IS NOT NULL")
    op.create_index(
        "ix_events_open",
        "events",
        ["camera", "rule_key"],
        unique=True,
        sqlite_where=is_open,
        postgresql_where=is_open,
    )
    op.create_index(
        "ix_events_retention",
        "events",
        ["created_at"],
        sqlite_where=has_image,
        postgresql_where=has_image,
    )


def _create_camera_tables() -> None:
    op.create_table(
        "cameras",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("site", TEXT),
        sa.Column("description", sa.JSON, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("origin", TEXT, nullable=False),
        sa.Column("reported_at", TIME, nullable=False),
        sa.Column("watcher", TEXT),
        sa.Column("state", TEXT),
        sa.Column("reason", TEXT),
        sa.Column("message", TEXT),
        sa.Column("last_frame_at", TIME),
        sa.Column("width", sa.Integer),
        sa.Column("height", sa.Integer),
        sa.PrimaryKeyConstraint("id", name="pk_cameras"),
    )
    op.create_table(
        "camera_frames",
        sa.Column("camera", TEXT, nullable=False),
        sa.Column("taken_at", TIME, nullable=False),
        sa.Column("jpeg", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("camera", name="pk_camera_frames"),
    )
    if op.get_context().dialect.name == "postgresql":
        # A frame is replaced within a minute, so it is not worth the write-ahead log.
        op.execute("ALTER TABLE camera_frames SET UNLOGGED")


def _create_webhook_tables() -> None:
    op.create_table(
        "webhook_receivers",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("origin", TEXT, nullable=False),
        sa.Column("reported_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_webhook_receivers"),
    )
    op.create_table(
        "webhook_deliveries",
        sa.Column("sequence", SERIAL, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("receiver", TEXT, nullable=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("subject_id", TEXT, nullable=False),
        sa.Column("site", TEXT),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("attempt_count", sa.Integer, nullable=False),
        sa.Column("first_attempt_at", TIME),
        sa.Column("last_attempt_at", TIME),
        sa.Column("next_attempt_at", TIME),
        sa.Column("last_error", TEXT),
        sa.Column("lease_id", TEXT),
        sa.Column("body", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("sequence", name="pk_webhook_deliveries"),
    )
    op.create_index("ix_webhook_deliveries_id", "webhook_deliveries", ["id"], unique=True)
    for name, columns in {
        "due": ["state", "receiver", "next_attempt_at"],
        "subject": ["subject_id", "receiver", "state", "sequence"],
        "page": ["state", "created_at", "id"],
    }.items():
        op.create_index(f"ix_webhook_deliveries_{name}", "webhook_deliveries", columns)
