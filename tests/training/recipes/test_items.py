import re

import numpy as np
import pytest
from PIL import Image
from skimage import data as samples

from sortline.artifacts.store import ModelStore
from sortline.core.errors import SortlineError
from sortline.engine.session import Graph, run_graph
from sortline.inference.tasks.crops import extract_crops
from sortline.inputs.images import SourceImage
from sortline.sorting.catalogue import load_shipped_catalogue
from sortline.sorting.feedback import FeedbackStore
from sortline_training.datasets.class_items import resolve_class_items
from sortline_training.embeddings import embed_image
from sortline_training.networks.exemplar_cache import SAME_OBJECT_RANGE, compute_similarity
from sortline_training.networks.item_head import ItemHead
from sortline_training.networks.item_prototypes import STATISTICS_FILE
from sortline_training.networks.siglip import SIZE
from sortline_training.recipes.items_crops import Crops
from sortline_training.recipes.items_refit import refit_head
from tests.images import BATTERY_BOX, CAN_BOX, draw_scene, encode_can_image, encode_image
from tests.support import ROOT, run_cli, start_server

COIN_CATALOGUE = """
items:
  coin:
    name: {en: coin, zh: 硬币}
    material: metal
    category: recyclable
    prompts: [an ancient coin, a worn silver coin]
"""
LABELS = list(load_shipped_catalogue().entries)


@pytest.fixture(scope="module")
def head():
    return ItemHead.from_catalogue(load_shipped_catalogue(), ModelStore().open("waste-item"))


@pytest.fixture(scope="module")
def crops(weights):
    """The embeddings of the drawn can and battery."""
    images = (
        np.asarray(draw_scene().crop(box).resize((224, 224))) for box in (CAN_BOX, BATTERY_BOX)
    )
    return np.array([embed_image(image) for image in images])


def create_label_masks(*keys):
    return np.array([np.array(LABELS) == key for key in keys], np.float32)


def predict_labels(head, embeddings):
    return [LABELS[index] for index in head.compute_scores(embeddings).argmax(1)]


def test_shipped_head_has_every_catalogue_label():
    assert ModelStore().open("waste-item").manifest.spec.labels == LABELS


def test_train_command_learns_from_catalogue_feedback_and_class_directory(head, weights, tmp_path):
    (tmp_path / "coins.yaml").write_text(COIN_CATALOGUE, "utf-8")
    yaml_examples = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs/sorting.md").read_text("utf-8"), re.S
    )
    (tmp_path / "my-town.yaml").write_text(yaml_examples[0], "utf-8")
    FeedbackStore(str(tmp_path / "feedback")).add_correction(
        encode_image(draw_scene()), CAN_BOX, "metal-food-can"
    )
    (tmp_path / "classes/毛绒玩具").mkdir(parents=True)
    (tmp_path / "classes/毛绒玩具/1.jpg").write_bytes(
        toy := encode_image(Image.fromarray(samples.cat()))
    )

    data = "--data=feedback", "--data=classes", "--catalogue=coins.yaml"
    result = run_cli("train", "waste-item", *data, "--store=store", cwd=tmp_path)
    assert "2 of 2 crops (previously 0)" in result.stderr
    run_cli("models", "promote", "waste-item", "1", "--store=store", cwd=tmp_path)

    store, city = tmp_path / "store", tmp_path / "my-town.yaml"
    inherited = ItemHead.from_catalogue(
        load_shipped_catalogue(), ModelStore(str(store)).open("waste-item")
    )
    assert len(inherited.cache.embeddings) == 2
    assert (inherited.adapter.weights == head.adapter.weights).all()
    assert (inherited.prompts.weights == head.prompts.weights).all()

    models = "--model", "waste-detector", "--model", "waste-item"
    with start_server(*models, "--store", store, "--cities", city) as client:
        coin = encode_image(
            Image.fromarray(samples.coins()).crop((300, 10, 372, 80)).resize((288, 280))
        )
        first_item = client.post("/v1/sort?city=my-town", content=coin).json()["items"][0]
        assert (first_item["item"], first_item["category"]) == ("coin", "recyclable")
        assert client.get("/v1/items?q=硬币").json()["items"][0]["item"] == "coin"
        assert (
            client.post("/v1/sort", content=encode_can_image()).json()["items"][0]["item"]
            == "metal-food-can"
        )
        items = client.post("/v1/sort", content=encode_image(draw_scene())).json()["items"]
        assert {"metal-food-can", "dry-battery"} <= {item["item"] for item in items}
        assert (
            client.post("/v1/models/waste-item/predict", content=toy).json()["label"] == "plush-toy"
        )


def test_second_correction_replaces_exemplar_label(head, crops):
    corrected_once = head.add_exemplars(crops[:1], create_label_masks("plush-toy"))
    corrected_twice = corrected_once.add_exemplars(crops[:1], create_label_masks("foil"))
    assert predict_labels(head, crops) == ["drink-can", "dry-battery"]
    assert predict_labels(corrected_once, crops) == ["plush-toy", "dry-battery"]
    assert predict_labels(corrected_twice, crops) == ["foil", "dry-battery"]
    assert len(corrected_twice.cache.embeddings) == 1


