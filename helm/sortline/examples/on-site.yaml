# Volumes for all data, the bundled PostgreSQL, scoped keys, a camera, Gateway API routes, and a custom model's training Job.
auth:
  scopedKeys:
    supervisor: {scopes: [infer, record, read, review, admin]}
    east-contractor: {scopes: [infer, record, read], sites: [长宁区/新华街道]}
evidence: {volume: {create: true}, retentionDays: 180}
store: {volume: {create: true}}
feedback: {volume: {create: true}}
results: {volume: {create: true}}
cameras:
  existingSecret: cameras   # with the key CAMERA_PASSWORD
  file: |
    timezone: Asia/Shanghai
    cameras:
      - id: station-9
        site: 长宁区/新华街道/站9
        url: rtsp://viewer:${CAMERA_PASSWORD}@camera-9.example.org/stream
        rules: [{type: overflow}, {type: dumping}]
routes:
  parentRefs: [{name: shared, namespace: gateways}]
  http: {hostnames: [sortline.example.org]}
  grpc: {hostnames: [grpc.sortline.example.org]}
models:
  water-surface: {enabled: false}
  meter-2: {}
training:
  jobs:
    meter-2:
      args: [cotton-moisture, --name, meter-2, --data, /data/sets/readings.csv]
      dataClaim: laboratory
