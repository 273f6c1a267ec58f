"""CaffeNet, and its improvement for litter on water (Xiang and others, 2019)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sortline_training.networks.classifier import ClassifierOutput, Standardise

SIDE, CROP = 256, 227
# CaffeNet's 1e-4 assumes pixels in [0, 255]; these inputs are divided by their deviation.
ALPHA = 1e-4 * 57.6**2


class LocalResponseNorm(nn.Module):
    """Local response normalisation over five channels.

    Implemented as a convolution, because PyTorch's version exports an `If` node.
    """

    window: Tensor

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        channels = torch.arange(channel_count)
        is_neighbour = (channels[:, None] - channels).abs() <= 2
        self.register_buffer("window", is_neighbour[..., None, None] * ALPHA / 5)

    def forward(self, x: Tensor) -> Tensor:
        return x * (1 + F.conv2d(x * x, self.window)) ** -0.75


def create_conv_block(
    in_channels: int, out_channels: int, kernel_size: int, groups: int = 1
) -> nn.Sequential:
    """Return a convolution with same padding, followed by ReLU."""
    layer = nn.Conv2d(
        in_channels, out_channels, kernel_size, padding=kernel_size // 2, groups=groups
    )
    return nn.Sequential(layer, nn.ReLU())


class Inception(nn.Module):
    """An Inception module with the widths of GoogLeNet's 4a, whose feature maps are similar."""

    OUT_CHANNELS = 192 + 208 + 48 + 64

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            [
                create_conv_block(in_channels, 192, 1),
                nn.Sequential(create_conv_block(in_channels, 96, 1), create_conv_block(96, 208, 3)),
                nn.Sequential(create_conv_block(in_channels, 16, 1), create_conv_block(16, 48, 5)),
                nn.Sequential(nn.MaxPool2d(3, 1, 1), create_conv_block(in_channels, 64, 1)),
            ]
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], 1)


class CaffeNet(nn.Module):
    """Classifies uint8 256×256 images: a random crop in training, otherwise the centre crop."""

    def __init__(self, class_count: int, improved: bool) -> None:
        super().__init__()
        kernel_size, width = (9, 398) if improved else (11, 384)
        self.standardise = Standardise()
        self.conv1 = nn.Sequential(
            nn.Conv2d(3, 96, kernel_size, 4), nn.ReLU(), nn.MaxPool2d(3, 2), LocalResponseNorm(96)
        )
        self.conv2 = nn.Sequential(
            create_conv_block(96, 256, 5, groups=2), nn.MaxPool2d(3, 2), LocalResponseNorm(256)
        )
        self.conv3 = create_conv_block(256, width, 3)
        self.inception = Inception(width) if improved else nn.Identity()
        self.conv4 = create_conv_block(
            Inception.OUT_CHANNELS if improved else width, width, 3, groups=2
        )
        self.conv5 = nn.Sequential(create_conv_block(width, 256, 3, groups=2), nn.MaxPool2d(3, 2))
        self.dense = nn.Sequential(
            *(nn.Linear(256 * 6 * 6, 4096), nn.ReLU(), nn.Dropout()),
            *(nn.Linear(4096, 4096), nn.ReLU(), nn.Dropout()),
            nn.Linear(4096, class_count),
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear")  # Caffe's `xavier`
                nn.init.zeros_(layer.bias)

    def forward(self, images: Tensor) -> ClassifierOutput:
        conv1_output = self.conv1(self.standardise(self._crop_images(images)))
        conv2_output = self.conv2(conv1_output)
        conv5_output = self.conv5(self.conv4(self.inception(self.conv3(conv2_output))))
        feature_maps = conv1_output, conv2_output, conv5_output
        features = torch.cat([feature_map.mean((2, 3)) for feature_map in feature_maps], 1)
        return ClassifierOutput(self.dense(conv5_output.flatten(1)), features)

    def _crop_images(self, images: Tensor) -> Tensor:
        if not self.training:
            start = (SIDE - CROP) // 2
            return images[:, start : start + CROP, start : start + CROP]
        corners = torch.randint(SIDE - CROP + 1, (len(images), 2)).tolist()
        return torch.stack(
            [
                image[y : y + CROP, x : x + CROP]
                for image, (x, y) in zip(images, corners, strict=True)
            ]
        )
