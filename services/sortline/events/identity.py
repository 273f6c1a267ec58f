"""Checks that a watcher writes to the storage that its server reads."""

from sqlalchemy import select

from sortline.core.errors import ErrorCode, SortlineError
from sortline.database.engine import Database
from sortline.database.models import DatabaseIdentityRow
from sortline.inspections.evidence import EvidenceStore
from sortline.schemas.cameras import StorageIdentity


async def read_storage_identity(
    database: Database, evidence: EvidenceStore, is_server: bool
) -> StorageIdentity:
    """Return the IDs of `database` and `evidence`. Only a server gives `evidence` one."""
    async with database.begin_read() as connection:
        database_id = (await connection.execute(select(DatabaseIdentityRow.id))).scalar_one()
    return StorageIdentity(database=database_id, evidence=await evidence.read_identity(is_server))


async def check_storage_identity(
    database: Database, evidence: EvidenceStore, server_identity: StorageIdentity
) -> None:
    """Raise `storage_mismatch` unless the storage is the server's, or 503 if it is unavailable."""
    identity = await read_storage_identity(database, evidence, is_server=False)
    if identity.database != server_identity.database:
        message = f"The server does not use the database {database.url}"
        options = "--database (SORTLINE_DATABASE) and --evidence (SORTLINE_EVIDENCE)"
    elif identity.evidence != server_identity.evidence:
        message = f"The server does not read the evidence in {evidence.url}"
        options = "--evidence (SORTLINE_EVIDENCE)"
    else:
        return
    message += f", so its API would lack this watcher's events. Pass the server's {options}."
    raise SortlineError(ErrorCode.STORAGE_MISMATCH, message, 409)
