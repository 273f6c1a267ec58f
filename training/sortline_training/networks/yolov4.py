"""YOLOv4 (Bochkovskiy and others, 2020), with Triplet Attention after each CSP stage.

Layers are created and tensors concatenated in the order of Darknet's yolov4.cfg, so that its
weights can be loaded.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sortline_training.networks.attention import TripletAttention

CHANNELS = (32, 64, 128, 256, 512, 1024)  # of the stem, then of each stage
BLOCKS = (1, 2, 8, 8, 4)
STRIDES = (8, 16, 32)
# Width and height in pixels, independent of the input size.
ANCHORS = (
    ((12, 16), (19, 36), (40, 28)),
    ((36, 75), (76, 55), (72, 146)),
    ((142, 110), (192, 243), (459, 401)),
)
# Darknet's scale_x_y: a sigmoid never reaches 0 or 1, so it is scaled to reach the cell's edges.
OFFSET_SCALES = (1.2, 1.1, 1.05)


class Candidates(NamedTuple):
    """One prediction per anchor and cell, ordered by level, anchor, row and column."""

    boxes: Tensor  # batch, candidate, xyxy in pixels
    objectness: Tensor  # batch, candidate; logits
    classes: Tensor  # batch, candidate, class; logits


def create_mish_conv(
    in_channels: int, out_channels: int, kernel_size: int = 1, stride: int = 1
) -> nn.Sequential:
    """Return a convolution with batch normalisation and Mish."""
    return _create_conv(in_channels, out_channels, kernel_size, stride).append(nn.Mish())


def create_leaky_conv(
    in_channels: int, out_channels: int, kernel_size: int = 1, stride: int = 1
) -> nn.Sequential:
    """Return a convolution with batch normalisation and leaky ReLU."""
    return _create_conv(in_channels, out_channels, kernel_size, stride).append(
        nn.LeakyReLU(0.1, inplace=True)
    )


def _create_conv(
    in_channels: int, out_channels: int, kernel_size: int, stride: int
) -> nn.Sequential:
    convolution = nn.Conv2d(
        in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels))


def create_bottlenecks(in_channels: int, out_channels: int, pair_count: int) -> nn.Sequential:
    """Return a 1×1 convolution, then `pair_count` pairs of a widening 3×3 and a narrowing 1×1."""
    layers = nn.Sequential(create_leaky_conv(in_channels, out_channels))
    for _ in range(pair_count):
        layers.extend(
            [
                create_leaky_conv(out_channels, 2 * out_channels, 3),
                create_leaky_conv(2 * out_channels, out_channels),
            ]
        )
    return layers


class CspStage(nn.Module):
    """Halves the resolution, then passes part of the channels through residual blocks."""

    def __init__(
        self, in_channels: int, out_channels: int, block_count: int, is_first: bool
    ) -> None:
        super().__init__()
        branch_channels = out_channels if is_first else out_channels // 2
        self.shrink = create_mish_conv(in_channels, out_channels, 3, stride=2)
        self.bypass = create_mish_conv(out_channels, branch_channels)
        self.enter = create_mish_conv(out_channels, branch_channels)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                create_mish_conv(branch_channels, out_channels // 2),
                create_mish_conv(out_channels // 2, branch_channels, 3),
            )
            for _ in range(block_count)
        )
        self.leave = create_mish_conv(branch_channels, branch_channels)
        self.join = create_mish_conv(2 * branch_channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        x = self.shrink(x)
        y = self.enter(x)
        for block in self.blocks:
            y = y + block(y)
        joined: Tensor = self.join(torch.cat([self.leave(y), self.bypass(x)], 1))
        return joined


class PyramidPooling(nn.Module):
    """Concatenates max pooling with kernels of 13, 9 and 5, and its input."""

    def forward(self, x: Tensor) -> Tensor:
        # Two 5×5 poolings equal a 9×9 one, and three equal a 13×13 one.
        pooled = [x]
        for _ in range(3):
            pooled.insert(0, F.max_pool2d(pooled[0], 5, stride=1, padding=2))
        return torch.cat(pooled, 1)


class TopDown(nn.Module):
    """Fuses an upsampled coarse level into a finer one."""

    def __init__(self, channels: int, pair_count: int) -> None:
        super().__init__()
        self.grow = create_leaky_conv(2 * channels, channels).append(nn.Upsample(scale_factor=2))
        self.lateral = create_leaky_conv(2 * channels, channels)
        self.mix = create_bottlenecks(2 * channels, channels, pair_count)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        mixed: Tensor = self.mix(torch.cat([self.lateral(fine), self.grow(coarse)], 1))
        return mixed


class BottomUp(nn.Module):
    """Fuses a downsampled fine level into a coarser one."""

    def __init__(self, channels: int, pair_count: int) -> None:
        super().__init__()
        self.shrink = create_leaky_conv(channels // 2, channels, 3, stride=2)
        self.mix = create_bottlenecks(2 * channels, channels, pair_count)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        mixed: Tensor = self.mix(torch.cat([self.shrink(fine), coarse], 1))
        return mixed


class Head(nn.Module):
    """Predicts and decodes the candidates of one level."""

    def __init__(self, channels: int, class_count: int, level: int) -> None:
        super().__init__()
        self.level, self.values = level, 5 + class_count
        self.widen = create_leaky_conv(channels, 2 * channels, 3)
        self.output = nn.Conv2d(2 * channels, 3 * self.values, 1)
        assert self.output.bias is not None
        nn.init.normal_(self.output.weight, std=0.01)
        nn.init.zeros_(self.output.bias)
        nn.init.constant_(self.output.bias[4 :: self.values], -4.6)  # initial objectness: 0.01

    def forward(self, x: Tensor) -> Tensor:
        """Return batch × candidate × (x1, y1, x2, y2, objectness, class logits...)."""
        rows, columns = x.shape[2:]
        # Pixel coordinates need more precision than FP16 has.
        raw = self.output(self.widen(x)).float()
        raw = raw.reshape(-1, 3, self.values, rows, columns).permute(0, 1, 3, 4, 2)
        ranges = (torch.arange(count, device=x.device) + 0.5 for count in (columns, rows))
        cells = torch.stack(torch.meshgrid(*ranges, indexing="xy"), 2)
        offsets = (raw[..., :2].sigmoid() - 0.5) * OFFSET_SCALES[self.level]
        centres = (cells + offsets) * STRIDES[self.level]
        anchors = raw.new_tensor(ANCHORS[self.level]).view(3, 1, 1, 2)
        half_sizes = raw[..., 2:4].clamp(max=5).exp() * anchors / 2
        candidates = torch.cat([centres - half_sizes, centres + half_sizes, raw[..., 4:]], 4)
        return candidates.flatten(1, 3)


class YoloV4(nn.Module):
    """Maps uint8 NHWC RGB images, with sides that are multiples of 32, to `Candidates`."""

    white: Tensor

    def __init__(
        self, class_count: int, attention: bool = True, width: float = 1, depth: float = 1
    ) -> None:
        super().__init__()
        stem_channels = 2 * max(1, round(CHANNELS[0] * width / 2))
        channels = [stem_channels * default_count // CHANNELS[0] for default_count in CHANNELS]
        fine, middle, coarse = (count // 2 for count in channels[3:])

        def scale_depth(default_count: int) -> int:
            return max(1, round(default_count * depth))

        self.register_buffer("white", torch.tensor(255.0))
        self.stem = create_mish_conv(3, channels[0], 3)
        self.stages = nn.ModuleList(
            CspStage(
                channels[index], channels[index + 1], scale_depth(block_count), is_first=index == 0
            )
            for index, block_count in enumerate(BLOCKS)
        )
        self.context = nn.Sequential(
            create_bottlenecks(2 * coarse, coarse, 1),
            PyramidPooling(),
            create_bottlenecks(4 * coarse, coarse, 1),
        )
        self.down_to_middle = TopDown(middle, scale_depth(2))
        self.down_to_fine = TopDown(fine, scale_depth(2))
        self.fine_head = Head(fine, class_count, 0)
        self.up_to_middle = BottomUp(middle, scale_depth(2))
        self.middle_head = Head(middle, class_count, 1)
        self.up_to_coarse = BottomUp(coarse, scale_depth(2))
        self.coarse_head = Head(coarse, class_count, 2)
        # Created last, so that a seed initialises the other layers identically with and without it.
        self.attention = nn.ModuleList(
            TripletAttention() if attention else nn.Identity() for _ in BLOCKS
        )

    def forward(self, images: Tensor) -> Candidates:
        features = [self.stem(images.permute(0, 3, 1, 2).to(self.white.dtype) / self.white)]
        for stage, attention in zip(self.stages, self.attention, strict=True):
            features.append(attention(stage(features[-1])))
        fine, middle, coarse = features[-3:]
        coarse = self.context(coarse)
        middle = self.down_to_middle(middle, coarse)
        fine = self.down_to_fine(fine, middle)
        middle = self.up_to_middle(fine, middle)
        coarse = self.up_to_coarse(middle, coarse)
        levels = self.fine_head(fine), self.middle_head(middle), self.coarse_head(coarse)
        candidates = torch.cat(levels, 1)
        return Candidates(candidates[..., :4], candidates[..., 4], candidates[..., 5:])
