"""Fixtures for a real S3 server."""

import os
import subprocess
import time
import uuid
from contextlib import suppress

import httpx
import pytest

from tests.support import get_free_port, require_program

USER, PASSWORD = "sortline-test", "sortline-test-password"


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """Start MinIO on loopback, and set the variables that configure S3 clients to use it."""
    executable = require_program("minio")
    pytest.importorskip("s3fs")
    address = f"127.0.0.1:{get_free_port()}"
    directory = tmp_path_factory.mktemp("minio")
    settings = {"ROOT_USER": USER, "ROOT_PASSWORD": PASSWORD, "BROWSER": "off", "UPDATE": "off"}
    process = subprocess.Popen(
        [executable, "server", directory / "data", "--address", address, "--certs-dir", directory],
        env={"HOME": str(directory), "PATH": os.environ["PATH"]}
        | {f"MINIO_{name}": value for name, value in settings.items()},
    )
    try:
        deadline = time.monotonic() + 120
        while not _is_ready(address):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
                patch.delenv(name)
            patch.setenv("AWS_ENDPOINT_URL", f"http://{address}")
            patch.setenv("AWS_ACCESS_KEY_ID", USER)
            patch.setenv("AWS_SECRET_ACCESS_KEY", PASSWORD)
            patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
            patch.setenv("AWS_CONFIG_FILE", os.devnull)
            patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
            yield
    finally:
        process.kill()
        process.wait()


def _is_ready(address):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://{address}/minio/health/cluster", trust_env=False).is_success
    return False


@pytest.fixture
def s3_url(minio):
    return f"s3://{uuid.uuid4().hex}/models"
