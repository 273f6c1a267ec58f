"""Triplet Attention (Misra and others, 2021)."""

import torch
from torch import Tensor, nn


class TripletAttention(nn.Module):
    """Scales its input by the mean of three gates, each pooled over one of C, H and W."""

    def __init__(self, kernel_size: int = 7) -> None:
        super().__init__()
        self.gates = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(2, 1, kernel_size, padding=kernel_size // 2, bias=False),
                nn.BatchNorm2d(1),
                nn.Sigmoid(),
            )
            for _ in range(3)
        )

    def forward(self, x: Tensor) -> Tensor:
        # Pooling over each axis directly avoids the paper's permuted copies of x.
        channel_gate, height_gate, width_gate = (
            gate(torch.stack([x.amax(axis), x.mean(axis)], 1)).squeeze(1).unsqueeze(axis) / 3
            for axis, gate in enumerate(self.gates, start=1)
        )
        gated: Tensor = x * (channel_gate + height_gate + width_gate)
        return gated
