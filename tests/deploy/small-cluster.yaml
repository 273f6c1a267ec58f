# Records on volumes, a watcher, and CPU requests low enough for a rolling update on one two-core node.
auth: {scopedKeys: {supervisor: {scopes: [read]}}}
evidence: {volume: {create: true, size: 2Gi, accessMode: ReadWriteOnce}}
database: {volume: {size: 1Gi}}
cameras: {file: "cameras: []", existingSecret: cameras}
# A busy node divides its CPU in proportion to the requests, so they follow the test's load. With
# equal requests, ten starting pods leave waste-item too little to respond within the timeout.
gateway: {replicas: 1, resources: &small {requests: {cpu: 50m}}}
watcher: {resources: *small}
models:
  waste-item: {resources: {requests: {cpu: 250m}}}
  waste-detector: {resources: *small}
  station-detector: {resources: &idle {requests: {cpu: 10m}}}
  water-surface: {resources: *idle}
  aggregate-grade: {resources: *idle}
  waste-composition: {resources: *idle}
