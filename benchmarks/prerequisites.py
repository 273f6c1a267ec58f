"""What the selected steps need, checked or downloaded before the network is switched off."""

import os
import shutil
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

import platformdirs

from benchmarks import inputs
from benchmarks.peer_setup import install_peer
from sortline.artifacts import hub
from sortline.artifacts.store import SHIPPED_DIRECTORY, ModelStore

INHERITED_VARIABLES = {"SORTLINE_TEST_DATA", "SORTLINE_WEIGHTS"}
IMPORTED_STORE = platformdirs.user_cache_path("sortline", False) / "bench-store"


def is_self_contained(step_names: Collection[str]) -> bool:
    """Return whether the steps need no data set, and start only servers that bind to loopback."""
    return all(name.startswith("gpu/") for name in step_names)


def prepare_environment(step_names: Collection[str], peer_names: Collection[str]) -> None:
    """Download what `step_names` need, and exit with a message if anything else is missing."""
    for name in os.environ.keys() - INHERITED_VARIABLES:
        if name.startswith("SORTLINE_"):
            del os.environ[name]
    # Without bytecode caching, every server would recompile its imports at startup.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if not is_self_contained(step_names):
        _check_data_and_programs()
    # The servers run in other working directories.
    os.environ["SORTLINE_WEIGHTS"] = str(hub.get_weights_directory().resolve())
    if set(step_names) != {"gpu/detector"}:
        hub.ensure_weights(
            ModelStore(str(SHIPPED_DIRECTORY)).open("waste-item").manifest.hub_weights
        )
    if any(name.startswith("compare/") for name in step_names):
        for name in peer_names:
            install_peer(name)
    if "interfaces/imported" in step_names and not (IMPORTED_STORE / "detr").exists():
        command = [sys.executable, "-m", "benchmarks.imported_store", IMPORTED_STORE]
        IMPORTED_STORE.mkdir(parents=True, exist_ok=True)
        subprocess.run(command, stdout=sys.stderr)  # If it fails, only that step does.


def _check_data_and_programs() -> None:
    data_directory = Path(os.environ.get("SORTLINE_TEST_DATA", "")).resolve()
    if missing := [name for name in inputs.DATASETS if not (data_directory / name).is_dir()]:
        sys.exit(f"Set SORTLINE_TEST_DATA to a directory that contains {', '.join(missing)}.")
    if not (shutil.which("unshare") and shutil.which("ip")):
        sys.exit("The benchmarks require Linux, with `unshare` (util-linux) and `ip` (iproute2).")
    os.environ["SORTLINE_TEST_DATA"] = str(data_directory)