def test_bag_corrections_generalize_to_bags_without_changing_product_labels(data, weights):
    def embed_objects(name, split, count):
        paths = sorted((data / name / split / "images").iterdir())
        embeddings = []
        for path in paths[:: len(paths) // count][:count]:
            labels = np.loadtxt(path.parents[1] / "labels" / f"{path.stem}.txt", ndmin=2)
            image = SourceImage(path.read_bytes())
            _, x, y, width, height = labels[(labels[:, 3] * labels[:, 4]).argmax()]
            corners = np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
            box = tuple(corners * np.tile([image.width, image.height], 2))
            embeddings.append(
                embed_image(extract_crops(image, image.clip_box(None), [box], SIZE)[0])
            )
        return np.array(embeddings)

    # builtin-1 was fitted on almost no bags.
    original_head = ItemHead.from_catalogue(
        load_shipped_catalogue(), ModelStore().open("waste-item", "builtin-1")
    )
    updated_head = original_head.add_exemplars(
        embed_objects("bags-malta", "train", 10), create_label_masks(*["closed-bag"] * 10)
    )
    bags = embed_objects("bags-malta", "val", 12)
    products = embed_objects("garbage-classification-3", "val", 12)
    assert (
        predict_labels(updated_head, bags).count("closed-bag")
        >= predict_labels(original_head, bags).count("closed-bag") + 6
    )
    assert predict_labels(updated_head, products) == predict_labels(original_head, products)


def test_graph_scores_match_head_when_prototype_is_active(head, weights):
    def render_can(angle):
        return np.asarray(draw_scene().crop(CAN_BOX).rotate(angle, fillcolor="white").resize(SIZE))

    corrections = np.array([embed_image(render_can(angle)) for angle in (0, 45, 90, 180)])
    corrected_head = head.add_exemplars(corrections, create_label_masks(*["foil"] * 4))
    images = np.array([render_can(250), np.asarray(draw_scene().resize(SIZE))])
    embeddings = np.array([embed_image(image) for image in images])
    assert corrected_head.cache.prototypes.compute_lift(embeddings).max() > 1
    graph = Graph(corrected_head.build_graphs()["fp32"].SerializeToString(), weights.parent)
    actual = run_graph(graph.load("CPUExecutionProvider"), images)["scores"]
    assert actual == pytest.approx(corrected_head.compute_scores(embeddings), abs=1e-3)


def test_no_prototype_is_fitted_when_corrections_are_dissimilar(head):
    with np.load(STATISTICS_FILE) as statistics:
        embeddings = np.random.default_rng(0).normal(statistics["mean"], 0.01, (10, 768))
    corrected_head = head.add_exemplars(
        embeddings.astype(np.float32), create_label_masks(*["foil"] * 10)
    )
    assert len(corrected_head.cache.prototypes.bias) == 0


def test_hazardous_floor_is_unscaled_when_version_has_no_hazard_exponent(weights, crops):
    old_head = ItemHead.from_catalogue(
        load_shipped_catalogue(), ModelStore().open("waste-item", "builtin-1")
    )
    interpolated = np.linspace(crops[0], crops[1], 50, dtype=np.float32)
    assert (
        old_head.compute_scores(interpolated)
        >= old_head.prompts.compute_scores(interpolated) * old_head.hazardous
    ).all()


def test_false_alarm_correction_removes_hazardous_floor_only_for_same_object(head, crops):
    corrected_head = head.add_exemplars(crops[1:], create_label_masks("plush-toy"))
    assert predict_labels(corrected_head, crops[1:]) == ["plush-toy"]
    interpolated = np.linspace(crops[0], crops[1], 50, dtype=np.float32)
    dissimilar = interpolated[
        compute_similarity(interpolated, crops[1:])[:, 0] < SAME_OBJECT_RANGE[0]
    ]
    assert len(dissimilar)
    assert (
        corrected_head.compute_scores(dissimilar)
        >= head.compute_scores(dissimilar) * head.hazardous
    ).all()
    assert corrected_head.compute_scores(interpolated).sum(1) == pytest.approx(1, abs=1e-5)


def test_refit_updates_labels_but_preserves_hazardous_prediction(head, crops):
    label_masks = create_label_masks("metal-food-can", "lighter").repeat(10, 0) > 0
    training_crops = Crops(
        crops.repeat(10, 0), label_masks, np.zeros(20, bool), np.full(20, "object")
    )
    updated_head = refit_head(head, training_crops, np.full(len(LABELS), "other"))
    assert predict_labels(updated_head, crops) == ["metal-food-can", "dry-battery"]
    assert updated_head.adapter.crops.sum() == pytest.approx(head.adapter.crops.sum() + 20, abs=0.1)


def test_class_name_resolves_by_item_material_or_dataset_alias():
    catalogue = load_shipped_catalogue()
    assert (
        resolve_class_items("易拉罐", catalogue)
        == resolve_class_items("Drink_Can", catalogue)
        == {"drink-can"}
    )
    assert {"drink-can", "foil"} < resolve_class_items("METAL", catalogue)
    assert resolve_class_items("Pop tab", catalogue) == {"metal-cap"}
    assert {"plastic-film"} == resolve_class_items("plastic-film", catalogue)
    assert {"plastic-film"} < resolve_class_items("Plastic film", catalogue)
    assert resolve_class_items("bag", catalogue, "my-photos") == {"bag"}
    assert resolve_class_items("bag", catalogue, "bags-hopper") == {"closed-bag"}
    with pytest.raises(SortlineError, match="gizmo"):
        resolve_class_items("gizmo", catalogue)
