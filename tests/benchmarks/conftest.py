import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.fixture
def run_benchmarks(data, weights):
    """A function that runs `python -m benchmarks` with one minimal round, and returns stdout."""
    if not shutil.which("ip") or subprocess.run(["unshare", "-rnm", "true"]).returncode:
        pytest.skip("cannot create a network namespace with `unshare` and `ip`")

    def run_command(*arguments):
        command = [sys.executable, "-m", "benchmarks", "--seconds=0", "--rounds=1", *arguments]
        process = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=900)
        assert process.returncode == 0, process.stderr
        return process.stdout

    return run_command
