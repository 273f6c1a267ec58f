"""Create the tables of inspections and pending evidence."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
TIME = sa.DateTime(timezone=True)
OUTCOME = (
    "CASE verdict WHEN 'pass' THEN 2 WHEN 'fail' THEN 4 WHEN 'review' THEN 6 ELSE 0 END"
    " + CASE WHEN hazardous THEN 1 ELSE 0 END"
)


def upgrade() -> None:
    op.create_table(
        "inspections",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("site", TEXT),
        sa.Column("taken_at", TIME, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("created_by", TEXT),
        sa.Column("verdict", TEXT),
        sa.Column("hazardous", sa.Boolean, nullable=False),
        sa.Column("outcome", sa.Integer, sa.Computed(OUTCOME, persisted=True), nullable=False),
        sa.Column("bin", TEXT),
        sa.Column("purity", sa.Double),
        sa.Column("min_purity", sa.Double, nullable=False),
        sa.Column("review_count", sa.Integer, nullable=False),
        sa.Column("image_path", TEXT),
        sa.Column("idempotency_digest", TEXT),
        sa.Column("request_digest", TEXT),
        sa.Column("document", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_inspections"),
    )
    for name, columns in {
        "outcome": ["outcome", "taken_at", "id"],
        "site": ["site", "outcome", "taken_at", "id"],
        "creator": ["created_by", "outcome", "taken_at", "id"],
        "creator_site": ["created_by", "site", "outcome", "taken_at", "id"],
        "report": ["taken_at", "site", "outcome", "created_by"],
    }.items():
        op.create_index(f"ix_inspections_{name}", "inspections", columns)
    op.create_index(
        "ix_inspections_idempotency", "inspections", ["idempotency_digest"], unique=True
    )
    has_image = sa.text("image_path IS NOT NULL")
    op.create_index(
        "ix_inspections_retention",
        "inspections",
        ["created_at"],
        sqlite_where=has_image,
        postgresql_where=has_image,
    )
    op.create_table(
        "pending_evidence",
        sa.Column("path", TEXT, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("is_abandoned", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("path", name="pk_pending_evidence"),
    )
