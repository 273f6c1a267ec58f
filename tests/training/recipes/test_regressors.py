import os
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import sortline_training
from sortline.artifacts.store import ModelStore
from sortline_training.simulators import meter, rig
from tests.regressors import HEADER
from tests.support import COMMAND, parse_json_lines, run_cli
from tests.training.synthetic_images import get_cache_environment


@pytest.fixture
def env(tmp_path):
    return get_cache_environment(tmp_path) | {"SORTLINE_STORE": str(tmp_path / "store")}


def write_alternative_readings(path, row_count, seed):
    """Write readings from Henderson's isotherm and an Arrhenius term, unlike the simulator's."""
    rng = np.random.default_rng(seed)
    celsius, humidity = rng.uniform(0, 40, row_count), rng.uniform(30, 90, row_count)
    is_long_staple, is_machine_picked = rng.integers(2, size=(2, row_count))
    regain = np.sqrt(-np.log(1 - humidity / 100) / (2e-4 * (celsius + 70)))
    regain += rng.normal(0, 0.5, row_count) + 0.4 * is_machine_picked
    decades = (
        12 - 0.55 * regain + 0.01 * regain**2 + 3000 / (celsius + 273) - 10 + 0.3 * is_long_staple
    )
    columns = (
        celsius,
        humidity,
        10**decades,
        is_long_staple,
        is_machine_picked,
        regain + rng.normal(0, 0.2, row_count),
    )
    np.savetxt(path, np.transpose(columns), "%.5g", ",", header=f"{HEADER},regain_pct", comments="")
    return path


def test_default_recipe_calibrates_meter_when_physics_differs_from_simulator(env, tmp_path):
    data = write_alternative_readings(tmp_path / "gin.csv", 550, 0)
    result = run_cli("train", "cotton-moisture", "--data", data, "--name", "gin-2", env=env)
    assert "It is now the default" in result.stdout

    test_data = write_alternative_readings(tmp_path / "fresh.csv", 2000, 1)
    (scores,) = parse_json_lines(run_cli("evaluate", "gin-2", "--data", test_data, env=env))
    assert scores["value"] <= 0.24
    assert 0.85 <= scores["more"]["interval coverage"] <= 0.96
    assert scores["more"]["share answered"] > 0.99

    artifact = ModelStore(env["SORTLINE_STORE"]).open("gin-2")
    assert "keras" in artifact.manifest.libraries and "torch" not in artifact.manifest.libraries
    for path in Path(sortline_training.__file__).parent, "site-packages", ".py":
        assert str(path).encode() not in artifact.read("model.onnx")
    assert list(tmp_path.rglob("events.out.tfevents*"))


def test_killed_run_resumes_and_matches_uninterrupted_run(env, tmp_path):
    meter.write_dataset(data := tmp_path / "meter.csv", 300, 0, None)
    arguments = "train", "cotton-moisture", "--data", str(data), "--recipe", "paper"
    arguments += "--set", "hidden_layers=2", "--epochs", "4000"
    with subprocess.Popen([*COMMAND, *arguments], env=os.environ | env) as process:
        while not list(tmp_path.rglob("checkpoint.npz")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    store = ModelStore(env["SORTLINE_STORE"])
    assert store.list_versions("cotton-moisture") == ["demo"]

    assert "resumed at epoch" in run_cli(*arguments, env=env).stderr
    assert "resumed" not in run_cli(*arguments, env=env).stderr
    resumed, uninterrupted = (store.open("cotton-moisture", version).manifest for version in "12")
    assert (resumed.spec, resumed.scores) == (uninterrupted.spec, uninterrupted.scores)
    assert resumed.scores["meter"].value < 0.6 * resumed.scores["meter"].guess
    assert (
        resumed.trained_on == "simulated" and store.get_default_version("cotton-moisture") is None
    )


def test_paper_composition_recipe_stores_frame_and_activations(env, tmp_path):
    rig.write_dataset(data := tmp_path / "rig", 60, 0, None)
    settings = (
        "--recipe",
        "paper",
        "--epochs",
        40,
        "--set",
        "variant=A2",
        "--set",
        "frame=4,4,92,92",
    )
    run_cli("train", "waste-composition", "--data", data, *settings, env=env)
    artifact = ModelStore(env["SORTLINE_STORE"]).open("waste-composition", "1")
    assert dict(artifact.manifest.spec.frame) == {"box": (4, 4, 92, 92), "photo_size": (96, 96)}
    graph = onnx.load_from_string(artifact.read("model.onnx")).graph
    activations = [
        node.op_type for node in graph.node if node.op_type in ("Relu", "Tanh", "Sigmoid")
    ]
    assert activations == ["Tanh", "Tanh", "Sigmoid"]
