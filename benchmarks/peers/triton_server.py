"""The tritonserver binary of nvidia-pytriton, with this module as a Python backend model."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import numpy as np

from benchmarks.peers.pipelines import create_pipeline, load_job

CONFIG_TEMPLATE = """
backend: "python"
max_batch_size: {max_batch_size}
input [{{name: "body", data_type: TYPE_STRING, dims: [1]}}]
output [{{name: "response", data_type: TYPE_STRING, dims: [1]}}]
instance_group [{{count: {worker_count}, kind: KIND_CPU}}]
dynamic_batching {{}}
"""
MODEL_TEMPLATE = """
import sys
sys.path[:0] = {path}
from benchmarks.peers.triton_server import TritonPythonModel
"""


class TritonPythonModel:
    def initialize(self, _: dict[str, str]) -> None:
        import triton_python_backend_utils  # Importable only inside tritonserver.

        self._triton, self._pipeline = triton_python_backend_utils, create_pipeline(load_job())

    def execute(self, requests: list) -> list:
        triton = self._triton
        responses = self._pipeline([request.inputs()[0].as_numpy().item() for request in requests])
        return [
            triton.InferenceResponse([triton.Tensor("response", np.array([[response]], object))])
            for response in responses
        ]


if __name__ == "__main__":
    site_packages = Path(sysconfig.get_path("purelib"))
    triton_directory = site_packages / "pytriton/tritonserver"
    model_directory = Path("models/model")
    stub_path = f"python_backend_stubs/{sysconfig.get_python_version()}/triton_python_backend_stub"
    if not (triton_directory / "backends/python" / Path(stub_path).name).exists():
        shutil.copy(triton_directory / stub_path, triton_directory / "backends/python")
    (model_directory / "1").mkdir(parents=True)
    (model_directory / "config.pbtxt").write_text(CONFIG_TEMPLATE.format(**load_job()))
    (model_directory / "1/model.py").write_text(MODEL_TEMPLATE.format(path=sys.path))
    os.environ |= {
        "PYTHONHOME": sys.base_prefix,
        "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
    }
    options = [
        "--model-repository=models",
        f"--backend-directory={triton_directory / 'backends'}",
        "--http-address=127.0.0.1",
        f"--http-port={load_job()['port']}",
        f"--metrics-port={load_job()['port'] + 1}",
        "--allow-grpc=false",
        "--disable-auto-complete-config",
    ]
    os.execv(triton_directory / "bin/tritonserver", ["tritonserver", *options])
