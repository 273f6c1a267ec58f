"""Loading a published detector's weights into a network, so that training continues from them."""

from contextlib import ExitStack

import onnx
import torch
from onnx.numpy_helper import to_array
from torch import Tensor, nn

from sortline_training.networks.detector import Detector

MIN_FILTER_NORM = 1e-6


@torch.no_grad()
def load_graph_weights(detector: Detector, graph: onnx.ModelProto, pixels: Tensor) -> None:
    """Make `detector` compute what `graph`, an FP32 export of the same architecture, computes.

    The export folded each batch normalisation into its convolution. They are separated again,
    with the statistics of the images in `pixels`. Each such filter keeps its initial norm, on
    which the effective learning rate depends.
    """
    tensors = {tensor.name: torch.tensor(to_array(tensor)) for tensor in graph.graph.initializer}
    # The export replaces an initializer that equals another with an Identity node.
    for node in graph.graph.node:
        if node.op_type == "Identity" and node.input[0] in tensors:
            tensors[node.output[0]] = tensors[node.input[0]]
    # The export lists the convolutions in execution order.
    nodes = iter(node for node in graph.graph.node if node.op_type == "Conv")
    folded: list[tuple[Tensor, Tensor]] = []

    def load_convolution(convolution: nn.Conv2d, _: tuple[Tensor]) -> None:
        weight, *biases = (tensors[name] for name in next(nodes).input[1:])
        if convolution.bias is not None:
            convolution.bias.copy_(biases[0])
        elif biases:
            norms = weight.flatten(1).norm(dim=1).clamp(min=MIN_FILTER_NORM)
            scales = convolution.weight.flatten(1).norm(dim=1).clamp(min=MIN_FILTER_NORM) / norms
            weight = weight * scales.view(-1, 1, 1, 1)
            folded.append((scales, biases[0]))
        convolution.weight.copy_(weight)

    def load_normalization(normalization: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
        scales, bias = folded.pop()
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        state = {
            "running_mean": mean,
            "running_var": variance,
            "weight": (variance + normalization.eps).sqrt() / scales,
            "bias": mean / scales + bias,
        }
        normalization.load_state_dict(state, strict=False)

    with ExitStack() as hooks:
        for module in detector.modules():
            if isinstance(module, nn.Conv2d):
                hooks.enter_context(module.register_forward_pre_hook(load_convolution))
            elif isinstance(module, nn.BatchNorm2d):
                hooks.enter_context(module.register_forward_pre_hook(load_normalization))
        detector.eval()(pixels)
