"""`sortline models import`: publishing ONNX models that were exported by other libraries."""
