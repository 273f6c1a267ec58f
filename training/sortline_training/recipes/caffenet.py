"""The `paper` recipe for the water's surface: CaffeNet, improved or plain."""

import torch
from pydantic import Field

from sortline.schemas.manifest import ClassifySpec
from sortline_training.datasets.image_folder import ClassImage
from sortline_training.datasets.water_classes import LitterClassNames, select_litter_labels
from sortline_training.networks.caffenet import SIDE, CaffeNet
from sortline_training.recipe import TrainingResult, TrainingRun
from sortline_training.recipes.convolutional import (
    NO_PRETRAINING_LIMITATION,
    ClassifierTrainer,
    ScheduleSettings,
    get_labels,
)


class Settings(ScheduleSettings):
    steps: int = Field(5000, ge=1)
    batch: int = Field(64, ge=4)
    improved: bool = Field(True, description="False trains the plain CaffeNet, the baseline.")
    litter: LitterClassNames = None


def train(run: TrainingRun[ClassImage], settings: Settings) -> TrainingResult:
    """Train CaffeNet from random weights, and return its graphs."""
    labels = get_labels(run)
    spec = ClassifySpec(
        labels=labels,
        size=(SIDE, SIDE),
        litter_labels=select_litter_labels(labels, settings.litter),
    )
    trainer = ClassifierTrainer(run, spec, settings)
    network = CaffeNet(len(labels), settings.improved).to(trainer.device)
    optimizer = torch.optim.SGD(network.parameters(), 0.01, 0.9, weight_decay=5e-4, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda _: 1)
    changes = " with a 9×9 first layer, 398 kernels in the third and fourth and an Inception module"
    return TrainingResult(
        *trainer.fit_and_export(network, optimizer, schedule),
        description=f"CaffeNet{changes if settings.improved else ''}, trained from random weights.",
        limitations=[
            "It has no pretraining, so it needs about a thousand photos of each class, and knows "
            "no class that it had no photos of.",
            NO_PRETRAINING_LIMITATION,
            "It classifies close views. For a wide frame with distant litter, ask for `tiles`.",
        ],
    )
