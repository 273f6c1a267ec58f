"""Quantised NHWC operators, with scales calibrated on sample images."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional as F

from sortline_training.graph_builder import CONTRIB_DOMAIN, GraphBuilder
from sortline_training.quantization.weights import ConvLayer

CALIBRATION_IMAGE_COUNT = 96
# A small feature map has too few values to estimate the maximum, so its range gets headroom.
SMALL_MAP_PIXELS, HEADROOM = 1000, 1.3
# Relative to the median scale: a channel with a small range may have a larger one on other images.
MIN_RELATIVE_SCALE = 0.3
HARDSWISH_ZERO_POINT = 32
UNIFORM = torch.ones(1)  # relative scales that are equal in every channel


class QuantizationRange(NamedTuple):
    """A zero point, and saturation bounds that implement ReLU and hard sigmoid at no cost."""

    zero_point: int
    low: float = -math.inf
    high: float = math.inf


SIGNED = QuantizationRange(128)
RELU = QuantizationRange(0, 0)
GATE = QuantizationRange(0, 0, 1)
BEFORE_HARDSWISH = QuantizationRange(128, -3)


@dataclass(frozen=True)
class QuantizedTensor:
    """A uint8 graph tensor whose real value is (byte - zero_point) × its channel's scale."""

    name: str
    values: Tensor  # the unquantised NCHW activations on the calibration images
    scales: Tensor
    zero_point: int

    def get_operand(self, scale: float | Tensor = 1) -> tuple[str, np.float32, np.uint8]:
        """Return the (name, scale, zero point) inputs of a QLinear operator."""
        return self.name, np.float32(float(scale)), np.uint8(self.zero_point)


def compute_scales(values: Tensor, zero_point: int) -> Tensor:
    """Return the smallest scale for each channel that represents NCHW `values`."""
    scales = values.amax((0, 2, 3)) / (255 - zero_point)
    if zero_point:
        scales = scales.maximum(values.amin((0, 2, 3)) / -zero_point)
    return scales.clamp(min=1e-6) * (HEADROOM if values[0, 0].numel() < SMALL_MAP_PIXELS else 1)


