"""Connections and transactions, with the same behaviour on SQLite and PostgreSQL."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncGenerator, Generator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from typing import Any

import asyncpg
import orjson
from filelock import AsyncFileLock
from sqlalchemy import URL, exc, func, select
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from sortline.core import metrics
from sortline.core.errors import ErrorCode, SortlineError
from sortline.database.migrations import upgrade_schema
from sortline.database.urls import DatabaseUrl

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_SECONDS = 5
LOCK_TIMEOUT_SECONDS = 10
TRANSACTION_TIMEOUT_SECONDS = 20
MIGRATION_LOCK_ID = int.from_bytes(b"sortline")
POSTGRESQL_DISK_FULL = "53100"
# SQLAlchemy does not wrap the errors that asyncpg raises while it connects.
DRIVER_ERRORS = (
    exc.SQLAlchemyError,
    OSError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)


class Database:
    """The database at `url`. It connects and migrates on first use, and again after a failure.

    A transaction raises SortlineError with status 503, or 507 for a full disk, if the database
    fails. SQLAlchemy's IntegrityError is raised unchanged.

    Attributes:
        engine: For bulk loading. It has no timeout, and does not translate errors.
    """

    def __init__(self, url: str) -> None:
        self.url = DatabaseUrl(url)
        self.engine = _create_engine(self.url)
        self._migration: asyncio.Task[None] | None = None
        # SQLite admits one writer, and the others would poll for its lock.
        self._write_lock = asyncio.Lock() if self.url.sqlite_path else nullcontext()

    @asynccontextmanager
    async def begin_read(self) -> AsyncGenerator[AsyncConnection]:
        """Yield a connection for queries. Each statement reads one snapshot."""
        with self._translate_errors():
            async with asyncio.timeout(TRANSACTION_TIMEOUT_SECONDS):
                await self.migrate_schema()
                async with self.engine.connect() as connection:
                    yield connection

    @asynccontextmanager
    async def begin_write(self) -> AsyncGenerator[AsyncConnection]:
        """Yield a connection in a transaction, which is durable when the block has exited."""
        with self._translate_errors():
            async with asyncio.timeout(TRANSACTION_TIMEOUT_SECONDS):
                await self.migrate_schema()
                async with self._write_lock, self.engine.begin() as connection:
                    if self.url.sqlite_path:  # a deferred transaction cannot wait for the lock
                        await connection.exec_driver_sql("BEGIN IMMEDIATE")
                    yield connection

    async def migrate_schema(self) -> None:
        """Create or upgrade the tables, once. Cancelling the call does not stop the migration."""
        migration = self._migration
        if not migration or (migration.done() and migration.exception()):
            migration = self._migration = asyncio.create_task(self._run_migrations())
        await asyncio.shield(migration)

    async def close(self) -> None:
        """Close every connection."""
        if self._migration:
            self._migration.cancel()
            await asyncio.gather(self._migration, return_exceptions=True)
            self._migration = None
        await self.engine.dispose()

    async def _run_migrations(self) -> None:
        """Migrate in one transaction, under a lock that excludes other processes."""
        with self._translate_errors():
            if not (path := self.url.sqlite_path):
                async with self.engine.begin() as connection:
                    await connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK_ID)))
                    await connection.run_sync(upgrade_schema)
                return
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # SQLite's own lock is insufficient: a change of journal mode does not wait for it.
            async with AsyncFileLock(f"{path}.lock"):
                if not path.exists():  # closing a descriptor would release this process's locks
                    path.touch(0o600)
                async with self.engine.begin() as connection:
                    await connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                    await connection.exec_driver_sql("BEGIN IMMEDIATE")
                    await connection.run_sync(upgrade_schema)

    @contextmanager
    def _translate_errors(self) -> Generator[None]:
        try:
            yield
        except exc.IntegrityError:
            raise
        except DRIVER_ERRORS as error:
            cause = getattr(error, "orig", error)
            metrics.STORAGE_FAILURES.labels("database").inc()
            details = str(cause) or "the database is unreachable, or this process is overloaded"
            log.error("The database %s failed: %s: %s", self.url, type(cause).__name__, details)
            if (
                getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
                or getattr(cause, "sqlstate", None) == POSTGRESQL_DISK_FULL
            ):
                message = "The database's disk is full. Free some space on the server."
                raise SortlineError(ErrorCode.STORAGE_FULL, message, 507) from None
            message = "The database is unavailable. The server's log has the cause."
            raise SortlineError(ErrorCode.DATABASE_UNAVAILABLE, message, 503) from None


def _create_engine(url: DatabaseUrl) -> AsyncEngine:
    options = {
        "hide_parameters": True,
        "json_serializer": lambda document: orjson.dumps(document).decode(),
        "json_deserializer": orjson.loads,
    }
    if url.sqlite_path:
        engine = create_async_engine(
            URL.create("sqlite+aiosqlite", database=str(url.sqlite_path)),
            connect_args={"timeout": LOCK_TIMEOUT_SECONDS, "factory": _SqliteConnection},
            **options,
        )
        engine.dialect.statement_compiler = _SqliteCompiler
        return engine
    # asyncpg parses the URL itself, so that libpq's parameters and variables apply.
    arguments = {"dsn": url.connection_string, "timeout": CONNECT_TIMEOUT_SECONDS}
    return create_async_engine(
        "postgresql+asyncpg://", connect_args=arguments, pool_pre_ping=True, **options
    )


class _SqliteCompiler(SQLiteCompiler):
    """Renders `with_hint`, for INDEXED BY. SQLAlchemy's own dialect discards it."""

    def get_from_hint_text(self, table: object, text: str | None) -> str | None:
        return text


class _SqliteConnection(sqlite3.Connection):
    """A connection whose commits survive a power failure."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
