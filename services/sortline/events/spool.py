"""Keeps transitions on the local disk until they are in the database."""

import hashlib
import logging
import uuid
from pathlib import Path

import platformdirs
from pydantic import TypeAdapter, ValidationError

from sortline.core import metrics
from sortline.core.errors import SortlineError
from sortline.core.storage import ObjectStorage
from sortline.database.urls import DatabaseUrl
from sortline.schemas.transitions import Transition

log = logging.getLogger(__name__)

TRANSITION_ADAPTER = TypeAdapter[Transition](Transition)


class Spool:
    """One file for each transition. The methods block, and log a failure instead of raising.

    Processes may share `directory`, because storing a transition twice has no effect.
    """

    def __init__(self, directory: Path) -> None:
        self._storage = ObjectStorage(str(directory), "The spool", private=True)

    def write_transition(self, transition: Transition) -> str | None:
        """Write a file durably and return its name, or None after a failure."""
        name, data = f"{uuid.uuid7().hex}.json", transition.model_dump_json().encode()
        try:
            if self._storage.has_free_space(len(data)):
                self._storage.write(name, data)
                return name
            _report_failure(f"The disk of the spool {self._storage.url} is full.")
        except SortlineError as error:
            _report_failure(error)
        return None

    def list_names(self) -> list[str]:
        """Return the name of each file, oldest first."""
        try:
            return sorted(name for name in self._storage.list_names("") if name.endswith(".json"))
        except SortlineError as error:
            _report_failure(error)
            return []

    def read_transition(self, name: str) -> Transition | None:
        """Return the transition in a file, or None if that is absent or unreadable."""
        try:
            data = self._storage.read(name)
            return None if data is None else TRANSITION_ADAPTER.validate_json(data)
        except SortlineError as error:
            _report_failure(error)
        except ValidationError:
            _report_failure(f"{self._storage.url}/{name} is not a valid transition.")
        return None

    def delete_transition(self, name: str) -> None:
        """Delete a file."""
        try:
            self._storage.delete(name)
        except SortlineError as error:
            _report_failure(error)


def get_default_spool_directory(database_url: DatabaseUrl) -> Path:
    """Return a directory in the user's state directory, which is specific to one database."""
    digest = hashlib.sha256(str(database_url).encode()).hexdigest()[:16]
    return platformdirs.user_state_path("sortline", False) / "spool" / digest


def _report_failure(cause: object) -> None:
    metrics.STORAGE_FAILURES.labels("spool").inc()
    log.error("%s", cause)
