# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up -d --wait
# The five image models share the first GPU.
x-gpu: &gpu
  image: ${IMAGE:-sortline:0.1.0}-gpu
  environment: {SORTLINE_DEVICE: cuda}
  deploy:
    resources:
      reservations:
        devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

services:
  waste-item:
    <<: *gpu
    build:
      context: .
      dockerfile: deploy/Dockerfile
      target: gpu
      args: [HF_ENDPOINT]
  waste-detector: *gpu
  station-detector: *gpu
  water-surface: *gpu
  aggregate-grade: *gpu
