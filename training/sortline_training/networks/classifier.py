"""Input standardisation and the output type of the convolutional classifiers."""

from typing import NamedTuple

import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn


class ClassifierOutput(NamedTuple):
    """Class logits, and the features used for out-of-distribution detection."""

    logits: Tensor
    features: Tensor  # spatially pooled; includes early layers, which encode colour and texture


class Standardise(nn.Module):
    """Converts uint8 NHWC RGB images to NCHW, standardised with ImageNet's statistics."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) / self.deviation


def compute_texture_features(feature_map: Tensor) -> Tensor:
    """Return the mean and the mean absolute deviation of each channel of NCHW `feature_map`."""
    mean = feature_map.mean((2, 3), keepdim=True)
    return torch.cat([mean.flatten(1), (feature_map - mean).abs().mean((2, 3))], 1)
