"""Triplet Attention in INT8."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from sortline_training.quantization.graph import (
    SIGNED,
    UNIFORM,
    Int8Graph,
    QuantizedTensor,
    compute_scales,
)
from sortline_training.quantization.weights import ConvLayer

C, H, W = 1, 2, 3  # NCHW axis indices


def add_triplet_attention(
    graph: Int8Graph, x: QuantizedTensor, attention: Any, pack_factor: int
) -> QuantizedTensor:
    """Add the `attention` module to `graph`, and return its output.

    `x` must be non-negative, with uniform scales and a width that is a multiple of `pack_factor`.
    """
    gates, mean_gate = [], torch.tensor(0)
    for axis, (conv, norm, _) in zip((C, H, W), attention.gates, strict=True):
        layer, pooled = ConvLayer.from_modules(conv, norm), _add_pooling(graph, x, axis)
        if axis == C:
            y = graph.add_conv(
                graph.repack_pixels(pooled, 2 * pack_factor),
                layer.pack_pixels(pack_factor),
                SIGNED,
                UNIFORM,
            )
            y = graph.repack_pixels(y, 1)
        else:
            y = graph.add_conv(
                pooled, _create_banded_layer(layer, len(x.scales), axis), SIGNED, UNIFORM
            )
        gate_quantization = np.float32(3 / 255), np.uint8(0)  # each gate gets a third of the range
        gates.append(
            graph.add_contrib_op("QLinearSigmoid", *y.get_operand(y.scales[0]), *gate_quantization)
        )
        mean_gate = mean_gate + y.values.sigmoid() / 3
    name = graph.add_op("Add", graph.add_op("Add", gates[1], gates[2]), gates[0])
    return graph.add_product(x, QuantizedTensor(name, mean_gate, UNIFORM / 255, 0))


def _create_banded_layer(layer: ConvLayer, channel_count: int, axis: int) -> ConvLayer:
    """Express a kernel that slides along the channel axis as a banded matrix of channels."""
    radius = layer.padding[0]
    rows = [
        F.pad(layer.weight[0], (0, 0, index - radius, channel_count - 1 - index - radius))
        for index in range(channel_count)
    ]
    return ConvLayer(
        torch.stack(rows).flatten(1, 2).unsqueeze(axis), layer.bias.repeat(channel_count)
    )


def _add_pooling(graph: Int8Graph, x: QuantizedTensor, axis: int) -> QuantizedTensor:
    """Add the maximum and the mean along `axis`, concatenated as channels."""
    op, channel_count = graph.add_op, len(x.scales)
    if axis == C:
        maximum = op("ReduceMax", x.name, np.array([-1]))
        rows = graph.add_reshape(x.name, 0, -1, 1, channel_count)
    else:
        # ReduceMax is slow along these axes, so MaxPool reduces them first.
        window = [8, 1] if axis == H else [1, 8]
        partial_maximum = graph.add_contrib_op(
            "NhwcMaxPool", x.name, kernel_shape=window, strides=window, ceil_mode=1
        )
        maximum = op("ReduceMax", partial_maximum, np.array([axis - 1]))
        if axis == H:
            rows = graph.add_reshape(x.name, 0, 0, 1, -1)
        else:
            rows = graph.add_reshape(op("Flatten", x.name, axis=2), 0, -1, 1, channel_count)

    means, input_scale = x.values.mean(axis, keepdim=True), x.scales[0]
    mean_scale = compute_scales(means, 0).max()
    quantization = *x.get_operand()[1:], *x.get_operand(mean_scale / input_scale)[1:]
    mean = graph.add_contrib_op(
        "QLinearGlobalAveragePool", rows, *quantization, channels_last=int(axis != C)
    )
    name = op("Concat", maximum, op("Reshape", mean, op("Shape", maximum)), axis=3)
    values = torch.cat([x.values.amax(axis, keepdim=True), means], 1)
    return QuantizedTensor(
        name, values, torch.stack([input_scale, mean_scale]).repeat_interleave(means.shape[1]), 0
    )
