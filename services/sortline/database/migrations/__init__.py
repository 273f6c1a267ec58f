"""The Alembic migrations. Each must leave the previous release able to read and write."""

import logging
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from sortline.core import metrics
from sortline.core.errors import ErrorCode, SortlineError

log = logging.getLogger(__name__)


def upgrade_schema(connection: Connection) -> None:
    """Apply the missing migrations in the transaction of `connection`.

    Raises:
        SortlineError: A newer release has migrated the database.
    """
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    revisions = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    current_revision = MigrationContext.configure(connection).get_current_revision()
    if current_revision and current_revision not in revisions:
        message = (
            f"The database has schema {current_revision}, from a newer Sortline; this release "
            f"supports up to {max(revisions)}. It was not modified. Upgrade Sortline."
        )
        metrics.STORAGE_FAILURES.labels("database").inc()
        log.error(message)
        raise SortlineError(ErrorCode.NEWER_FORMAT, message, 503)
    command.upgrade(config, "head")
