#!/usr/bin/env bash
# Installs the chart in a temporary namespace on kubectl's current cluster, and runs these STEPS:
#   cameras  Reload the cameras file, and scale the watchers to two and back during incidents.
#   rollout  Upgrade, roll back and scale under load. No request may fail, and no inspection be lost.
#   memory   Send the largest valid inputs concurrently. No container may restart.
#   backup   Restore a backup of the earlier steps' records, then reinstall on the same volumes.
# STEPS=cameras runs one step alone. The cluster must provide four volumes. Arguments are passed to
# `helm install`. PHOTO is the path of a test image with litter in it, and INTERVAL_FACTOR=5 makes
# the rollout's load five times lighter, for a slow cluster.
set -euo pipefail
image_path=$(realpath "${PHOTO:-$(dirname "$0")/../../docs/sample.jpg}")
script_directory=$(realpath "$(dirname "$0")")
chart=$script_directory/../../helm/sortline
namespace=sortline-test-$RANDOM
install_arguments=("$@")

kubectl() { command kubectl --namespace "$namespace" "$@"; }
helm() { command helm --namespace "$namespace" "$@"; }
log_step() { echo "== $(date -u +%T) $*"; }
report_failure() { echo "FAILED: $*" >&2; exit 1; }
get_secret_data() { kubectl get secret sortline sortline-scoped-keys -o jsonpath='{.items[*].data}'; }
list_records() { run_in_gateway python - /etc/sortline/keys/keys.yaml <"$script_directory/list_records.py"; }
source "$script_directory/backup.sh"
source "$script_directory/cameras.sh"
run_documented_commands "Functions for Helm"

# `helm --wait` returns before the old pods terminate, and their shutdown is under test.
wait_for_rollout() {
  kubectl rollout status deployment,statefulset --timeout 10m >/dev/null
  while [[ $(kubectl get pods -o jsonpath='{..deletionTimestamp}') ]]; do sleep 2; done
}

install_chart() {
  helm install sortline "$chart" --wait --timeout 10m \
    --values "$script_directory/small-cluster.yaml" "${install_arguments[@]}"
  wait_for_rollout
}

upgrade_chart() {
  helm upgrade sortline "$chart" --reuse-values --wait --timeout 10m "$@" >/dev/null
  wait_for_rollout
}

# Runs the Python file $1 in the client pod, with the remaining arguments.
run_in_pod() {
  kubectl exec -i sortline-test -- env PHOTO=/tmp/image "INTERVAL_FACTOR=${INTERVAL_FACTOR:-1}" \
    "READ_KEY=$read_key" "${camera_secrets[@]}" python - "${@:2}" <"$1"
}
run_simulator() { run_in_pod "$script_directory/simulate_cameras.py" "$@"; }
scale_watchers_with_helm() { upgrade_chart --set "watcher.replicas=$1"; }
scale_watchers_with_kubectl() { kubectl scale statefulset/sortline-watcher --replicas "$1"; }

# Waits until each of the three pods of component $1 reports a 200 response in metric $2.
assert_all_pods_receive_traffic() {
  local pods pod
  pods=$(kubectl get pods -l "app.kubernetes.io/component=$1" -o name)
  [[ $(wc -w <<<"$pods") -eq 3 ]] || report_failure "$1 does not have 3 pods"
  for pod in $pods; do
    for _ in {1..20}; do
      kubectl exec "$pod" -- python -c \
        'from urllib.request import urlopen; print(urlopen("http://127.0.0.1:8000/metrics").read().decode())' |
        grep -E "^$2.*status=\"200\".* [1-9]" | sed "s|^|$pod |" && continue 2
      sleep 3
    done
    report_failure "$pod received no traffic"
  done
}

delete_namespace() {
  (($? == 0)) || { kubectl get pods; kubectl get events --field-selector type=Warning; }
  command kubectl delete namespace "$namespace" --wait=false
}

test_rollout() {
  local load_pid initial_secret_data acknowledged_ids stored_ids
  run_in_pod "$script_directory/generate_load.py" &
  load_pid=$!
  initial_secret_data=$(get_secret_data)

  log_step "Upgrade, replacing every Sortline pod"
  upgrade_chart --set-string defaults.podAnnotations.upgraded=yes
  [[ $(get_secret_data) == "$initial_secret_data" ]] || report_failure "the upgrade changed the keys"

  log_step "Roll back"
  helm rollback sortline --wait --timeout 10m
  wait_for_rollout

  log_step "Scale the gateway and the detector to 3"
  upgrade_chart --set gateway.replicas=3,models.waste-detector.replicas=3
  assert_all_pods_receive_traffic waste-detector sortline_model_requests_total
  assert_all_pods_receive_traffic gateway 'sortline_requests_total.*route="predict"'

  log_step "Scale them to 1"
  upgrade_chart --set gateway.replicas=1,models.waste-detector.replicas=1

  log_step "Delete the Redis pod"
  kubectl delete pod -l app.kubernetes.io/component=redis
  wait_for_rollout

  kubectl exec sortline-test -- touch /tmp/stop
  wait $load_pid || failures+=("requests failed under load.")

  log_step "Compare the stored inspections with the acknowledged ones"
  acknowledged_ids=$(kubectl exec sortline-test -- cat /tmp/inspection-ids)
  stored_ids=$(list_records | awk '$1 == "inspections" {print $2}')
  [[ $stored_ids == "$acknowledged_ids" ]] || report_failure "the IDs differ"
  echo "$(wc -l <<<"$stored_ids") inspections, each stored once with its image"
}

