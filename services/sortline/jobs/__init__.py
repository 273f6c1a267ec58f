"""Batch jobs over images, videos and tables, with checkpoints for resuming an interrupted run."""
