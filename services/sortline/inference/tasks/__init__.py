"""Preprocessing (request to tensors) and postprocessing (tensors to result) for each task."""
