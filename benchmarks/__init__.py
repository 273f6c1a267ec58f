"""Benchmarks of Sortline and other model servers. docs/performance.md has methods and results."""

import os

# Peer processes import this package before ONNX Runtime, so the setting applies to them too.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
