# Compose loads this file unmodified. The chart replaces the job label in each selector.
groups:
  - name: sortline
    rules:
      - alert: SortlineGatewayDown
        expr: absent(up{job="sortline",component="gateway"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway answers Prometheus.
          runbook_url: docs/runbook.md#sortlinegatewaydown

      - alert: SortlineModelDown
        expr: min by (job, model) (sortline_backend_replicas{job="sortline"}) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A gateway reaches no replica of {{ $labels.model }}.
          runbook_url: docs/runbook.md#sortlinemodeldown

      - alert: SortlineErrors
        expr: |
          sum by (job, route) (rate(sortline_requests_total{job="sortline",status=~"5.."}[5m]))
            / sum by (job, route) (rate(sortline_requests_total{job="sortline"}[5m])) > 0.02
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.route }} requests fail."
          runbook_url: docs/runbook.md#sortlineerrors

      - alert: SortlineSlow
        expr: |
          histogram_quantile(0.95, sum by (job, route, le) (
            rate(sortline_request_seconds_bucket{job="sortline",route!="other"}[5m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One {{ $labels.route }} request in twenty takes over 10 s.
          runbook_url: docs/runbook.md#sortlineslow

      - alert: SortlineSaturated
        expr: |
          sum by (job, model) (rate(sortline_stage_seconds_sum{job="sortline",stage="queue"}[5m]))
            / sum by (job, model) (rate(sortline_stage_seconds_count{job="sortline",stage="queue"}[5m])) > 2
          or
          sum by (job, model) (rate(sortline_model_requests_total{job="sortline",status="503"}[5m]))
            / sum by (job, model) (rate(sortline_model_requests_total{job="sortline"}[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} has more work than it can do."
          runbook_url: docs/runbook.md#sortlinesaturated

      - alert: SortlineRedisDown
        expr: min by (job) (sortline_redis_up{job="sortline"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A gateway cannot use Redis.
          runbook_url: docs/runbook.md#sortlineredisdown

      - alert: SortlineVersionRefused
        expr: sum by (job, model) (increase(sortline_version_refusals_total{job="sortline"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A promoted version of {{ $labels.model }} could not be loaded.
          runbook_url: docs/runbook.md#sortlineversionrefused

      - alert: SortlineStoreUnavailable
        expr: min by (job, model) (sortline_store_up{job="sortline"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The model store of {{ $labels.model }} is missing or unreadable.
          runbook_url: docs/runbook.md#sortlinestoreunavailable

      - alert: SortlineResultsNotWritten
        expr: |
          sum by (job) (sortline_results_unwritten{job="sortline"}) > 0
          or sum by (job) (increase(sortline_results_lost_total{job="sortline"}[1h])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Sort results could not be written to the results log.
          runbook_url: docs/runbook.md#sortlineresultsnotwritten

      # Each gateway uses the database every 15 s, so an outage is counted without any request.
      - alert: SortlineDatabaseDown
        expr: sum by (job) (increase(sortline_storage_failures_total{job="sortline",storage="database"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A gateway or watcher cannot use the database.
          runbook_url: docs/runbook.md#sortlinedatabasedown

      - alert: SortlineEvidenceFailing
        expr: sum by (job) (increase(sortline_storage_failures_total{job="sortline",storage="evidence"}[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A gateway or watcher could not write, read or delete an image.
          runbook_url: docs/runbook.md#sortlineevidencefailing

      - alert: SortlineUnsureItems
        expr: |
          sum by (job) (increase(sortline_items_total{job="sortline",category="unsure"}[1h]))
            / sum by (job) (increase(sortline_items_total{job="sortline"}[1h])) > 0.4
          and sum by (job) (increase(sortline_items_total{job="sortline"}[1h])) > 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last hour's items got no category."
          runbook_url: docs/runbook.md#sortlineunsureitems

      - alert: SortlineInputDrift
        expr: |
          sum by (job, model) (increase(sortline_answers_total{job="sortline",kind=~"unfamiliar|out_of_range"}[1h]))
            / sum by (job, model) (increase(sortline_answers_total{job="sortline"}[1h])) > 0.2
          and sum by (job, model) (increase(sortline_answers_total{job="sortline"}[1h])) > 50
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.model }}'s inputs are unlike its training data."
          runbook_url: docs/runbook.md#sortlineinputdrift

      # An installation that has had no watcher for a day is assumed to need none.
      - alert: SortlineWatcherDown
        expr: |
          count by (job) (last_over_time(up{job="sortline",component="watcher"}[1d]))
            unless count by (job) (up{job="sortline",component="watcher"} == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No watcher is running, so no camera is watched and no webhook is sent.
          runbook_url: docs/runbook.md#sortlinewatcherdown

      - alert: SortlineCamerasFileInvalid
        expr: min by (job) (sortline_cameras_file_valid{job="sortline"}) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A watcher rejected the changed cameras file.
          runbook_url: docs/runbook.md#sortlinecamerasfileinvalid

      - alert: SortlineCamerasOffline
        expr: |
          avg by (job) (1 - max by (job, camera) (sortline_camera_up{job="sortline"})) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the cameras give no usable frame."
          runbook_url: docs/runbook.md#sortlinecamerasoffline

      - alert: SortlineCamerasNotEvaluated
        expr: |
          sum by (job) (rate(sortline_camera_samples_total{job="sortline",result="inference_failed"}[5m]))
            / sum by (job) (rate(sortline_camera_samples_total{job="sortline",result=~"changed|inference_failed"}[5m])) > 0.1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Inference fails for {{ $value | humanizePercentage }} of the changed frames."
          runbook_url: docs/runbook.md#sortlinecamerasnotevaluated

      - alert: SortlineWatcherBehind
        expr: |
          sum by (job) (rate(sortline_camera_samples_late_total{job="sortline"}[5m]))
            / sum by (job) (rate(sortline_camera_samples_total{job="sortline"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The watchers skip samples, because earlier ones are still in progress.
          runbook_url: docs/runbook.md#sortlinewatcherbehind

      - alert: SortlineEventsNotWritten
        expr: |
          sum by (job) (min_over_time(sortline_camera_pending_writes{job="sortline"}[2m])) > 0
          or sum by (job) (increase(sortline_storage_failures_total{job="sortline",storage="spool"}[10m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A watcher cannot write events to the database or to its spool.
          runbook_url: docs/runbook.md#sortlineeventsnotwritten

      - alert: SortlineWebhooksFailing
        expr: |
          max by (job, receiver) (sortline_webhook_oldest_pending_seconds{job="sortline"}) > 600
          or max by (job, receiver) (sortline_webhook_deliveries{job="sortline",state="failed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Webhooks to {{ $labels.receiver }} are late or have failed.
          runbook_url: docs/runbook.md#sortlinewebhooksfailing
