#!/usr/bin/env bash
# Starts Compose as a separate project, sorts an image, scales the watchers during incidents, queries
# its Prometheus and restores a backup.
# Arguments are passed to `docker compose up`. PHOTO is the path of a test image.
set -euo pipefail
image_path=$(realpath "${PHOTO:-$(dirname "$0")/../../docs/sample.jpg}")
cd "$(dirname "$0")/../.."

export COMPOSE_PROJECT_NAME=sortline-test COMPOSE_FILE=$PWD/docker-compose.yml
# The test deletes records, so it must not use the storage that .env or the shell names.
export SORTLINE_DATABASE= SORTLINE_EVIDENCE= KEYS_DIRECTORY=
compose() { command ${COMPOSE:-docker compose} "$@"; }
docker() { compose "${@:2}"; } # for the `docker compose` commands of docs/backup.md
source tests/deploy/cameras.sh
export COMPOSE_PROFILES=cameras CAMERAS_DIRECTORY=$(mktemp -d)
trap 'compose down --volumes; rm -r "$CAMERAS_DIRECTORY"' EXIT
chmod 755 "$CAMERAS_DIRECTORY"
echo 'cameras: []' >"$CAMERAS_DIRECTORY/cameras.yaml"
printf '%s\n' "${camera_secrets[@]}" >"$CAMERAS_DIRECTORY/secrets.env"
compose up --detach --wait "$@"

api_key=$(compose exec -T gateway cat /secrets/api-key/value)
read_key=$(compose exec -T gateway sed -n 's/^ *key: //p' /secrets/keys/keys.yaml)
compose exec -T gateway sh -c 'cat >/tmp/image' <"$image_path"
tar -C helm/sortline/monitoring -c dashboards | compose exec -T gateway tar -C /tmp -x
run_script() {
  compose exec -T -e URL=http://gateway:8000 -e "API_KEYS=default:$api_key" -e PHOTO=/tmp/image \
    -e "READ_KEY=$read_key" "${camera_secrets[@]/#/--env=}" \
    -e MODELS="$(ls services/sortline/artifacts/shipped)" gateway python - "${@:2}" <"$1"
}
run_script helm/sortline/smoke.py

run_simulator() { run_script tests/deploy/simulate_cameras.py "$@"; }
scale_watchers() { compose up --detach --no-deps --no-recreate --scale "watcher=$1" watcher; }
run_simulator run_server 8080 &
cameras_file=$(run_simulator print_cameras_file gateway:8080)
echo "$cameras_file" >"$CAMERAS_DIRECTORY/cameras.yaml"
scale_watchers_during_incidents scale_watchers scale_watchers
run_script tests/deploy/check_prometheus.py /tmp/dashboards

source tests/deploy/backup.sh
run_documented_commands "Functions for Compose"
list_records() { run_in_gateway python - /secrets/keys/keys.yaml <tests/deploy/list_records.py; }
expected_records=$(list_records)
delete_and_restore_records
[[ $(list_records) == "$expected_records" ]]
echo Passed