test_cameras() {
  local address cameras_file initial_container_id
  get_container_id() { kubectl get pod sortline-watcher-0 -o jsonpath='{.status.containerStatuses[0].containerID}'; }
  initial_container_id=$(get_container_id)

  log_step "Add simulated cameras to the running watcher's file"
  # The NetworkPolicy admits connections to port 8000 of the client pod.
  run_simulator run_server 8000 &
  address=$(kubectl get pod sortline-test -o jsonpath='{.status.podIP}'):8000
  cameras_file=$(run_simulator print_cameras_file "$address")
  upgrade_chart --set-literal "cameras.file=$cameras_file"
  # Any change to a pod makes the kubelet refresh its ConfigMaps at once.
  kubectl annotate pod sortline-watcher-0 refreshed=yes

  log_step "Scale the watchers to 2 with Helm, and to 1 with kubectl"
  scale_watchers_during_incidents scale_watchers_with_helm scale_watchers_with_kubectl
  [[ $(get_container_id) == "$initial_container_id" ]] || report_failure "the first watcher restarted"
  upgrade_chart --set-literal 'cameras.file=cameras: []' --set watcher.replicas=1
  kubectl annotate pod sortline-watcher-0 refreshed-
}

test_memory() {
  local pod
  log_step "Send the largest valid inputs concurrently"
  run_in_pod "$script_directory/send_largest_inputs.py" || failures+=("large inputs failed.")
  for pod in $(kubectl get pods -l 'app.kubernetes.io/component notin (test,redis,postgresql)' -o name); do
    # The first two paths are cgroup v2's, and the others v1's. The peak includes the page cache.
    kubectl exec "$pod" -- sh -c 'cd /sys/fs/cgroup
      cat memory.peak memory.max memory/memory.max_usage_in_bytes memory/memory.limit_in_bytes 2>/dev/null | xargs' |
      awk -v pod="$pod" '{printf "%s: peak %d of %d MiB\n", pod, $1 / 2^20, $2 / 2^20}'
  done
  [[ $(kubectl get pods -o jsonpath='{..restartCount}') != *[1-9]* ]] || failures+=("a container restarted.")
}

test_backup() {
  local expected_records
  expected_records=$(list_records)
  log_step "Back up, delete the $(wc -l <<<"$expected_records") records and their images, and restore"
  delete_and_restore_records
  [[ $(list_records) == "$expected_records" ]] || report_failure "the restored records differ"

  log_step "Uninstall, and install on the retained volumes with new passwords"
  helm uninstall sortline --wait --cascade foreground
  install_chart >/dev/null
  [[ $(list_records) == "$expected_records" ]] || report_failure "the reinstallation lost records"
}

log_step "Install where the restricted Pod Security Standard is enforced"
kubectl create namespace "$namespace"
trap delete_namespace EXIT
kubectl label namespace "$namespace" pod-security.kubernetes.io/enforce=restricted
kubectl create secret generic cameras "${camera_secrets[@]/#/--from-literal=}"
install_chart
kubectl get pods
helm test sortline --logs

log_step "Sort $image_path through the Service"
# The client is the chart's test pod, with `sleep` as its command and memory to encode large images.
kubectl delete pod sortline-test
helm get hooks sortline | sed 's/^\( *command:\).*/\1 [sleep, "3600"]/; s/memory: 1Gi/memory: 3Gi/' | kubectl apply -f -
kubectl wait --for condition=Ready pod/sortline-test --timeout 2m
kubectl exec -i sortline-test -- sh -c 'cat >/tmp/image' <"$image_path"
read_key=$(kubectl get secret sortline-scoped-keys -o jsonpath='{.data.supervisor}' | base64 -d)
run_in_pod "$chart/smoke.py"

failures=()
for step in ${STEPS:-cameras rollout memory backup}; do "test_$step"; done
((${#failures[@]} == 0)) || report_failure "${failures[@]}"
log_step "Passed"
