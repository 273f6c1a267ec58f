"""The `paper` recipe for a detector: YOLOv4 with Triplet Attention."""

import logging
import math
from pathlib import Path

import numpy as np
import torch
from pydantic import Field, FilePath
from torch import Tensor, nn

from sortline.schemas.manifest import DetectSpec
from sortline_training.datasets.boxes import LabelledImage
from sortline_training.detection.batches import PADDING, SceneBatches
from sortline_training.detection.image_cache import ImageCache, open_image_cache
from sortline_training.detection.labels import LabelPlan, merge_datasets
from sortline_training.detection.photometric import distort_images
from sortline_training.detection.scenes import BILINEAR, Augmentation, SceneComposer
from sortline_training.export import export_image_network
from sortline_training.networks.yolov4 import YoloV4
from sortline_training.networks.yolov4_loss import compute_yolo_loss
from sortline_training.networks.yolov4_weights import load_initial_weights
from sortline_training.recipe import RecipeSettings, TrainingResult, TrainingRun
from sortline_training.torch_trainer import fit_network, select_device

log = logging.getLogger(__name__)

MOSAICS = Augmentation(grid_probabilities=(0.5, 0.5))


class Settings(RecipeSettings):
    """The defaults are the paper's."""

    epochs: int = Field(100, ge=1)
    batch: int = Field(8, ge=1)
    rate: float = Field(1e-3, gt=0, le=1, description="It falls to a hundredth of this.")
    attention: bool = True
    size: int = Field(416, ge=64, multiple_of=32, description="The side of the input, in pixels.")
    width: float = Field(1, gt=0, le=2, description="Multiplies the channels.")
    depth: float = Field(1, gt=0, le=2, description="Multiplies the repeated blocks.")
    augment: bool = Field(True, description="Disable to test whether it can overfit the images.")
    one_class: bool = Field(False, description="Call every object `waste`.")
    start: FilePath | None = Field(None, description="Weights to start from.")


class ExportWrapper(nn.Module):
    """Reduces YOLOv4's candidates to the served boxes, scores and class indices."""

    def __init__(self, network: YoloV4) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        boxes, objectness, logits = self.network(images)
        max_logits, classes = logits.max(2)
        return boxes, objectness.sigmoid() * max_logits.sigmoid(), classes


def train(run: TrainingRun[LabelledImage], settings: Settings) -> TrainingResult:
    """Train YOLOv4, save its weights in the run's directory, and return its graphs."""
    single_label = "waste" if settings.one_class else None
    labels, training_images = merge_datasets(run.datasets, LabelPlan(), single_label)
    with open_image_cache(training_images, run.directory) as cache:
        network = fit_yolo(cache, len(labels), settings, run.seed, run.directory)
    torch.save(network.state_dict(), weights_path := run.directory / "weights.pt")
    log.info("To start another run from this one: --set start=%s", weights_path)

    size = settings.size, settings.size
    parameter_millions = sum(parameter.numel() for parameter in network.parameters()) / 1e6
    examples = [np.array([image.load_image(size) for image in run.samples[:2]])]
    return TrainingResult(
        spec=DetectSpec(labels=labels, sizes=[size], suppression="diou"),
        graphs=export_image_network(
            ExportWrapper(network), ["boxes", "scores", "classes"], examples
        ),
        description=f"YOLOv4 {'with' if settings.attention else 'without'} Triplet Attention: "
        f"CSPDarknet53, SPP, PANet and three anchor heads, {parameter_millions:.1f} M parameters.",
        limitations=[
            f"It sees a photo at {size[0]}×{size[1]} pixels. Give a fixed camera a `region`.",
            f"It started from {settings.start.name}. If those weights were trained on the photos "
            "held out here, the scores are too high."
            if settings.start
            else "It started from random weights, where the paper starts from COCO's.",
        ],
    )


def fit_yolo(
    cache: ImageCache, class_count: int, settings: Settings, seed: int, directory: Path
) -> YoloV4:
    """Return the trained network, on the CPU. Resumes from a checkpoint in `directory`."""
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    network = YoloV4(class_count, settings.attention, settings.width, settings.depth)
    if settings.start:
        load_initial_weights(network, settings.start)
    device = select_device()
    network = network.to(device).to(memory_format=torch.channels_last)
    side, batch_size = settings.size, settings.batch
    step_count = settings.epochs * math.ceil(len(cache.images) / batch_size)
    batches = SceneBatches(
        SceneComposer(cache, MOSAICS, side), [side] * step_count, batch_size, seed
    )

    def compute_loss(step: int) -> Tensor:
        if settings.augment:
            pixels, padded_targets, _ = (part.to(device) for part in batches[step])
            pixels = distort_images(
                pixels, MOSAICS.degradation_probability, seed * step_count + step
            )
            targets = [rows[rows[:, 4] != PADDING] for rows in padded_targets]
        else:
            pixels, targets = _load_plain_batch(cache, step * batch_size, batch_size, side)
        return compute_yolo_loss(
            network(pixels.to(device)), [rows.to(device) for rows in targets], side
        )

    optimizer = torch.optim.Adam(network.parameters(), settings.rate, weight_decay=2e-4, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(
        optimizer, step_count, settings.rate / 100
    )
    return fit_network(network, compute_loss, optimizer, schedule, step_count, directory).cpu()


def _load_plain_batch(
    cache: ImageCache, start: int, count: int, side: int
) -> tuple[Tensor, list[Tensor]]:
    """Return `count` images from index `start`, resized as in serving, and their ground truth."""
    entries = [cache.images[index % len(cache.images)] for index in range(start, start + count)]
    images = [cache.load_image(entry).resize((side, side), BILINEAR) for entry in entries]
    targets = [entry.truth * [*side / np.tile(entry.size, 2), 1] for entry in entries]
    return torch.from_numpy(np.array(images)), [torch.from_numpy(rows).float() for rows in targets]
