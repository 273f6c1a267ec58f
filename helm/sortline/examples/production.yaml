# A private registry, existing Secrets, external PostgreSQL, Redis and S3, cameras, Gateway API, autoscaling and kube-prometheus-stack.
image:
  registry: registry.example.org/waste
  pullSecrets: [registry]
auth: {existingSecret: sortline-keys, keysFileSecret: sortline-keys, rateLimit: 50}
city: shanghai
redis: {url: "rediss://redis.example.org:6380", existingSecret: redis}
store: {url: s3://sortline/models, existingSecret: s3}
database: {existingSecret: postgresql}
evidence: {url: s3://sortline/evidence, existingSecret: s3, retentionDays: 365}
feedback: {url: s3://sortline/feedback, existingSecret: s3}
results: {url: s3://sortline/results, existingSecret: s3}
cameras: {existingConfigMap: cameras, existingSecret: cameras}

defaults: {replicas: 2}
gateway:
  autoscaling: {metric: cpu}
  resources: {requests: {cpu: 500m}}
models:
  waste-detector:
    pin: builtin-1
    shadow: "1"
  waste-item:
    canary: {version: "1", share: 0.1}
    autoscaling: {metric: queue, maxReplicas: 12}
    resources: {requests: {cpu: 4}}

# The Gateway's listener terminates TLS. Its allowedRoutes must include this release's namespace.
routes:
  parentRefs: [{name: public, namespace: gateways, sectionName: https}]
  http: {hostnames: [sortline.example.org]}
  grpc: {hostnames: [grpc.sortline.example.org]}
networkPolicy:
  callers:                  # the namespace of the Gateway's proxy pods
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: gateways}}
  scrapers:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  watcherEgress:
    cameras: [{ipBlock: {cidr: 10.20.0.0/16}}]
    receivers: [{ipBlock: {cidr: 10.30.0.8/32}}]
    storage: [{ipBlock: {cidr: 10.40.0.0/24}}]
monitoring:
  prometheusUrl: http://prometheus-operated.monitoring:9090
  serviceMonitor: {enabled: true, labels: {release: monitoring}}
  rules: {enabled: true, labels: {release: monitoring}}
  dashboards: {enabled: true}
