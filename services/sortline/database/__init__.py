"""The SQL database: its engine, tables, migrations and queries. Importing it is slow."""
