#!/bin/sh
# Starts the bundled PostgreSQL of the chart and of Compose. Arguments are passed to `postgres`.
# Environment: PASSWORD, for the role sortline; PGDATA; and PGHOST, the socket's directory.
set -eu

execute_sql() { # Takes a data directory, and reads one statement per line.
  postgres --single -D "$1" -c exit_on_error=on -c log_min_error_statement=panic postgres >/dev/null
}

# PGDATA appears only when it is complete, so an interrupted initialization is repeated.
if [ ! -e "$PGDATA" ]; then
  rm -rf "$PGDATA.partial"
  initdb --username postgres --encoding UTF8 --no-locale --auth reject "$PGDATA.partial" >/dev/null
  # The superuser can connect only from inside the container.
  printf '%s\n' 'local all all trust' 'host sortline sortline all scram-sha-256' >"$PGDATA.partial/pg_hba.conf"
  printf '%s\n' 'CREATE ROLE sortline LOGIN' 'CREATE DATABASE sortline OWNER sortline' | execute_sql "$PGDATA.partial"
  mv "$PGDATA.partial" "$PGDATA"
  sync "$PGDATA/.."
fi
chmod 0700 "$PGDATA" # The kubelet's fsGroup adds group write permission, which PostgreSQL rejects.

# The volume can outlive its Secret, as after `helm uninstall`, so every start sets the password.
execute_sql "$PGDATA" <<SQL
ALTER ROLE sortline PASSWORD '$(printenv PASSWORD | sed "s/'/''/g")'
SQL
unset PASSWORD
exec postgres -c listen_addresses='*' -c unix_socket_directories="$PGHOST" "$@"
