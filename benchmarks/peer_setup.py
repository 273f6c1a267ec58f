"""The peer servers: how to install them, start them and exchange requests with them."""

import json
import logging
import subprocess
import sys
from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import orjson
import platformdirs

from benchmarks.load import encode_post
from benchmarks.peers.pipelines import Json
from benchmarks.servers import ROOT, Server, find_free_port
from benchmarks.workloads import Workload

log = logging.getLogger(__name__)

VENVS_DIRECTORY = platformdirs.user_cache_path("sortline", False) / "peers"
COMMON_PACKAGES = "onnxruntime==1.32.0 pillow==13.1.0 orjson==3.13.0 polars==2.2.0"
PEER_ENV = {
    "PYTHONPATH": str(ROOT),
    # With the default thresholds, glibc unmaps each decoded image and page-faults on the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_TOP_PAD_": str(64 * 2**20),
    "OPENBLAS_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
}


def _encode_json_tensor_request(workload: Workload, body: bytes) -> bytes:
    text = (body if workload.task == "regress" else b64encode(body)).decode()
    tensor = {"name": "body", "datatype": "BYTES", "shape": [1], "data": [text]}
    document = orjson.dumps({"inputs": [tensor]})
    return encode_post("/v2/models/model/infer", document, "application/json")


def _create_binary_encoder(path: str, header: str = "") -> Callable[[Workload, bytes], bytes]:
    return lambda _, body: encode_post(path, body, "application/x-binary", header)


def _parse_binary_tensor_response(response: bytes) -> Json:
    _, header_length = json.JSONDecoder().raw_decode(response.decode("latin-1"))
    return orjson.loads(response[header_length + 4 :])


class Peer(NamedTuple):
    """How to install another model server and exchange requests with it."""

    title: str
    packages: str
    encode_request: Callable[[Workload, bytes], bytes]
    parse_response: Callable[[bytes], Json] = orjson.loads
    python_version: str = "3.14"  # The newest version that the peer supports.


PEERS = {
    "triton": Peer(
        "Triton",
        "nvidia-pytriton==0.7.0",
        _create_binary_encoder("/v2/models/model/infer", "Inference-Header-Content-Length: 0"),
        _parse_binary_tensor_response,
        python_version="3.12",  # Requires NumPy 1, which has no wheels for 3.13.
    ),
    "mosec": Peer("mosec", "mosec==0.9.8", _create_binary_encoder("/predict")),
    "kserve": Peer(
        "KServe",
        "kserve==0.21.0",
        _create_binary_encoder("/v1/models/model:predict"),
        python_version="3.13",
    ),
    "mlserver": Peer(
        "MLServer",
        # Its workers fail on a newer uvloop, and the two instrumentation versions must match.
        "mlserver==1.7.1 uvloop==0.21.0 opentelemetry-instrumentation-fastapi==0.67b1 "
        "opentelemetry-instrumentation-grpc==0.67b1",
        _encode_json_tensor_request,
        lambda response: orjson.loads(orjson.loads(response)["outputs"][0]["data"][0]),
        python_version="3.12",
    ),
    "litserve": Peer("LitServe", "litserve==0.2.19", _create_binary_encoder("/predict")),
    "fastapi": Peer(
        "FastAPI",
        "fastapi==0.172.0 uvicorn[standard]==0.59.1 prometheus-client==0.27.0",
        lambda workload, body: encode_post("/predict", body, workload.content_type),
    ),
}


def install_peer(name: str) -> None:
    """Create the virtual environment of peer `name`. A failure is reported when the peer starts."""
    peer, venv_directory = PEERS[name], VENVS_DIRECTORY / name
    packages = f"{peer.packages} {COMMON_PACKAGES}".split()
    specification = " ".join([f"python=={peer.python_version}", *packages])
    stamp_file = venv_directory / "packages.txt"
    if stamp_file.exists() and stamp_file.read_text() == specification:
        return
    log.info("Installing %s into %s", peer.title, venv_directory)
    uv = [sys.executable, "-m", "uv", "--quiet", "--no-config"]
    commands = [
        [*uv, "venv", "--clear", "--no-project", "--python", peer.python_version, venv_directory],
        [*uv, "pip", "install", "--python", venv_directory, *packages],
    ]
    if all(subprocess.run(command).returncode == 0 for command in commands):
        stamp_file.write_text(specification)


def start_peer(name: str, job: Json, python: str | None = None) -> Server:
    """Spawn peer `name` for `job`, with `python` or else the peer's virtual environment."""
    port, job_path = find_free_port(), Path(mkdtemp(), "job.json")
    job_path.write_bytes(orjson.dumps(job | {"port": port}))
    interpreter = python or VENVS_DIRECTORY / name / "bin/python"
    command = [interpreter, "-m", f"benchmarks.peers.{name}_server"]
    return Server(command, port, PEER_ENV | {"BENCH_JOB": str(job_path)})
