# docs/deploy.md explains these values by task, and examples/ has complete configurations.

image:
  registry: ""              # prefix of every image, including Redis and PostgreSQL: registry.example.org/waste
  repository: sortline      # no image is published, so build and push your own
  tag: ""                   # defaults to appVersion; GPU pods append -gpu, training Jobs -train
  pullPolicy: IfNotPresent
  pullSecrets: []           # names of Secrets

auth:
  keys: [default]           # one API key is generated per name, and persists across upgrades
  # Alternatively, a Secret with api-keys, backend-key, watcher-key, redis-password and database-password.
  existingSecret: ""
  # Further generated keys, each with its scopes and, optionally, its sites.
  #   supervisor: {scopes: [infer, record, read, review, admin]}
  #   east-contractor: {scopes: [infer, record, read], sites: [长宁区/新华街道]}
  scopedKeys: {}
  keysFileSecret: ""        # alternatively, a Secret with a keys file named keys.yaml
  rateLimit: 0              # requests per second per key; 0 disables the limit

city: national
cities: {}                  # custom rule sets: file name -> YAML text
timeoutSeconds: 60

# Default settings of the gateway, the watchers and every model. Each can override any of them.
defaults:
  replicas: 1
  # Processes per pod; 0 follows the CPU and memory limits. Each needs as much memory as a pod of one.
  workers: 0
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {cpu: 1, memory: 1Gi}     # the CPU limit also sets the number of threads
  autoscaling:
    metric: none            # cpu (requires metrics-server) or queue (models only; requires KEDA)
    maxReplicas: 4          # replicas is the minimum
    cpuPercent: 75          # percentage of the CPU request
    queueDepth: 16          # queued samples per replica
  # How long a terminating pod continues to serve, so that clients discover its replacement first.
  # Gateways discover model servers through DNS, which many clusters cache for 30 s.
  drainSeconds: 35
  gpu: false                # true requests one GPU per replica
  spareGpu: false           # true starts a new GPU pod before stopping the old one
  runtimeClassName: ""
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}
  podLabels: {}
  env: {}                   # name -> value, such as OTEL_EXPORTER_OTLP_ENDPOINT
  volumes: []
  volumeMounts: []

gateway:
  replicas: 2
  drainSeconds: 10
  resources:
    requests: {cpu: 100m}
    limits: {memory: 2Gi}

# One service per entry. In addition to the defaults above, a model accepts:
#   enabled: false
#   pin: "3"                          serve this version regardless of promotions
#   canary: {version: "4", share: 0.1}
#   shadow: "4"
#   runsIn: waste-item                run in that model's pods and share its GPU
models:
  waste-detector:
    resources:
      requests: {cpu: 250m, memory: 512Mi}
      limits: {cpu: 2, memory: 2Gi}
  station-detector:
    resources:
      requests: {cpu: 100m, memory: 512Mi}
      limits: {cpu: 2, memory: 2Gi}
  waste-item:
    resources:
      requests: {cpu: 500m, memory: 1Gi}
      limits: {cpu: 4, memory: 3Gi}
  water-surface:
    resources:
      requests: {cpu: 100m, memory: 1Gi}
      limits: {cpu: 2, memory: 3Gi}
  aggregate-grade:
    resources:
      requests: {cpu: 100m, memory: 512Mi}
      limits: {cpu: 2, memory: 2Gi}
  waste-composition:
    resources:
      limits: {memory: 2Gi}
  cotton-moisture: {}

# The cameras file, which docs/cameras.md describes. Setting it starts the watchers, and requires evidence.
cameras:
  file: ""                  # its text: --set-file cameras.file=cameras.yaml
  existingConfigMap: ""     # alternatively, a ConfigMap with the key cameras.yaml
  existingSecret: ""        # a Secret with a key for each ${NAME} in the file: passwords, webhook secrets
  # Each watcher's volume for events that the database does not have yet. false uses an emptyDir.
  spool: {create: true, size: 1Gi, storageClass: ""}

# The ready replicas divide the cameras among themselves. gpu, workers and autoscaling do not apply.
watcher:
  resources:
    requests: {cpu: 100m}
    limits: {cpu: 2, memory: 2Gi}

