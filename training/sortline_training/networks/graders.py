"""The two MobileNetV3 variants that classify a tile of aggregate by grade."""

from typing import Any, Self

import timm
import torch
from torch import Tensor, nn

from sortline_training.networks.classifier import (
    ClassifierOutput,
    Standardise,
    compute_texture_features,
)

BACKBONE = "mobilenetv3_large_100.ra_in1k"
STAGE_CHANNELS = (16, 24, 40, 80, 112)
FROZEN_STAGES = 2
LUMA = (0.299, 0.587, 0.114)


class PretrainedGrader(nn.Module):
    """Classifies texture features of five stages. The last two, object-level stages are omitted."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        backbone: Any = timm.create_model(BACKBONE, pretrained=True)
        self.stem = nn.Sequential(Standardise(), backbone.conv_stem, backbone.bn1)
        self.stem.requires_grad_(False)
        self.stages = backbone.blocks[: len(STAGE_CHANNELS)]
        self.stages[:FROZEN_STAGES].requires_grad_(False)
        feature_count = 2 * sum(STAGE_CHANNELS)
        self.head = nn.Sequential(
            nn.BatchNorm1d(feature_count, affine=False), nn.Linear(feature_count, class_count)
        )

    def train(self, mode: bool = True) -> Self:
        # A batch is too small to estimate better normalisation statistics than ImageNet's.
        super().train(False)
        self.head.train(mode)
        return self

    def forward(self, images: Tensor) -> ClassifierOutput:
        features = _run_stages(self.stages, self.stem(images))[1]
        return ClassifierOutput(self.head(features), features)


class FourChannelGrader(nn.Module):
    """MobileNetV3-Large with a grey channel and an extra convolution and pooling layer.

    Both precede the stem, so the whole backbone runs at half resolution (Song and Wang).
    """

    luma: Tensor

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.register_buffer("luma", torch.tensor(LUMA).view(3, 1, 1))
        self.reduce = nn.Sequential(
            nn.Conv2d(4, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
        )
        self.net: Any = timm.create_model(BACKBONE, in_chans=8, num_classes=class_count)

    def forward(self, images: Tensor) -> ClassifierOutput:
        colour = self.standardise(images)
        grey = (colour * self.luma).sum(1, keepdim=True)
        x = self.net.bn1(self.net.conv_stem(self.reduce(torch.cat([colour, grey], 1))))
        x, features = _run_stages(self.net.blocks[: len(STAGE_CHANNELS)], x)
        return ClassifierOutput(
            self.net.forward_head(self.net.blocks[len(STAGE_CHANNELS) :](x)), features
        )


def _run_stages(stages: nn.Sequential, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the last stage's feature map, and the concatenated texture features of all stages."""
    textures = []
    for stage in stages:
        x = stage(x)
        textures.append(compute_texture_features(x))
    return x, torch.cat(textures, 1)
