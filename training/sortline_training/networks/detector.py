"""The default detector: MobileNetV3, Triplet Attention, a light PAN and an anchor-free head."""

import math
from typing import Any, NamedTuple, Self

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sortline_training.networks.attention import TripletAttention

BACKBONE = "mobilenetv3_large_100.ra_in1k"
CHANNELS = (40, 112, 160)
STRIDES = (8, 16, 32)
WIDTH = 80
MAX_LOG_SIZE = 5  # upper bound of the logarithm of a box's side, in cells


class Predictions(NamedTuple):
    """The detector's output for each grid cell, before non-maximum suppression."""

    boxes: Tensor  # batch, cell, xyxy in pixels
    logits: Tensor  # batch, cell, class
    cells: Tensor  # cell, (centre x, centre y, stride)
    features: list[Tensor]  # the neck's output at each stride


def create_pointwise_conv(in_channels: int) -> nn.Sequential:
    """Return a 1×1 convolution to `WIDTH` channels, with batch normalisation and ReLU."""
    return nn.Sequential(
        nn.Conv2d(in_channels, WIDTH, 1, bias=False), nn.BatchNorm2d(WIDTH), nn.ReLU()
    )


def create_separable_conv(kernel_size: int = 3, stride: int = 1) -> nn.Sequential:
    """Return a depthwise separable convolution of `WIDTH` channels."""
    depthwise = nn.Conv2d(
        WIDTH, WIDTH, kernel_size, stride, kernel_size // 2, groups=WIDTH, bias=False
    )
    return nn.Sequential(depthwise, *create_pointwise_conv(WIDTH))


class PathAggregation(nn.Module):
    """The neck: fuses the three feature levels top-down, then bottom-up."""

    def __init__(self) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(
            nn.Sequential(create_pointwise_conv(channels), TripletAttention())
            for channels in CHANNELS
        )
        self.context = nn.Sequential(create_separable_conv(5), create_separable_conv(5))
        self.top_down = nn.ModuleList([create_separable_conv(3), create_separable_conv(5)])
        self.shrink = nn.ModuleList([create_separable_conv(3, 2), create_separable_conv(3, 2)])
        self.bottom_up = nn.ModuleList([create_separable_conv(5), create_separable_conv(5)])

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        fine, middle, coarse = (layer(x) for layer, x in zip(self.lateral, features, strict=True))
        coarse = coarse + self.context(coarse)
        middle = self.top_down[1](middle + F.interpolate(coarse, scale_factor=2))
        fine = self.top_down[0](fine + F.interpolate(middle, scale_factor=2))
        middle = middle + self.bottom_up[0](middle + self.shrink[0](fine))
        coarse = coarse + self.bottom_up[1](coarse + self.shrink[1](middle))
        return [fine, middle, coarse]


class Detector(nn.Module):
    """Maps uint8 NHWC RGB images, with sides that are multiples of 32, to `Predictions`."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, class_count: int, pretrained: bool = True) -> None:
        super().__init__()
        backbone: Any = timm.create_model(BACKBONE, pretrained=pretrained)
        for name, key in ("mean", "mean"), ("deviation", "std"):
            self.register_buffer(
                name, 255 * torch.tensor(backbone.pretrained_cfg[key]).view(3, 1, 1)
            )
        # The stem is frozen: its features are generic, and it is the most expensive part to train.
        self.stem = nn.Sequential(
            backbone.conv_stem, backbone.bn1, *backbone.blocks[:2]
        ).requires_grad_(False)
        self.stages = nn.ModuleList([backbone.blocks[2], backbone.blocks[3:5], backbone.blocks[5]])
        self.neck = PathAggregation()
        self.heads = nn.ModuleList(self._create_head(class_count) for _ in STRIDES)

    @staticmethod
    def _create_head(class_count: int) -> nn.Sequential:
        output = nn.Conv2d(WIDTH, 4 + class_count, 1)
        assert output.bias is not None
        nn.init.normal_(output.weight, std=0.01)
        nn.init.constant_(output.bias[:2], 0)
        nn.init.constant_(output.bias[2:4], math.log(4))  # initial box side: four cells
        nn.init.constant_(output.bias[4:], -4.6)  # initial class probability: 0.01
        return nn.Sequential(create_separable_conv(), output)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.stem.eval()
        return self

    def extract_features(self, images: Tensor) -> list[Tensor]:
        """Return the backbone's output at each stride, for standardised NCHW `images`."""
        x, features = self.stem(images), []
        for stage in self.stages:
            x = stage(x)
            features.append(x)
        return features

    def forward(self, pixels: Tensor) -> Predictions:
        images = (pixels.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) / self.deviation
        features = self.neck(self.extract_features(images))
        head_outputs = [head(level) for head, level in zip(self.heads, features, strict=True)]
        # Pixel coordinates need more precision than FP16 has.
        raw = torch.cat([level.flatten(2) for level in head_outputs], 2).transpose(1, 2).float()
        cells = torch.cat(
            [create_cell_grid(*pair) for pair in zip(head_outputs, STRIDES, strict=True)]
        )
        centres = cells[:, :2] + raw[..., :2] * cells[:, 2:]
        half_sizes = raw[..., 2:4].clamp(max=MAX_LOG_SIZE).exp() * cells[:, 2:] / 2
        boxes = torch.cat([centres - half_sizes, centres + half_sizes], 2)
        return Predictions(boxes, raw[..., 4:], cells, features)


def create_cell_grid(level: Tensor, stride: int) -> Tensor:
    """Return (centre x, centre y, stride) in pixels for each cell of the NCHW map `level`."""
    rows, columns = (torch.arange(size, device=level.device) + 0.5 for size in level.shape[2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x, y, torch.ones_like(x)], 2).flatten(0, 1) * stride
