"""Several worker processes on the same ports: their number, supervision and metrics."""
