# One GPU per image model. The regressors are faster on the CPU.
models:
  waste-detector: {gpu: true, resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}}
  station-detector: {gpu: true, resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}}
  waste-item: {gpu: true, resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}}
  water-surface: {gpu: true, resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}}
  aggregate-grade: {gpu: true, resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}}
