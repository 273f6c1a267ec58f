import numpy as np
import pytest
from PIL import Image
from skimage import data as samples

from sortline.artifacts.store import ModelStore
from sortline.core.errors import SortlineError
from sortline.inference.local_model import LocalModel
from sortline_training.datasets.water_classes import select_litter_labels
from sortline_training.pipeline import TrainingConfig, train_model
from sortline_training.recipes.water import get_class_prompts
from sortline_training.simulators.piles import render_pile
from tests.classifiers import predict_image, save_class_images


def load_crops(directory, count):
    paths = sorted(directory.glob("*.jpg"))
    return [Image.open(path) for path in paths[:: len(paths) // count][:count]]


def test_class_prompts_match_directory_names_and_add_missing_classes():
    prompts = get_class_prompts(["倒影", "Plastic-Bottle", "oil_film"])
    assert list(prompts) == ["倒影", "Plastic-Bottle", "oil_film", "garbage", "bridge", "ripple"]
    assert "trees reflected in the water" in prompts["倒影"] and "oil film" in prompts["oil_film"]


def test_litter_labels_come_from_class_names_or_user_setting(caplog):
    labels = ["垃圾", "无垃圾", "泡沫"]
    assert select_litter_labels(labels, None) == ["垃圾"]
    assert "Not counted as litter: 泡沫." in caplog.text
    assert select_litter_labels(labels, "泡沫") == ["垃圾", "泡沫"]
    with pytest.raises(SortlineError, match="no class 'foam'"):
        select_litter_labels(labels, "泡沫, foam")


@pytest.mark.usefixtures("weights")
def test_default_recipe_trains_on_few_images_with_chinese_class_names(data, tmp_path):
    litter, ripples = (load_crops(data / "water-boat" / name, 5) for name in ("litter", "ripple"))
    directory = save_class_images(tmp_path / "lake", {"垃圾": litter[1:], "波纹": ripples[1:]})
    artifact = train_model(TrainingConfig("water-surface", [directory]), ModelStore(str(tmp_path)))
    assert artifact.manifest.spec.labels == ["垃圾", "波纹", "bottle", "bridge", "reflection"]
    assert "no photos of bottle, bridge, reflection" in artifact.read("card.md").decode()

    model = LocalModel(artifact)
    assert [predict_image(model, image)["litter"] for image in (litter[0], ripples[0])] == [
        True,
        False,
    ]
    assert predict_image(model, Image.fromarray(samples.astronaut()))["reason"] == "unfamiliar"


@pytest.mark.usefixtures("weights")
def test_shipped_model_rejects_out_of_distribution_images(tmp_path):
    model = LocalModel(ModelStore(str(tmp_path)).open("water-surface"))
    coal = render_pile((10, 40), (40, 40, 44), (640, 480), np.random.default_rng(0))
    for image in coal, *map(Image.fromarray, (samples.astronaut(), samples.coffee())):
        assert predict_image(model, image)["reason"] == "unfamiliar"


def test_caffenet_trains_exports_and_serves_at_full_size(tmp_path):
    rng = np.random.default_rng(0)
    classes = {
        name: [render_pile((5, 10), colour, (256, 256), rng) for _ in range(3)]
        for name, colour in [("garbage", (170, 150, 120)), ("ripple", (110, 140, 170))]
    }
    directory, settings = save_class_images(tmp_path / "lake", classes), {"steps": 1, "batch": 4}
    config = TrainingConfig("water-surface", [directory], recipe="paper", settings=settings)
    model = LocalModel(train_model(config, ModelStore(str(tmp_path))))
    prediction = predict_image(model, classes["ripple"][0])
    assert prediction["litter"] == (prediction["label"] == "garbage")
    assert predict_image(model, Image.new("RGB", (256, 256)))["reason"] == "unfamiliar"
