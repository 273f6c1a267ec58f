"""Convolution weights and their quantisation to INT8."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from sortline_training.networks.siglip_fast import compute_weight_scales

MAX_PATCH_COUNT = 30_000
ROUNDING_VARIANCE = 1 / 12


@dataclass(frozen=True)
class ConvLayer:
    """A convolution with same padding and its batch normalisation folded in."""

    weight: Tensor
    bias: Tensor
    stride: int = 1
    depthwise: bool = False

    @classmethod
    def from_modules(cls, conv: Any, norm: Any = None) -> Self:
        """Return the layer equivalent to the module `conv` followed by the batch norm `norm`."""
        weight, bias = conv.weight, conv.bias
        if norm is not None:
            gain = norm.weight / (norm.running_var + norm.eps).sqrt()
            weight, bias = weight * gain.view(-1, 1, 1, 1), norm.bias - norm.running_mean * gain
        bias = torch.zeros(len(weight)) if bias is None else bias
        return cls(weight, bias, conv.stride[0], conv.groups > 1)

    @property
    def groups(self) -> int:
        return len(self.weight) if self.depthwise else 1

    @property
    def padding(self) -> list[int]:
        return [side // 2 for side in self.weight.shape[2:]]

    def __call__(self, inputs: Tensor) -> Tensor:
        return F.conv2d(inputs, self.weight, self.bias, self.stride, self.padding, 1, self.groups)

    def pack_pixels(self, pixel_count: int) -> Self:
        """Return the same layer for inputs that pack `pixel_count` adjacent pixels into one."""
        radius = self.padding[1]
        packed_radius = max(
            -(-radius // pixel_count), (self.stride * (pixel_count - 1) + radius) // pixel_count
        )
        width = (2 * packed_radius + 1) * pixel_count - self.weight.shape[3]
        starts = [
            packed_radius * pixel_count + self.stride * index - radius
            for index in range(pixel_count)
        ]
        weight = torch.cat([F.pad(self.weight, (start, width - start)) for start in starts])
        weight = weight.unflatten(3, (-1, pixel_count)).permute(0, 4, 1, 2, 3).flatten(1, 2)
        return replace(self, weight=weight, bias=self.bias.repeat(pixel_count))

    def pad_channels(self, extra_inputs: int, extra_outputs: int) -> Self:
        """Return a copy with this many extra input and output channels, whose weights are zero."""
        weight = F.pad(self.weight, (0, 0, 0, 0, 0, extra_inputs, 0, extra_outputs))
        return replace(self, weight=weight, bias=F.pad(self.bias, (0, extra_outputs)))

    def quantize_weights(self, inputs: Tensor, input_scales: Tensor) -> tuple[Self, Tensor]:
        """Return the layer with integer weights, and the scale of each output channel.

        `inputs` are calibration activations, and `input_scales` their per-channel scales.
        """
        input_scales = (
            input_scales.view(-1, 1, 1, 1) if self.depthwise else input_scales.view(-1, 1, 1)
        )
        matrix = (self.weight * input_scales).permute(0, 2, 3, 1).flatten(1)
        min_scales = self.bias.abs() / 2**24 + 1e-12  # smallest scale that represents the bias
        if self.depthwise:  # depthwise kernels never accumulate in 16 bits
            output_scales = min_scales.maximum(matrix.abs().amax(1) / 127)
            quantized = (matrix / output_scales[:, None]).round()
        else:
            output_scales = min_scales.maximum(
                torch.from_numpy(compute_weight_scales(matrix.numpy()))
            )
            quantized = _round_with_gptq(
                matrix / output_scales[:, None],
                _estimate_patch_covariance(inputs, self, input_scales),
            )
        quantized = quantized.view_as(self.weight.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        # The bias compensates for the mean rounding error.
        error_layer = replace(
            self, weight=self.weight - quantized * output_scales.view(-1, 1, 1, 1) / input_scales
        )
        bias = error_layer(inputs.mean(0, keepdim=True)).mean((0, 2, 3)) / output_scales
        return replace(self, weight=quantized, bias=bias.round()), output_scales


def _round_with_gptq(matrix: Tensor, covariance: Tensor) -> Tensor:
    """Round by GPTQ (Frantar and others, 2023): later columns absorb each column's error."""
    cholesky = torch.linalg.cholesky(covariance.inverse(), upper=True).float()
    columns = matrix.T.contiguous()
    for index, (column, coefficients) in enumerate(zip(columns, cholesky, strict=True)):
        quantized = column.round().clamp(-127, 127)
        if index % 2:  # the pair bound of compute_weight_scales
            quantized = quantized.clamp(-128 - columns[index - 1], 128 - columns[index - 1])
        columns[index + 1 :].addr_(
            coefficients[index + 1 :] / coefficients[index], quantized - column
        )
        columns[index] = quantized
    return columns.T.contiguous()


def _estimate_patch_covariance(inputs: Tensor, layer: ConvLayer, input_scales: Tensor) -> Tensor:
    """Return the covariance of quantised input patches, regularised more for fewer samples."""
    (kernel_height, kernel_width) = layer.weight.shape[2:]
    (vertical_padding, horizontal_padding) = layer.padding
    sample_stride, samples = 1 + inputs[:, 0].numel() // MAX_PATCH_COUNT, []
    for index, feature_map in enumerate(inputs):
        feature_map = F.pad(
            feature_map / input_scales,
            (horizontal_padding, horizontal_padding, vertical_padding, vertical_padding),
        )
        windows = (
            feature_map.unfold(1, kernel_height, 1)
            .unfold(2, kernel_width, 1)
            .permute(1, 2, 3, 4, 0)
        )
        samples.append(
            windows.flatten(0, 1)[index % sample_stride :: sample_stride].flatten(1).clone()
        )
    patches = torch.cat(samples)
    covariance = torch.cov(patches.T, correction=0).double()
    shrinkage = covariance.diag() * len(covariance) / len(patches)
    return covariance + torch.diag(shrinkage + ROUNDING_VARIANCE)