class Int8Graph(GraphBuilder):
    """Builds a quantised graph with per-channel activation scales.

    ONNX Runtime supports one scale per tensor. Convolutions fold the per-channel scales into their
    weights, and the other operators preserve their ratios.
    """

    def add_contrib_op(self, op_type: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """Add a node of ONNX Runtime's contrib domain, and return its output's name."""
        return self.add_op(op_type, *inputs, domain=CONTRIB_DOMAIN, **attributes)

    def add_reshape(self, name: str, *shape: int) -> str:
        """Add a Reshape node, in which 0 copies the input's dimension."""
        return self.add_op("Reshape", name, np.array(shape))

    def add_slice(self, name: str, axis: int, start: int, end: int) -> str:
        """Add a Slice node for `start:end` along `axis`."""
        return self.add_op("Slice", name, *np.array([[start], [end], [axis]]))

    def repack_pixels(self, x: QuantizedTensor, channel_count: int) -> QuantizedTensor:
        """Reshape `x` to `channel_count` channels without moving its bytes.

        A layer with few channels underuses SIMD lanes, and is dominated by addressing overhead.
        """
        rows = x.values.permute(0, 2, 3, 1).flatten(2)
        values = rows.unflatten(2, (-1, channel_count)).permute(0, 3, 1, 2)
        scales = x.scales[torch.arange(channel_count) % len(x.scales)]
        return QuantizedTensor(
            self.add_reshape(x.name, 0, 0, -1, channel_count), values, scales, x.zero_point
        )

    def add_conv(
        self,
        x: QuantizedTensor,
        layer: ConvLayer,
        output_range: QuantizationRange,
        relative_scales: Tensor | None = None,
    ) -> QuantizedTensor:
        """Add a convolution. Output scales are proportional to `relative_scales`, if given."""
        values = layer(x.values).clamp_(output_range.low, output_range.high)
        scales = compute_scales(values, output_range.zero_point)
        if relative_scales is not None:
            scales = (relative_scales * (scales / relative_scales).max()).expand_as(scales)
            scales = scales.clamp(max=output_range.high / 255)
        elif output_range is BEFORE_HARDSWISH:
            scales = scales.clamp(min=-output_range.low / output_range.zero_point)
        else:
            scales = scales.clamp(min=MIN_RELATIVE_SCALE * scales.median())
        return QuantizedTensor(
            self._add_qlinear_conv(x, layer, scales, output_range.zero_point),
            values,
            scales,
            output_range.zero_point,
        )

    def add_rescale(self, x: QuantizedTensor, scales: Tensor, zero_point: int) -> QuantizedTensor:
        """Requantise `x` to `scales` and `zero_point`."""
        return QuantizedTensor(
            self._add_shift(x, 0, scales, zero_point), x.values, scales, zero_point
        )

    def add_hardswish(self, x: QuantizedTensor) -> QuantizedTensor:
        """Add hard swish, as `x` times a gate that is a saturating copy of `x + 3`."""
        scale = (255 - x.zero_point) / (255 - HARDSWISH_ZERO_POINT)
        # If the gate stays below 1 the product is smaller, so its scale can shrink as long as it
        # still represents the negative minimum.
        lowest, highest = (x.scales * x.zero_point).clamp(max=1.5), x.scales * (255 - x.zero_point)
        min_gate = -F.hardswish(-lowest) / (x.scales * scale * HARDSWISH_ZERO_POINT)
        max_gate = F.hardsigmoid(highest).maximum(min_gate).clamp(max=1)
        gate = self._add_shift(x, 3, max_gate * 6 / 255, 0), np.float32(1 / 255), np.uint8(0)
        product = np.float32(scale), np.uint8(HARDSWISH_ZERO_POINT)
        name = self.add_contrib_op("QLinearMul", *x.get_operand(), *gate, *product)
        return QuantizedTensor(
            name, F.hardswish(x.values), x.scales * scale * max_gate, HARDSWISH_ZERO_POINT
        )

    def add_sum(self, left: QuantizedTensor, right: QuantizedTensor) -> QuantizedTensor:
        """Add the element-wise sum. The scales of `left` and `right` must be proportional."""
        operand = right.get_operand(right.scales[0] / left.scales[0])
        return self._add_proportional_op(
            "QLinearAdd", left, left.values + right.values, math.inf, *operand
        )

    def add_product(self, x: QuantizedTensor, gate: QuantizedTensor) -> QuantizedTensor:
        """Add the element-wise product of `x` and `gate`, whose values are in [0, 1]."""
        operand = gate.get_operand(gate.scales[0])
        return self._add_proportional_op("QLinearMul", x, x.values * gate.values, 1, *operand)

    def add_mean(self, x: QuantizedTensor) -> QuantizedTensor:
        """Add global average pooling."""
        values = x.values.mean((2, 3), keepdim=True)
        return self._add_proportional_op("QLinearGlobalAveragePool", x, values, 1, channels_last=1)

    def _add_proportional_op(
        self,
        op_type: str,
        x: QuantizedTensor,
        values: Tensor,
        max_ratio: float,
        *extra_inputs: ArrayLike,
        **attributes: Any,
    ) -> QuantizedTensor:
        """Add an operator whose output scales are those of `x` times at most `max_ratio`."""
        scale = (compute_scales(values, x.zero_point) / x.scales).max().clamp(max=max_ratio)
        name = self.add_contrib_op(
            op_type, *x.get_operand(), *extra_inputs, *x.get_operand(scale)[1:], **attributes
        )
        return QuantizedTensor(name, values, x.scales * scale, x.zero_point)

    def _add_shift(self, x: QuantizedTensor, offset: float, scales: Tensor, zero_point: int) -> str:
        ones = torch.ones(len(scales), 1, 1, 1)
        return self._add_qlinear_conv(
            x, ConvLayer(ones, offset * ones.flatten(), depthwise=True), scales, zero_point
        )

    def _add_qlinear_conv(
        self, x: QuantizedTensor, layer: ConvLayer, scales: Tensor, zero_point: int
    ) -> str:
        quantized, output_scales = layer.quantize_weights(x.values, x.scales)
        return self.add_contrib_op(
            "QLinearConv",
            *x.get_operand(),
            *(quantized.weight.to(torch.int8), output_scales / scales, np.int8(0)),
            *(np.float32(1), np.uint8(zero_point), quantized.bias.int()),
            channels_last=1,
            group=layer.groups,
            strides=[layer.stride] * 2,
            pads=layer.padding * 2,
        )
