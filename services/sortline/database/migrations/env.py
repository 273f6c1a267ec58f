"""The script that Alembic runs, on the connection that `upgrade_schema` supplies."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
