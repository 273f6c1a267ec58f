"""The `default` recipe for aggregate: a pretrained MobileNetV3, with a majority vote of tiles."""

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import Field

from sortline.core import limits
from sortline.core.box_types import Size
from sortline.schemas.manifest import ClassifySpec
from sortline_training.datasets.image_folder import ClassImage
from sortline_training.export import add_int8_graph
from sortline_training.networks.graders import PretrainedGrader
from sortline_training.quantization.grader import build_int8_graders, check_grades
from sortline_training.recipe import TrainingResult, TrainingRun
from sortline_training.recipes.convolutional import ClassifierTrainer, ScheduleSettings, get_labels

MAX_TILE_SIDE = 320
CALIBRATION_TILE_COUNT, VALIDATION_TILE_COUNT = 1000, 500  # for the INT8 graph
LIMITATIONS = [
    "It judges size by pixels, so it holds only for the camera distance, lens and framing of its "
    "training photos. Train it again after moving the camera, and send photos framed as they were.",
    "It sees the top of a load, and `shares` are shares of that surface, not of mass.",
    "It refuses what looks unlike its training photos. Another material with the same colour "
    "and grain will be given a grade.",
]


class Settings(ScheduleSettings):
    tiles: int = Field(
        5, ge=1, le=limits.MAX_TILES_PER_SIDE, description="Per side; 1 classifies the whole image."
    )


def train(run: TrainingRun[ClassImage], settings: Settings) -> TrainingResult:
    """Fine-tune the grader on tiles, and return its FP32, FP16 and INT8 graphs."""
    size = _select_tile_size(run.samples, settings.tiles)
    spec = ClassifySpec(labels=get_labels(run), size=size, tiles=settings.tiles)
    trainer = ClassifierTrainer(run, spec, settings)
    network = PretrainedGrader(len(spec.labels)).to(trainer.device)
    optimizer = torch.optim.AdamW(
        [
            {"params": network.stages.parameters(), "lr": 2e-4},
            {"params": network.head.parameters(), "lr": 3e-3},
        ]
    )
    # A short warm-up, then linear decay.
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer,
        lambda step: min((step + 1) / (0.1 * trainer.step_count), 1 - step / trainer.step_count),
    )
    trained_network = trainer.fit_network(network, optimizer, schedule)
    spec, graphs = trainer.export_network(trained_network)
    calibration_tiles = torch.from_numpy(
        trainer.sample_inputs(trainer.fit_images, CALIBRATION_TILE_COUNT)
    )
    candidates = build_int8_graders(
        trained_network.cpu(), calibration_tiles, trainer.add_ood_detection
    )
    return TrainingResult(
        spec,
        add_int8_graph(
            graphs,
            candidates,
            trainer.sample_inputs(trainer.held_out_images, VALIDATION_TILE_COUNT),
            check_grades,
        ),
        description="The first five stages of a MobileNetV3 pretrained on ImageNet, trained to "
        f"grade each tile of a {settings.tiles}×{settings.tiles} grid. The most votes win. "
        "An INT8 graph leaves out the fifth stage if the answers stay nearly the same.",
        limitations=LIMITATIONS,
    )


def _select_tile_size(images: Sequence[ClassImage], tiles_per_side: int) -> Size:
    """Return the median tile size, capped at `MAX_TILE_SIDE`. Upscaling would add no detail."""
    tile = np.median([image.size for image in images], 0) / tiles_per_side
    width, height = (
        (tile * min(1, MAX_TILE_SIDE / tile.max())).clip(32).round().astype(int).tolist()
    )
    return width, height
