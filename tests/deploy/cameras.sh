# Sourced by cluster.sh and compose.sh, which define how to run the simulator and scale the watchers.
camera_secrets=("CAMERA_PASSWORD=$(openssl rand -hex 12)" "WEBHOOK_SECRET=whsec_$(openssl rand -base64 24)")

# Scales from one watcher to two with command $1, and back with command $2. A third of the
# incidents start before that, and a third while each change moves the cameras.
scale_watchers_during_incidents() {
  run_simulator wait_for_watchers 1
  run_simulator start_incidents 4
  run_simulator wait_for_messages event.opened 4
  "$1" 2
  run_simulator start_incidents 8
  run_simulator wait_for_watchers 2
  run_simulator wait_for_messages event.opened 8
  run_simulator start_incidents 12
  "$2" 1
  run_simulator wait_for_watchers 1
  run_simulator verify_incidents
}
