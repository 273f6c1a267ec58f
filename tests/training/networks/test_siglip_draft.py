import numpy as np
import pytest
import torch
from skimage import data as samples

from sortline.artifacts.store import ModelStore
from sortline.engine.session import CPU, Graph, run_graph
from sortline.sorting.catalogue import load_shipped_catalogue
from sortline_training.embeddings import embed_image
from sortline_training.networks.item_head import ItemHead
from sortline_training.networks.siglip import SIZE
from sortline_training.networks.siglip_distillation import AdaptedLinear
from sortline_training.networks.siglip_draft import DraftVisionTower
from tests.images import BATTERY_BOX, draw_scene

LABELS = np.array(list(load_shipped_catalogue().entries))


@pytest.fixture(scope="module")
def images():
    """A person, a battery, and a cat that the head has a correction for."""
    battery = draw_scene().crop(BATTERY_BOX).resize(SIZE)
    return np.array([samples.astronaut()[:224, 100:324], battery, samples.cat()[:224, 100:324]])


@pytest.fixture(scope="module")
def run_cascade(weights, images):
    head = ItemHead.from_catalogue(load_shipped_catalogue(), ModelStore().open("waste-item"))
    label_mask = np.array([LABELS == "plush-toy"], np.float32)
    head = head.add_exemplars(embed_image(images[2])[None], label_mask)
    tower = DraftVisionTower()
    draft_embedding = tower.embedding
    tower.escalate_rows(head.add_gate_nodes(tower))
    model = tower.build_model({"draft": draft_embedding, "final": tower.embedding})
    session = Graph(model.SerializeToString(), weights.parent).load(CPU)
    return lambda batch: run_graph(session, batch)


def test_cascade_escalates_only_hazardous_and_corrected_crops(run_cascade, images):
    outputs, expected = run_cascade(images), [embed_image(image) for image in images]
    assert (outputs["draft"] != outputs["final"]).any(1).tolist() == [False, True, True]
    assert (outputs["draft"] * expected).sum(1).min() > 0.85
    assert (outputs["final"] * expected).sum(1)[1:].min() > 0.97


def test_cascade_embedding_is_independent_of_batch(run_cascade, images):
    unbatched = [run_cascade(image[None])["final"][0] for image in images]
    assert np.allclose(run_cascade(images)["final"], unbatched, atol=1e-6)


def test_adapted_linear_equals_linear_with_exported_update():
    torch.manual_seed(0)
    linear, x = torch.nn.Linear(6, 4), torch.randn(3, 6)
    layer = AdaptedLinear(linear, torch.randn(6), torch.rand(6))
    assert torch.allclose(layer(x), linear(x))
    torch.nn.init.normal_(layer.up)
    update = layer.compute_update()
    weight, bias = linear.weight + update["up"] @ update["down"], linear.bias + update["shift"]
    assert torch.allclose(layer(x), x @ weight.T + bias, atol=1e-5)
