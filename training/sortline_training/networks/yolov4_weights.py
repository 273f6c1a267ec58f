"""Loading initial YOLOv4 weights, from Darknet's format or from an earlier run."""

import pickle
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sortline.core.errors import ErrorCode, SortlineError
from sortline_training.networks.yolov4 import YoloV4

DARKNET_HEADER_BYTES = 20  # a version number and the number of training images
DARKNET_NORM_ORDER = ("bias", "weight", "running_mean", "running_var")
COCO_CLASS_COUNT = 80


def load_initial_weights(network: YoloV4, path: Path) -> None:
    """Load the weights in `path` into `network`, except incompatible attention or output layers.

    Raises:
        SortlineError: If the file has another format, width or depth.
    """
    saved_state = (
        _read_torch_weights(path) if path.suffix in (".pt", ".pth") else _read_darknet_weights(path)
    )
    compatible_state = {}
    for name, tensor in network.state_dict().items():
        if isinstance(saved_state.get(name), Tensor) and saved_state[name].shape == tensor.shape:
            compatible_state[name] = saved_state[name]
        elif not name.startswith("attention.") and ".output." not in name:
            raise _create_weights_error(path, f"has no {name} that matches this width and depth")
    network.load_state_dict(compatible_state, strict=False)


def _read_torch_weights(path: Path) -> dict[str, Tensor]:
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except pickle.UnpicklingError, EOFError, OSError, RuntimeError, TypeError, ValueError:
        raise _create_weights_error(path, "is not a PyTorch weights file") from None


def _read_darknet_weights(path: Path) -> dict[str, Tensor]:
    network = YoloV4(COCO_CLASS_COUNT, attention=False)
    tensors: list[Tensor] = []
    for layer, next_layer in pairwise(network.modules()):
        if isinstance(layer, nn.Conv2d):
            norm = (getattr(next_layer, name) for name in DARKNET_NORM_ORDER)
            tensors += [*(norm if layer.bias is None else [layer.bias]), layer.weight]
    sizes = [tensor.numel() for tensor in tensors]
    if path.stat().st_size != DARKNET_HEADER_BYTES + 4 * sum(sizes):
        raise _create_weights_error(path, "does not have the size of Darknet's yolov4.weights")
    values = torch.from_numpy(np.fromfile(path, "<f4", offset=DARKNET_HEADER_BYTES))
    for tensor, part in zip(tensors, values.split(sizes), strict=True):
        tensor.data.copy_(part.view_as(tensor))
    return network.state_dict()


def _create_weights_error(path: Path, reason: str) -> SortlineError:
    hint = "`start` takes Darknet's yolov4.weights, or the weights.pt of an earlier run."
    return SortlineError(ErrorCode.INVALID_PARAMETER, f"{path} {reason}. {hint}")
