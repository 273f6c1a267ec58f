import os
import subprocess
import time

import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError

from sortline.artifacts.store import ModelStore
from sortline.core.errors import SortlineError
from sortline_training.networks.detector import BACKBONE
from sortline_training.networks.detector_teacher import TRANSFORMER
from sortline_training.pipeline import TrainingConfig, train_model
from tests.artifacts.tiny import publish_tiny_version
from tests.support import COMMAND, parse_json_lines, run_cli
from tests.training.synthetic_images import (
    COLOURS,
    SMALL_YOLO,
    get_cache_environment,
    write_yolo_dataset,
)


@pytest.fixture
def env(tmp_path):
    return get_cache_environment(tmp_path) | {"SORTLINE_STORE": str(tmp_path / "store")}


@pytest.fixture
def backbone():
    try:
        for name in BACKBONE, TRANSFORMER:
            hf_hub_download(f"timm/{name}", "model.safetensors")
    except LocalEntryNotFoundError:
        pytest.skip("The pretrained weights are not cached, and the hub cannot be reached")


def test_default_recipe_publishes_evaluated_version(backbone, env, tmp_path):
    dataset_path = write_yolo_dataset(tmp_path / "bins", 10)
    arguments = "--data", dataset_path, "--origin", "Drawn, CC0", "--name", "gate-2", "--epochs", 1
    (labels_path := tmp_path / "labels.yaml").write_text(
        "sets: {streets: {classes: [], weight: 0.5}}"
    )
    arguments += (
        "--data",
        write_yolo_dataset(tmp_path / "streets", 10, seed=1),
        f"--set=labels={labels_path}",
    )
    arguments += "--set=size=128", "--set=batch=4", "--set=teacher_epochs=1"
    training = run_cli("train", "waste-detector", *arguments, env=env)
    assert "Published gate-2 version 1." in training.stdout

    store = ModelStore(env["SORTLINE_STORE"])
    artifact = store.open("gate-2", "1")
    manifest, card = artifact.manifest, artifact.read("card.md").decode()
    assert list(manifest.scores) == ["bins"] and "distilled" in card
    assert (manifest.family, manifest.spec.labels) == ("waste-detector", list(COLOURS))
    assert (manifest.data[0].samples, manifest.scores["bins"].samples) == (8, 2)
    assert "| bins | 8 | Drawn, CC0 |" in card and "plot-1.png" in manifest.files
    assert str(tmp_path) not in card + manifest.model_dump_json()

    evaluation = run_cli("evaluate", "gate-2", "--version", 1, "--data", dataset_path, env=env)
    assert "excluded 8 training samples" in evaluation.stderr
    assert parse_json_lines(evaluation)[0]["value"] == manifest.scores["bins"].value


def test_paper_recipe_resumes_after_kill_and_converges(env, tmp_path):
    dataset_path = write_yolo_dataset(tmp_path / "bins", 40)
    arguments = [
        "train",
        "waste-detector",
        "--data",
        str(dataset_path),
        "--name",
        "yolo",
        *SMALL_YOLO,
    ]
    arguments += ["--epochs=20", "--set=batch=4", "--set=rate=0.005"]
    with subprocess.Popen([*COMMAND, *arguments], env=os.environ | env) as first_run:
        while first_run.poll() is None and not any(tmp_path.rglob("checkpoint.pt")):
            time.sleep(0.2)
        first_run.kill()
    assert "yolo" not in ModelStore(env["SORTLINE_STORE"]).list_models()

    second_run = run_cli(*arguments, env=env)
    assert "Resuming after step" in second_run.stderr
    assert "Published yolo version 1. It is now the default." in second_run.stdout
    assert any(tmp_path.rglob("events.out.tfevents.*"))
    assert not any(tmp_path.rglob("checkpoint*"))
    manifest = ModelStore(env["SORTLINE_STORE"]).open("yolo").manifest
    assert manifest.spec.suppression == "diou"
    assert manifest.scores["bins"].value > 0.4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "waste-detektor"}, "There is no model 'waste-detektor'"),
        ({"name": "../gate"}, "--name takes"),
        ({"name": "water-surface"}, "already a water-surface model"),
        ({"model": "water-surface", "name": "tiny"}, "already a waste-detector model"),
        ({"data": []}, "needs --data"),
        ({"recipe": "best"}, "are: default, paper"),
        ({"recipe": "paper", "settings": {"size": "100"}}, "size: .* multiple of 32"),
        ({"recipe": "paper", "settings": {"widht": "1"}}, "widht: not a known name.* width"),
    ],
)
def test_invalid_config_is_rejected_before_training(tmp_path, changes, message):
    store = ModelStore(str(tmp_path))
    publish_tiny_version(store)
    with pytest.raises(SortlineError, match=message):
        train_model(
            TrainingConfig(**{"model": "waste-detector", "data": [tmp_path], **changes}), store
        )
