# The five image models share one pod and one GPU.
models:
  waste-item:
    gpu: true
    drainSeconds: 5         # the replacement pod is pending until the GPU is released
    resources:
      requests: {cpu: 2, memory: 4Gi}
      limits: {cpu: 8, memory: 10Gi}
  waste-detector: {runsIn: waste-item}
  station-detector: {runsIn: waste-item}
  water-surface: {runsIn: waste-item}
  aggregate-grade: {runsIn: waste-item}
