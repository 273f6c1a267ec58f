"""The peer servers. Each runs in its own virtual environment and wraps the same `pipelines`."""
