"""The stages of timm's MobileNetV3 in INT8, on uint8 images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sortline_training.quantization.graph import (
    BEFORE_HARDSWISH,
    GATE,
    RELU,
    SIGNED,
    UNIFORM,
    Int8Graph,
    QuantizationRange,
    QuantizedTensor,
    compute_scales,
)
from sortline_training.quantization.weights import ConvLayer

# A depthwise layer is three times slower unless its channel count is a multiple of this.
SIMD_LANE_COUNT = 16
PACK_FACTOR = 4
STEM_RANGE = QuantizationRange(64, -3)  # most of its channels are positive


def add_stages(
    graph: Int8Graph, images: Tensor, stem: Sequence[Any], blocks: Sequence[Any]
) -> Iterator[QuantizedTensor]:
    """Add each stage to `graph`, and yield its output. `stem` is (mean, deviation, conv, norm)."""
    yield (x := _add_first_stage(graph, images, stem, blocks[0][0]))
    for stage in blocks[1:]:
        # All summands of a stage's residual connections must have proportional scales.
        values, relative_scales = x.values, torch.tensor(0)
        for block in stage:
            values = torch.cat([block(batch) for batch in values.split(8)])
            relative_scales = relative_scales.maximum(compute_scales(values, SIGNED.zero_point))
        for block in stage:
            x = _add_inverted_residual(graph, x, block, relative_scales)
        yield x


def _add_first_stage(
    graph: Int8Graph, images: Tensor, stem: Sequence[Any], block: Any
) -> QuantizedTensor:
    """Add the stem, with standardisation folded in and packed pixels, and the first block."""
    mean, deviation, conv, norm = stem
    layer, grey = ConvLayer.from_modules(conv, norm), int(mean.mean())
    weight = layer.weight / deviation
    layer = replace(layer, weight=weight, bias=layer.bias + (weight * (grey - mean)).sum((1, 2, 3)))

    name = "photos"
    padding = -images.shape[2] % (2 * PACK_FACTOR)
    width = (images.shape[2] + 1) // 2
    if padding:
        name = graph.add_op("Pad", name, np.array([0, padding]), np.uint8(grey), np.array([2]))
    values = F.pad(images.permute(0, 3, 1, 2).float() - grey, (0, padding))
    x = QuantizedTensor(name, values, torch.ones(3), grey)

    def unpack_pixels(x: QuantizedTensor) -> QuantizedTensor:
        x = graph.repack_pixels(x, conv.out_channels)
        if not padding:
            return x
        return replace(x, name=graph.add_slice(x.name, 2, 0, width), values=x.values[..., :width])

    relative_scales = compute_scales(
        layer(x.values).clamp_(min=STEM_RANGE.low), STEM_RANGE.zero_point
    ).repeat(PACK_FACTOR)
    packed = graph.add_hardswish(
        graph.add_conv(
            graph.repack_pixels(x, 3 * PACK_FACTOR),
            layer.pack_pixels(PACK_FACTOR),
            STEM_RANGE,
            relative_scales,
        )
    )
    x = unpack_pixels(packed)
    y = graph.add_conv(x, ConvLayer.from_modules(block.conv_dw, block.bn1), RELU)
    # The scales of x are too small in some channels to represent the residual sum.
    projection = ConvLayer.from_modules(block.conv_pw, block.bn2)
    residual = projection(y.values)
    scales = [
        compute_scales(values, SIGNED.zero_point)
        for values in (x.values, residual, x.values + residual)
    ]
    relative_scales = torch.stack(scales).amax(0)
    x = unpack_pixels(
        graph.add_rescale(packed, relative_scales.repeat(PACK_FACTOR), SIGNED.zero_point)
    )
    return graph.add_sum(x, graph.add_conv(y, projection, SIGNED, relative_scales))


def _add_inverted_residual(
    graph: Int8Graph, x: QuantizedTensor, block: Any, relative_scales: Tensor
) -> QuantizedTensor:
    y, padding = x, -block.conv_dw.groups % SIMD_LANE_COUNT
    for conv, norm in (block.conv_pw, block.bn1), (block.conv_dw, block.bn2):
        layer = ConvLayer.from_modules(conv, norm).pad_channels(0, padding)
        if isinstance(norm.act, nn.Hardswish):
            y = graph.add_hardswish(graph.add_conv(y, layer, BEFORE_HARDSWISH))
        else:
            y = graph.add_conv(y, layer, RELU)
    if not isinstance(block.se, nn.Identity):
        squeeze = ConvLayer.from_modules(block.se.conv_reduce).pad_channels(padding, 0)
        excite = ConvLayer.from_modules(block.se.conv_expand).pad_channels(0, padding)
        excite = replace(excite, weight=excite.weight / 6, bias=excite.bias / 6 + 0.5)
        squeezed = graph.add_conv(graph.add_mean(y), squeeze, RELU, UNIFORM)
        y = graph.add_product(y, graph.add_conv(squeezed, excite, GATE, UNIFORM))
    y = graph.add_conv(
        y,
        ConvLayer.from_modules(block.conv_pwl, block.bn3).pad_channels(padding, 0),
        SIGNED,
        relative_scales,
    )
    return graph.add_sum(x, y) if block.has_skip else y
