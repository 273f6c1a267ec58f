import re
import shutil
import subprocess
import time
import uuid
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data as samples

from sortline.artifacts.store import ModelStore
from sortline.core.errors import SortlineError
from sortline.inference.local_model import LocalModel
from sortline_training.pipeline import TrainingConfig, train_model
from sortline_training.simulators.piles import GRADES, ROCK_COLOURS, SIZE, render_pile
from tests.classifiers import predict_image, save_class_images
from tests.support import COMMAND, run_cli

GRADES_BY_LABEL = {"粗砂": "coarse_sand", "细砂": "fine_sand", "石粉": "stone_powder"}
COAL_COLOUR = (40, 40, 44)


def render_grade(grade, seed, colour=None, size=(200, 200)):
    return render_pile(
        GRADES[grade], colour or ROCK_COLOURS[seed % 4], size, np.random.default_rng(seed)
    )


@pytest.fixture(scope="module")
def piles(tmp_path_factory):
    classes = {
        name: [render_grade(grade, index) for index in range(8)]
        for name, grade in GRADES_BY_LABEL.items()
    }
    return save_class_images(tmp_path_factory.mktemp("piles"), classes)


@pytest.mark.usefixtures("weights")
def test_killed_run_leaves_store_unchanged_and_resumes(piles, tmp_path):
    name, log_path = f"quarry-{uuid.uuid4().hex}", tmp_path / "log"
    store = ModelStore(str(store_directory := tmp_path / "store"))
    names = store.list_models()
    command = [
        "train",
        "aggregate-grade",
        "--data",
        piles,
        "--name",
        name,
        "--store",
        store_directory,
    ]
    command += ["--set", "steps=120", "--set", "batch=12"]
    with log_path.open("w") as file, subprocess.Popen([*COMMAND, *command], stderr=file) as process:
        while not (
            (log_match := re.search(r"curves: (.+)\n", log_path.read_text("utf-8")))
            and Path(log_match[1], "checkpoint.pt").exists()
        ):
            assert process.poll() is None, log_path.read_text("utf-8")
            time.sleep(0.05)
        process.kill()
    assert store.list_models() == names

    assert re.search("Resuming after step 1[02]0", run_cli(*command).stderr)
    shutil.rmtree(log_match[1])
    assert store.list_versions(name) == ["1"]
    model = LocalModel(store.open(name))
    assert [
        predict_image(model, render_grade(grade, 50))["label"] for grade in GRADES_BY_LABEL.values()
    ] == list(GRADES_BY_LABEL)
    assert (
        predict_image(model, render_grade("coarse_sand", 50, COAL_COLOUR))["reason"] == "unfamiliar"
    )


def test_paper_recipe_exports_model_that_votes_by_tile(piles, tmp_path):
    settings = {"steps": 2, "batch": 4, "tiles": 1}
    config = TrainingConfig("aggregate-grade", [piles], recipe="paper", settings=settings)
    artifact = train_model(config, ModelStore(str(tmp_path)))
    assert artifact.manifest.spec.size == (320, 320)
    prediction = predict_image(LocalModel(artifact), render_grade("fine_sand", 0))
    assert (
        prediction["tiles"] == [[prediction["label"]]]
        and prediction["scores"].keys() == GRADES_BY_LABEL.keys()
    )


def test_training_fails_when_dataset_has_one_class(piles, tmp_path):
    shutil.copytree(piles / "粗砂", tmp_path / "data/粗砂")
    with pytest.raises(SortlineError, match="at least two class directories"):
        train_model(
            TrainingConfig("aggregate-grade", [tmp_path / "data"]), ModelStore(str(tmp_path))
        )


def test_demo_model_grades_new_piles_and_rejects_out_of_distribution_images(tmp_path):
    model = LocalModel(ModelStore(str(tmp_path)).open("aggregate-grade", "demo"))
    piles = {grade: render_grade(grade, 50, size=SIZE) for grade in GRADES}
    assert [predict_image(model, image)["label"] for image in piles.values()] == list(GRADES)

    piles["chips"].paste(piles["fine_sand"].crop((0, 0, 500, SIZE[1])))
    prediction = predict_image(model, piles["chips"])
    assert prediction["mixed"] and prediction["shares"] == {"chips": 0.6, "fine_sand": 0.4}
    for out_of_distribution in (
        render_grade("large_stone", 50, COAL_COLOUR, SIZE),
        Image.fromarray(samples.astronaut()),
    ):
        assert predict_image(model, out_of_distribution)["reason"] == "unfamiliar"
