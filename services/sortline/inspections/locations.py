"""Resolves --database, --evidence and --feedback, and their defaults."""

from pathlib import Path
from typing import NamedTuple

from sortline.core.errors import ErrorCode, SortlineError
from sortline.database.urls import DatabaseUrl
from sortline.sorting.feedback import OFF, resolve_storage_url

DEFAULT_DATABASE_NAME = "sortline.db"
DEFAULT_EVIDENCE_NAME = "evidence"


class StorageLocations(NamedTuple):
    """Where inspections are stored. Without `feedback_url`, reviews create no corrections."""

    database_url: str
    evidence_url: str
    feedback_url: str | None = None


def resolve_locations(
    database: str | None, evidence: str | None, feedback: str | None, root: Path = Path("/")
) -> StorageLocations | None:
    """Return the locations for the values of the three options, or None if inspections are off.

    By default the database is a SQLite file in the data directory, and evidence is stored beside
    a SQLite file. A container, which `root` identifies, has no data directory.

    Raises:
        SortlineError: A URL is invalid, or one location is not durable.
    """
    default_feedback_url = resolve_storage_url(None, root)
    data_directory = Path(default_feedback_url).parent if default_feedback_url else None
    if (database or "").casefold() == OFF or not (database or evidence or data_directory):
        return None
    if not database and data_directory:
        database = f"sqlite:///{data_directory / DEFAULT_DATABASE_NAME}"
    sqlite_path = DatabaseUrl(database).sqlite_path if database else None
    if not evidence and (directory := sqlite_path.parent if sqlite_path else data_directory):
        evidence = str(directory / DEFAULT_EVIDENCE_NAME)
    if not (database and evidence and resolve_storage_url(evidence)):
        raise SortlineError(
            ErrorCode.INVALID_PARAMETER,
            "Inspections need both --database and --evidence on durable storage, and a container "
            "has no default for either. To store no inspections, pass --database off.",
        )
    return StorageLocations(database, evidence, resolve_storage_url(feedback, root))
