"""Execution of ONNX graphs: device selection, sessions and batching."""
