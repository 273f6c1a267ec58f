"""The statements that differ between SQLite and PostgreSQL."""

from datetime import UTC, datetime

from sqlalchemy import func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection

from sortline.database.models import Base


def build_upsert(
    connection: AsyncConnection, table: type[Base]
) -> sqlite.Insert | postgresql.Insert:
    """Return an INSERT into `table` that accepts an ON CONFLICT clause."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


async def read_clock(connection: AsyncConnection) -> datetime:
    """Return the database host's time, so that leases and heartbeats tolerate clock skew."""
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC)
    now: datetime = (await connection.execute(select(func.clock_timestamp()))).scalar_one()
    return now
