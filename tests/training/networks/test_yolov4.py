import numpy as np
import pytest
import torch

from sortline.core.errors import SortlineError
from sortline_training.networks.yolov4 import YoloV4
from sortline_training.networks.yolov4_loss import assign_candidates, compute_yolo_loss
from sortline_training.networks.yolov4_weights import load_initial_weights

SMALL_NETWORK = {"width": 0.125, "depth": 0.1}


def count_parameters(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_yolov4_matches_reference_parameter_and_candidate_counts():
    with torch.device("meta"):
        without_attention, with_attention = YoloV4(80, attention=False), YoloV4(80)
    assert count_parameters(without_attention) == 64_363_101
    assert count_parameters(with_attention) - count_parameters(without_attention) == 5 * 3 * (
        2 * 7 * 7 + 2
    )
    candidates = YoloV4(44, **SMALL_NETWORK)(torch.zeros(1, 416, 416, 3, dtype=torch.uint8))
    assert candidates.classes.shape == (1, 3 * (13**2 + 26**2 + 52**2), 44)


def test_assign_candidates_selects_nearest_cells():
    objects = torch.tensor([[200, 20, 203, 24], [10, 150, 90, 200], [0, 0, 256, 250]]).float()
    initial_boxes = (
        YoloV4(1, **SMALL_NETWORK).eval()(torch.zeros(1, 256, 256, 3, dtype=torch.uint8)).boxes[0]
    )
    box_indices, candidate_indices = assign_candidates(objects, 256)
    assert box_indices.bincount().tolist() == [1, 5, 3]
    centre_offsets = (
        (initial_boxes[candidate_indices] - objects[box_indices]).view(-1, 2, 2).mean(1).abs()
    )
    assert centre_offsets.max() <= 16.1


@pytest.mark.parametrize("rows", [[], [[8, 8, 40, 50, 1]]])
def test_loss_is_fp32_under_autocast(rows):
    network = YoloV4(2, **SMALL_NETWORK)
    images = torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8)
    targets = [torch.tensor(rows).float().view(-1, 5), torch.zeros(0, 5)]
    with torch.autocast("cpu", torch.bfloat16):
        loss = compute_yolo_loss(network(images), targets, 64)
    loss.backward()
    assert loss.dtype == torch.float32 and loss > 0
    assert network.stem[0].weight.grad.isfinite().all()


def test_initial_weights_load_when_classes_and_attention_differ(tmp_path):
    source_network = YoloV4(3, attention=False, **SMALL_NETWORK)
    network = YoloV4(6, **SMALL_NETWORK)
    torch.save(source_network.state_dict(), tmp_path / "weights.pt")
    load_initial_weights(network, tmp_path / "weights.pt")
    assert torch.equal(
        network.coarse_head.widen[0].weight, source_network.coarse_head.widen[0].weight
    )
    with pytest.raises(SortlineError, match="matches this width and depth"):
        load_initial_weights(YoloV4(6, width=0.25, depth=0.1), tmp_path / "weights.pt")


def test_initial_weights_load_from_darknet_format(tmp_path):
    """Darknet stores a layer's bias, scale, mean and variance, and then its kernels."""
    values = np.zeros((257_717_640 - 20) // 4, np.float32)
    values[:1000], values[-1] = np.arange(1000), 7
    with (tmp_path / "yolov4.weights").open("wb") as file:
        file.write(bytes(20))
        values.tofile(file)
    network = YoloV4(80)
    load_initial_weights(network, tmp_path / "yolov4.weights")
    (tmp_path / "yolov4.weights").unlink()
    convolution, norm, _ = network.stem
    stored = norm.bias, norm.weight, norm.running_mean, norm.running_var, convolution.weight
    assert torch.cat([tensor.flatten() for tensor in stored]).tolist() == list(range(992))
    assert network.coarse_head.output.weight.flatten()[-1] == 7


@pytest.mark.parametrize("name", ["page.weights", "page.pt"])
def test_initial_weights_raise_error_when_format_is_invalid(tmp_path, name):
    (tmp_path / name).write_text("<html>Not found</html>")
    with pytest.raises(SortlineError, match=f"{name}.*takes Darknet's"):
        load_initial_weights(YoloV4(2, **SMALL_NETWORK), tmp_path / name)