# The model store, which takes precedence over the shipped versions: a URL or a volume.
store:
  url: ""                   # such as s3://sortline/models
  existingSecret: ""        # exported as environment variables: AWS_ACCESS_KEY_ID, AWS_ENDPOINT_URL...
  volume: {create: false, existingClaim: "", size: 10Gi, storageClass: "", accessMode: ReadWriteMany}

# The images of inspections and events. Inspections are disabled unless url or volume is set.
evidence:
  url: ""                   # such as s3://sortline/evidence
  existingSecret: ""        # evidence, feedback and results share one Secret
  volume: {create: false, existingClaim: "", size: 200Gi, storageClass: "", accessMode: ReadWriteMany}
  retentionDays: 0          # older images are deleted, and their records retained; 0 deletes nothing

# The records of inspections and events. While inspections are enabled, PostgreSQL is bundled by default.
database:
  existingSecret: ""        # for an external PostgreSQL: a Secret with the key database-url
  image: postgres:18-alpine
  securityContext: {runAsUser: 70, runAsGroup: 70, fsGroup: 70}   # the image's postgres user
  volume: {create: true, existingClaim: "", size: 20Gi, storageClass: "", accessMode: ReadWriteOnce}
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}

# Corrections and their images. Feedback is disabled unless url or volume is set.
feedback:
  url: ""
  existingSecret: ""
  volume: {create: false, existingClaim: "", size: 20Gi, storageClass: "", accessMode: ReadWriteMany}

# The log of sort results, which `sortline report` reads. Disabled unless url or volume is set.
results:
  url: ""                   # such as s3://sortline/results
  existingSecret: ""
  volume: {create: false, existingClaim: "", size: 20Gi, storageClass: "", accessMode: ReadWriteMany}

redis:
  url: ""                   # an external Redis instead of the bundled one; omit the password
  existingSecret: ""        # a Secret with the key redis-password
  image: redis:7.2-alpine
  maxMemory: 192mb
  cacheSeconds: 3600
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 320Mi}

service:
  type: ClusterIP
  annotations: {}
clusterDomain: cluster.local

serviceAccount:
  annotations: {}           # such as a cloud IAM role with access to the storage URLs

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

networkPolicy:
  enabled: true
  callers: []               # peers allowed to connect to the gateway; empty allows all
  scrapers:                 # peers allowed to connect to every pod's HTTP port, for /metrics
    - namespaceSelector: {}
  # Peers that watchers may connect to, such as [{ipBlock: {cidr: 10.20.0.0/16}}]. Once any is set,
  # watchers can reach only these, DNS, the gateway and the bundled PostgreSQL.
  watcherEgress:
    cameras: []
    receivers: []           # of webhooks
    storage: []             # S3 and an external PostgreSQL

# Paths that the HTTPRoute or Ingress exposes. /metrics is unauthenticated, so it is excluded.
publicPaths:
  prefixes: [/v1, /v2, /console]
  exact: [/, /docs, /openapi.json]

routes:                     # Gateway API; a route is created if its hostnames are set
  parentRefs: []
  http: {hostnames: []}
  grpc: {hostnames: []}

ingress:                    # for clusters without Gateway API; created if its host is set
  className: ""
  http: {host: "", tlsSecret: "", annotations: {}}
  grpc: {host: "", tlsSecret: "", annotations: {}}

monitoring:
  serviceMonitor: {enabled: false, labels: {}, interval: 15s}
  rules: {enabled: false, labels: {}, disabled: [], runbookUrl: docs/runbook.md}
  dashboards: {enabled: false, labels: {grafana_dashboard: "1"}, annotations: {}}
  prometheusUrl: ""         # the Prometheus that KEDA queries for queue depth

# One Job per entry. args are passed to `sortline train`, and dataClaim is mounted at /data/sets.
#   meter-2: {args: [cotton-moisture, --data, /data/sets/readings.csv], dataClaim: lab, gpu: false}
training:
  jobs: {}
  resources:
    requests: {cpu: 2, memory: 8Gi}
    limits: {memory: 16Gi}
