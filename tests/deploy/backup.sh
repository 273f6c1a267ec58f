# Sourced by cluster.sh and compose.sh. Runs the commands of docs/backup.md on an installation.
backup_page=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../docs/backup.md")

# Evaluates the shell block under heading $1.
run_documented_commands() {
  eval "$(sed -n "/^### $1\$/,/^\`\`\`\$/p" "$backup_page" | sed '1,/^```sh$/d; $d')"
}

# Backs up, deletes every record and image, and restores. Requires the page's four functions.
delete_and_restore_records() (
  backup_directory=$(mktemp -d)
  trap 'rm -r "$backup_directory"' EXIT
  cd "$backup_directory" && mkdir backup
  run_documented_commands "Back up the containers"
  run_in_database psql -c 'TRUNCATE inspections, events CASCADE'
  run_in_gateway sh -c 'rm -r /data/evidence/2*'
  run_documented_commands "Restore the containers"
)
