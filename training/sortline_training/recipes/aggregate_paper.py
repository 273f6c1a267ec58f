"""The `paper` recipe for aggregate: a four-channel MobileNetV3, trained from random weights."""

import torch
from pydantic import Field

from sortline.schemas.manifest import ClassifySpec
from sortline_training.datasets.image_folder import ClassImage
from sortline_training.networks.graders import FourChannelGrader
from sortline_training.recipe import TrainingResult, TrainingRun
from sortline_training.recipes import aggregate
from sortline_training.recipes.convolutional import (
    NO_PRETRAINING_LIMITATION,
    ClassifierTrainer,
    get_labels,
)

SIZE = (320, 320)


class Settings(aggregate.Settings):
    steps: int = Field(10_000, ge=1)
    batch: int = Field(32, ge=4)


def train(run: TrainingRun[ClassImage], settings: Settings) -> TrainingResult:
    """Train the four-channel grader on tiles, and return its graphs."""
    spec = ClassifySpec(labels=get_labels(run), size=SIZE, tiles=settings.tiles)
    trainer = ClassifierTrainer(run, spec, settings)
    network = FourChannelGrader(len(spec.labels)).to(trainer.device)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=3)
    return TrainingResult(
        *trainer.fit_and_export(network, optimizer, schedule),
        description="MobileNetV3-Large with a fourth, grey channel and one more convolution and "
        "pooling layer, trained from random weights to grade each tile of a "
        f"{settings.tiles}×{settings.tiles} grid. The most votes win.",
        limitations=[
            *aggregate.LIMITATIONS,
            "It has no pretraining, so it needs thousands of photos.",
            NO_PRETRAINING_LIMITATION,
        ],
    )
