# docker compose up -d --wait
# docker compose exec gateway cat /secrets/api-key/value
# docker compose exec gateway cat /secrets/keys/keys.yaml
name: sortline

x-hardened: &hardened
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  restart: unless-stopped
  logging: {driver: json-file, options: {max-size: 50m}}
  depends_on:
    secrets: {condition: service_completed_successfully}

x-sortline: &sortline
  <<: *hardened
  image: ${IMAGE:-sortline:0.1.0}
  pull_policy: never
  stop_grace_period: 70s
  healthcheck:
    test: python -c "from http.client import HTTPConnection as C; c = C('127.0.0.1:8000'); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"
    interval: 10s
    timeout: 10s
    start_period: 5m

x-model: &model
  <<: *sortline
  entrypoint:
    - sh
    - -c
    - SORTLINE_API_KEYS=gateway:$$(cat /secrets/backend-key/value) exec sortline serve --no-cache "$$@"
    - serve
  volumes:
    - backend-key:/secrets/backend-key:ro
    - ${MODELS:-models}:/data/models

# The gateway and the watchers use the same database and evidence storage.
x-storage: &storage
  SORTLINE_EVIDENCE: ${SORTLINE_EVIDENCE:-/data/evidence}
  # Passed through from the shell or .env, if set.
  SORTLINE_DATABASE:
  SORTLINE_S3_PROVIDER:
  AWS_ENDPOINT_URL:
  AWS_DEFAULT_REGION:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:

