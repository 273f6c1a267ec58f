import asyncio

import pytest
from matplotlib.figure import Figure

from sortline_training.datasets.dataset import Dataset, ReadOptions
from sortline_training.datasets.image_folder import read_image_folder
from sortline_training.metrics.classification import evaluate_classifier
from tests.classifiers import (
    BLACK,
    BLUE,
    GREEN,
    RED,
    create_colour_model,
    create_grid_image,
    save_class_images,
)


def evaluate_on_colours(model, directory, classes):
    images = {
        name: [create_grid_image([colour]) for colour in colours]
        for name, colours in classes.items()
    }
    samples = read_image_folder(save_class_images(directory, images), ReadOptions()).train
    return asyncio.run(evaluate_classifier(model, Dataset("colours", (), samples)))


def test_rejected_image_counts_as_error(tmp_path):
    classes = {"red": [RED, (150, 0, 0), BLUE, BLACK], "green": [GREEN], "黄": [(99, 90, 0)]}
    result = evaluate_on_colours(create_colour_model(tmp_path), tmp_path / "data", classes)
    scores = result.scores
    assert (scores.value, scores.guess, scores.samples) == (0.5, pytest.approx(4 / 6), 6)
    assert scores.more == pytest.approx({"balanced accuracy": 0.5, "unfamiliar": 1 / 6})
    assert scores.per_class["red"] == {"recall": 0.5, "unfamiliar": 0.25, "photos": 4}

    result.plot(axes := Figure().subplots())
    columns = [tick.get_text() for tick in axes.get_xticklabels()]
    assert columns == ["green", "red", "#3", "(unfamiliar)", "blue"]
    assert {text.get_position(): text.get_text() for text in axes.texts} == {
        (0, 0): "1",
        (1, 1): "2",
        (3, 1): "1",
        (4, 1): "1",
        (1, 2): "1",
    }


def test_generic_litter_class_matches_any_litter_label(tmp_path):
    labels = ["bottle", "garbage", "ripple"]
    model = create_colour_model(tmp_path, labels, litter_labels=labels[:2])
    classes = {
        "litter": [RED, GREEN, (0, 150, 0), (0, 0, 90)],
        "plain_water": [BLUE, (0, 0, 150), (90, 0, 0), BLACK],
    }
    scores = evaluate_on_colours(model, tmp_path / "data", classes).scores
    assert scores.per_class["litter"]["recall"] == scores.more["litter found"] == 0.75
    assert scores.more["false alarms"] == 0.25
    assert scores.more["litter balanced accuracy"] == (0.75 + 0.5) / 2
