"""The installed package: its imports, shipped models and Python version."""

import shutil
import subprocess
import sys
import tomllib

import pytest

from sortline.artifacts.store import SHIPPED_DIRECTORY, ModelStore
from sortline_training.families import FAMILIES
from tests.support import ROOT, require_program

PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()


def test_serving_imports_no_training_library():
    imports = "import sys, sortline.transports.http.app, sortline.cli.main as main"
    code = f"{imports}; main.create_cli(); print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "sortline_training.commands" in module_names
    assert not {"torch", "tensorflow", "keras", "onnx", "matplotlib"} & set(module_names)


def test_shipped_files_match_digest_and_size_limit():
    store = ModelStore(str(SHIPPED_DIRECTORY))
    artifacts = [
        store.open(name, version)
        for name in store.list_models()
        for version in store.list_versions(name)
    ]
    assert {artifact.manifest.family for artifact in artifacts} == FAMILIES.keys()
    for artifact in artifacts:
        assert max(len(artifact.read(file)) for file in artifact.manifest.files) < 15e6
        is_demo = artifact.manifest.trained_on == "simulated"
        assert (store.get_default_version(artifact.manifest.name) is None) == is_demo


def test_project_files_require_same_python_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["requires-python"] == f"=={PYTHON_VERSION}.*"
    assert f"BASE_IMAGE=python:{PYTHON_VERSION}-" in (ROOT / "deploy/Dockerfile").read_text("utf-8")
    assert f"--python {PYTHON_VERSION} " in (ROOT / "README.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("venv_version", "is_recreated"),
    [(f"{PYTHON_VERSION}.1", False), ("3.11.7", True), ("3.15.1", True), (None, True)],
)
def test_make_recreates_venv_when_python_version_differs(venv_version, is_recreated, tmp_path):
    for name in "Makefile", ".python-version", "pyproject.toml", "constraints.txt":
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/serving").touch()
    if venv_version:
        (tmp_path / ".venv/bin/python").write_text(f"#!/bin/sh\necho Python {venv_version}\n")
        (tmp_path / ".venv/bin/python").chmod(0o755)
    dry_run_output = subprocess.check_output(
        [require_program("make"), "--dry-run", "run"], cwd=tmp_path, text=True
    )
    assert (f"--clear --python {PYTHON_VERSION} .venv" in dry_run_output) == is_recreated
    assert "--editable" in dry_run_output or not is_recreated
