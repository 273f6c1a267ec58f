"""Errors, limits, geometry, storage and telemetry, which every other package may import."""
