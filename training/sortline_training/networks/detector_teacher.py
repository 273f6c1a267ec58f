"""The teacher for distillation: the default detector, with DINOv2's features added to its own."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sortline_training.networks.detector import CHANNELS, Detector

TRANSFORMER = "vit_small_patch14_reg4_dinov2.lvd142m"
EMBEDDING_WIDTH, PATCH_SIZE, TOKEN_STRIDE = 384, 14, 16
BLOCK_INDEXES = [5, 8, 11]
FEATURE_SCALE = 6  # about the standard deviation of MobileNetV3's features


class TeacherDetector(Detector):
    """Has the cell grid and the parameter names of `Detector`, so weights transfer between them."""

    def __init__(self, class_count: int) -> None:
        super().__init__(class_count)
        self.transformer: Any = timm.create_model(
            TRANSFORMER, pretrained=True, dynamic_img_size=True, drop_path_rate=0.1
        ).requires_grad_(False)
        self.transformer.blocks.requires_grad_(True)
        self.transformer.norm.requires_grad_(True)
        width, (fine, middle, coarse) = EMBEDDING_WIDTH * len(BLOCK_INDEXES), CHANNELS
        self.adapters = nn.ModuleList(
            [
                nn.Sequential(nn.Conv2d(width, 4 * fine, 1), nn.PixelShuffle(2)),
                nn.Conv2d(width, middle, 1),
                nn.Conv2d(width, coarse, 2, stride=2),
            ]
        )
        self.adapter_norms = nn.ModuleList(nn.BatchNorm2d(channels) for channels in CHANNELS)

    def extract_features(self, images: Tensor) -> list[Tensor]:
        size = [side // TOKEN_STRIDE * PATCH_SIZE for side in images.shape[2:]]
        blocks = self.transformer.forward_intermediates(
            F.interpolate(images, size, mode="bilinear"),
            BLOCK_INDEXES,
            norm=True,
            intermediates_only=True,
        )
        tokens = torch.cat(blocks, 1).contiguous(memory_format=torch.channels_last)
        levels = super().extract_features(images)
        return [
            level + FEATURE_SCALE * norm(adapter(tokens))
            for level, adapter, norm in zip(levels, self.adapters, self.adapter_norms, strict=True)
        ]
