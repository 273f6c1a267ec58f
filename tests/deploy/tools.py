import subprocess

from tests.support import ROOT, require_program

CHART_DIRECTORY = ROOT / "helm/sortline"
MONITORING_DIRECTORY = CHART_DIRECTORY / "monitoring"


def run_program(name, *arguments, stdin=None, expect_failure=False):
    """Run program `name` and return its stdout, or its stderr if `expect_failure` is set."""
    command = [require_program(name), *map(str, arguments)]
    process = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", cwd=ROOT)
    assert bool(process.returncode) == expect_failure, process.stdout + process.stderr
    return process.stderr if expect_failure else process.stdout