services:
  # Generates each secret once, in a volume that is mounted only by the services that use it.
  secrets:
    image: ${IMAGE:-sortline:0.1.0}
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args: [HF_ENDPOINT]
    user: root
    read_only: true
    cap_drop: [ALL]
    network_mode: none
    entrypoint:
      - sh
      - -ec
      - |
        generate_secret() { python -c 'import secrets; print(secrets.token_hex(20))'; }
        for directory in /secrets/*; do [ -s $$directory/value ] || generate_secret >$$directory/value; done
        [ -s /keys/keys.yaml ] || printf '%s\n' keys: '  - name: default-supervisor' "    key: $$(generate_secret)" \
          '    scopes: [infer, record, read, review, admin]' >/keys/keys.yaml
    volumes:
      - api-key:/secrets/api-key
      - backend-key:/secrets/backend-key
      - watcher-key:/secrets/watcher-key
      - redis-password:/secrets/redis-password
      - database-password:/secrets/database-password
      - grafana-password:/secrets/grafana-password
      - keys:/keys

  gateway:
    <<: *sortline
    entrypoint:
      - sh
      - -c
      - |
        export SORTLINE_API_KEYS="$${SORTLINE_API_KEYS:-default:$$(cat /secrets/api-key/value)}"
        SORTLINE_API_KEYS="$$SORTLINE_API_KEYS,sortline-watcher:$$(cat /secrets/watcher-key/value)"
        export SORTLINE_RATE_LIMIT="$${SORTLINE_RATE_LIMIT:+sortline-watcher=1000000 $$SORTLINE_RATE_LIMIT}"
        export SORTLINE_BACKEND_KEY="$$(cat /secrets/backend-key/value)"
        export SORTLINE_REDIS_PASSWORD="$$(cat /secrets/redis-password/value)"
        export SORTLINE_DATABASE="$${SORTLINE_DATABASE:-postgresql://sortline:$$(cat /secrets/database-password/value)@postgresql/sortline}"
        exec sortline gateway
    environment:
      <<: *storage
      SORTLINE_BACKEND: >-
        waste-detector=waste-detector:8001
        station-detector=station-detector:8001
        waste-item=waste-item:8001
        water-surface=water-surface:8001
        aggregate-grade=aggregate-grade:8001
        waste-composition=waste-composition:8001
        cotton-moisture=cotton-moisture:8001
      SORTLINE_REDIS: redis://redis:6379
      SORTLINE_API_KEYS_FILE: /secrets/keys/keys.yaml
      SORTLINE_FEEDBACK: /data/feedback
      SORTLINE_LOG_FORMAT: json
      # Passed through from the shell or .env, if set.
      SORTLINE_API_KEYS:
      SORTLINE_CITY:
      SORTLINE_RATE_LIMIT:
      SORTLINE_RETENTION_DAYS:
    ports:
      - 127.0.0.1:8000:8000
      - 127.0.0.1:8001:8001
    volumes:
      - api-key:/secrets/api-key:ro
      - backend-key:/secrets/backend-key:ro
      - watcher-key:/secrets/watcher-key:ro
      - redis-password:/secrets/redis-password:ro
      - database-password:/secrets/database-password:ro
      - ${KEYS_DIRECTORY:-keys}:/secrets/keys:ro
      - evidence:/data/evidence
      - feedback:/data/feedback

  # Starts with COMPOSE_PROFILES=cameras. Its replicas divide the cameras among themselves.
  watcher:
    <<: *sortline
    profiles: [cameras]
    depends_on:
      gateway: {condition: service_healthy}
    entrypoint:
      - sh
      - -c
      - |
        export SORTLINE_API_KEY="$$(cat /secrets/watcher-key/value)"
        export SORTLINE_DATABASE="$${SORTLINE_DATABASE:-postgresql://sortline:$$(cat /secrets/database-password/value)@postgresql/sortline}"
        exec sortline watch /cameras/cameras.yaml --server http://gateway:8000 --peers watcher --port 8000
    environment:
      <<: *storage
      SORTLINE_SPOOL: /data/spool
      SORTLINE_LOG_FORMAT: json
    env_file:
      - {path: "${CAMERAS_DIRECTORY:-./cameras}/secrets.env", required: false, format: raw}
    volumes:
      - watcher-key:/secrets/watcher-key:ro
      - database-password:/secrets/database-password:ro
      # The directory, because a mounted file does not follow an editor's rename.
      - ${CAMERAS_DIRECTORY:-./cameras}:/cameras:ro
      - spool:/data/spool
      - evidence:/data/evidence

  waste-detector: {<<: *model, command: [--model, waste-detector]}
  station-detector: {<<: *model, command: [--model, station-detector]}
  waste-item: {<<: *model, command: [--model, waste-item]}
  water-surface: {<<: *model, command: [--model, water-surface]}
  aggregate-grade: {<<: *model, command: [--model, aggregate-grade]}
  waste-composition: {<<: *model, command: [--model, waste-composition]}
  cotton-moisture: {<<: *model, command: [--model, cotton-moisture]}

  redis:
    <<: *hardened
    image: ${REDIS_IMAGE:-redis:7.2-alpine}
    user: redis
    entrypoint:
      - sh
      - -c
      - PASSWORD=$$(cat /secrets/redis-password/value) exec sh /redis.sh --maxmemory 192mb
    healthcheck:
      test: REDISCLI_AUTH=$$(cat /secrets/redis-password/value) redis-cli ping | grep -q PONG
      interval: 10s
    volumes:
      - ./helm/sortline/redis.sh:/redis.sh:ro
      - redis-password:/secrets/redis-password:ro

  postgresql:
    <<: *hardened
    image: ${POSTGRESQL_IMAGE:-postgres:18-alpine}
    user: postgres
    entrypoint:
      - sh
      - -c
      - PASSWORD=$$(cat /secrets/database-password/value) exec sh /postgresql.sh
    environment: {PGDATA: /var/lib/postgresql/sortline, PGHOST: /tmp, PGUSER: sortline}
    shm_size: 256m
    stop_grace_period: 2m
    healthcheck:
      test: pg_isready
      interval: 10s
      start_period: 5m
    volumes:
      - ./helm/sortline/postgresql.sh:/postgresql.sh:ro
      - database-password:/secrets/database-password:ro
      - database:/var/lib/postgresql

  prometheus:
    <<: *hardened
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=400d
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:9090/-/ready
      interval: 10s
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./deploy/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./helm/sortline/monitoring:/etc/sortline:ro
      - prometheus:/prometheus

  grafana:
    <<: *hardened
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana-password/value
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:3000/api/health
      interval: 10s
      start_period: 2m
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./deploy/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./helm/sortline/monitoring:/etc/sortline:ro
      - grafana-password:/secrets/grafana-password:ro
      - grafana:/var/lib/grafana

volumes:
  api-key:
  backend-key:
  watcher-key:
  redis-password:
  database-password:
  grafana-password:
  keys:
  models:
  database:
  evidence:
  spool:
  feedback:
  prometheus:
  grafana:
