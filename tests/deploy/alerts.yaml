# For `promtool test rules`. Each case checks that no alert fires initially, then only the expected one.
rule_files: [../../helm/sortline/monitoring/alerts.yaml]
tests:
  - name: GatewayDown fires when the last gateway is down
    interval: 1m
    input_series:
      - {series: 'up{job="sortline",component="gateway",instance="a"}', values: 0+0x10}
      - {series: 'up{job="sortline",component="gateway",instance="b"}', values: 1+0x5 0+0x5}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 5m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 9m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineGatewayDown",alertstate="firing",severity="critical"}', value: 1}

  - name: ModelDown fires only for the model with no replicas
    interval: 1m
    input_series:
      - &gateway {series: 'up{job="sortline",component="gateway"}', values: 1+0x120}
      - {series: 'sortline_backend_replicas{job="sortline",model="a"}', values: 1+0x5 0+0x10}
      - {series: 'sortline_backend_replicas{job="sortline",model="b"}', values: 1+0x15}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 8m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineModelDown",alertstate="firing",severity="critical",job="sortline",model="a"}', value: 1}

  - name: Errors counts 5xx responses and ignores 4xx
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_requests_total{job="sortline",route="sort",status="200"}', values: 0+95x20}
      - {series: 'sortline_requests_total{job="sortline",route="sort",status="503"}', values: 0+5x20}
      - {series: 'sortline_requests_total{job="sortline",route="predict",status="422"}', values: 0+50x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 9m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineErrors",alertstate="firing",severity="critical",job="sortline",route="sort"}', value: 1}

  - name: Slow fires when 10% of a route's requests exceed the threshold
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_request_seconds_bucket{job="sortline",route="sort",le="10.0"}', values: 0+90x20}
      - {series: 'sortline_request_seconds_bucket{job="sortline",route="sort",le="30.0"}', values: 0+100x20}
      - {series: 'sortline_request_seconds_bucket{job="sortline",route="sort",le="+Inf"}', values: 0+100x20}
      - {series: 'sortline_request_seconds_bucket{job="sortline",route="predict",le="10.0"}', values: 0+99x20}
      - {series: 'sortline_request_seconds_bucket{job="sortline",route="predict",le="30.0"}', values: 0+100x20}
      - {series: 'sortline_request_seconds_bucket{job="sortline",route="predict",le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 14m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineSlow",alertstate="firing",severity="warning",job="sortline",route="sort"}', value: 1}

  - name: Saturated fires on high queue time and on 503 responses
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_stage_seconds_sum{job="sortline",model="a",stage="queue"}', values: 0+30x20}
      - {series: 'sortline_stage_seconds_count{job="sortline",model="a",stage="queue"}', values: 0+10x20}
      - {series: 'sortline_stage_seconds_sum{job="sortline",model="c",stage="queue"}', values: 0+10x20}
      - {series: 'sortline_stage_seconds_count{job="sortline",model="c",stage="queue"}', values: 0+10x20}
      - {series: 'sortline_model_requests_total{job="sortline",model="b",status="200"}', values: 0+90x20}
      - {series: 'sortline_model_requests_total{job="sortline",model="b",status="503"}', values: 0+10x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 9m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineSaturated",alertstate="firing",severity="warning",job="sortline",model="a"}', value: 1}
          - {labels: 'ALERTS{alertname="SortlineSaturated",alertstate="firing",severity="warning",job="sortline",model="b"}', value: 1}

  - name: RedisDown ignores a restart and fires on an outage
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_redis_up{job="sortline"}', values: 1 0 0 1+0x5 0+0x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 8m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineRedisDown",alertstate="firing",severity="warning",job="sortline"}', value: 1}

  - name: VersionRefused fires when a version fails to load
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_version_refusals_total{job="sortline",model="a"}', values: 0+0x5 1+0x5}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 5m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 7m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineVersionRefused",alertstate="firing",severity="warning",job="sortline",model="a"}', value: 1}

  - name: StoreUnavailable ignores one failed poll and fires on an outage
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_store_up{job="sortline",model="a"}', values: 1 0 1+0x3 0+0x5}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 5m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 9m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineStoreUnavailable",alertstate="firing",severity="critical",job="sortline",model="a"}', value: 1}

  - name: ResultsNotWritten fires on buffered and on dropped results
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_results_unwritten{job="sortline"}', values: 0 0 40+0x3 0+0x10}
      - {series: 'sortline_results_lost_total{job="sortline"}', values: 0+0x10 7+0x5}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 4m
        exp_samples: &results-not-written
          - {labels: 'ALERTS{alertname="SortlineResultsNotWritten",alertstate="firing",severity="critical",job="sortline"}', value: 1}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 8m}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 14m, exp_samples: *results-not-written}

  - name: DatabaseDown ignores a restart and fires on an outage
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_storage_failures_total{job="sortline",storage="database"}', values: 0 0 4+0x8 8+4x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 3m}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 8m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 18m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineDatabaseDown",alertstate="firing",severity="critical",job="sortline"}', value: 1}

  - name: EvidenceFailing fires on one failure and resolves after 30 minutes
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_storage_failures_total{job="sortline",storage="evidence"}', values: 0+0x5 1+0x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 5m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 7m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineEvidenceFailing",alertstate="firing",severity="critical",job="sortline"}', value: 1}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 40m}

  - name: UnsureItems fires when 50% of items have no category
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_items_total{job="sortline",category="unsure"}', values: 0+5x60}
      - {series: 'sortline_items_total{job="sortline",category="kitchen"}', values: 0+5x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 60m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineUnsureItems",alertstate="firing",severity="warning",job="sortline"}', value: 1}

  - name: InputDrift fires only above the minimum sample count
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_answers_total{job="sortline",model="a",kind="answered"}', values: 0+7x60}
      - {series: 'sortline_answers_total{job="sortline",model="a",kind="out_of_range"}', values: 0+3x60}
      - {series: 'sortline_answers_total{job="sortline",model="b",kind="unfamiliar"}', values: 0+0.5x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 60m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineInputDrift",alertstate="firing",severity="warning",job="sortline",model="a"}', value: 1}

  - name: WatcherDown ignores a scale-down, and fires when the last target disappears
    interval: 1m
    input_series:
      - *gateway
      - {series: 'up{job="sortline",component="watcher",instance="a"}', values: 1+0x2 stale}
      - {series: 'up{job="sortline",component="watcher",instance="b"}', values: 1+0x10 stale}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 10m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineWatcherDown",alertstate="firing",severity="critical",job="sortline"}', value: 1}

  - name: CamerasFileInvalid fires when a reload fails
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_cameras_file_valid{job="sortline"}', values: 1+0x5 0+0x5}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 7m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 9m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineCamerasFileInvalid",alertstate="firing",severity="warning",job="sortline"}', value: 1}

  - name: CamerasOffline fires above 20% of the cameras
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_camera_up{job="sortline",camera="a"}', values: 0+0x30}
      - {series: 'sortline_camera_up{job="sortline",camera="b"}', values: 1+0x14 0+0x15}
      - {series: 'sortline_camera_up{job="sortline",camera="c"}', values: 1+0x30}
      - {series: 'sortline_camera_up{job="sortline",camera="d"}', values: 1+0x30}
      - {series: 'sortline_camera_up{job="sortline",camera="e"}', values: 1+0x30}
      - {series: 'sortline_camera_up{job="sortline",camera="f"}', values: 1+0x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 24m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 26m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineCamerasOffline",alertstate="firing",severity="warning",job="sortline"}', value: 1}

  - name: CamerasNotEvaluated ignores unchanged frames
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_camera_samples_total{job="sortline",result="unchanged"}', values: 0+1000x20}
      - {series: 'sortline_camera_samples_total{job="sortline",result="changed"}', values: 0+0x20}
      - {series: 'sortline_camera_samples_total{job="sortline",result="inference_failed"}', values: 0+10x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 9m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineCamerasNotEvaluated",alertstate="firing",severity="critical",job="sortline"}', value: 1}

  - name: WatcherBehind fires when samples are skipped
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_camera_samples_total{job="sortline",result="changed"}', values: 0+100x20}
      - {series: 'sortline_camera_samples_late_total{job="sortline"}', values: 0+20x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 14m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineWatcherBehind",alertstate="firing",severity="warning",job="sortline"}', value: 1}

  - name: EventsNotWritten ignores brief pending writes
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_camera_pending_writes{job="sortline"}', values: 0 1 0 2 0 1 0 1 0 0 1+1x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 12m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 16m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineEventsNotWritten",alertstate="firing",severity="critical",job="sortline"}', value: 1}

  - name: EventsNotWritten fires when the spool fails
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_storage_failures_total{job="sortline",storage="spool"}', values: 0+0x5 1+1x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 7m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 12m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineEventsNotWritten",alertstate="firing",severity="critical",job="sortline"}', value: 1}

  - name: WebhooksFailing fires only for the late receiver
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_webhook_oldest_pending_seconds{job="sortline",receiver="a"}', values: 0+60x20}
      - {series: 'sortline_webhook_oldest_pending_seconds{job="sortline",receiver="b"}', values: 1+0x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 14m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 17m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineWebhooksFailing",alertstate="firing",severity="warning",job="sortline",receiver="a"}', value: 1}

  - name: WebhooksFailing fires while a delivery has failed
    interval: 1m
    input_series:
      - *gateway
      - {series: 'sortline_webhook_deliveries{job="sortline",receiver="a",state="pending"}', values: 3+0x20}
      - {series: 'sortline_webhook_deliveries{job="sortline",receiver="a",state="failed"}', values: 0+0x9 1+0x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 14m}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 16m
        exp_samples:
          - {labels: 'ALERTS{alertname="SortlineWebhooksFailing",alertstate="firing",severity="warning",job="sortline",receiver="a"}', value: 1}
