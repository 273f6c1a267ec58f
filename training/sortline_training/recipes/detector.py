"""The `default` recipe for waste-detector."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Annotated, cast

import numpy as np
import onnx
import torch
from pydantic import Field, FilePath
from torch import Tensor, nn

from sortline.artifacts.store import SHIPPED_DIRECTORY, Artifact, ModelStore
from sortline.core.box_types import Size
from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.yaml_loader import read_yaml
from sortline.schemas.manifest import GRAPH_FILES, DetectSpec, Precision
from sortline_training.datasets.boxes import LabelledImage
from sortline_training.detection.image_cache import open_image_cache
from sortline_training.detection.labels import LabelPlan, merge_datasets
from sortline_training.detection.scenes import LOOSE_ITEMS, Augmentation
from sortline_training.detection.trainer import DetectorTrainer
from sortline_training.export import add_int8_graph, export_image_network
from sortline_training.networks.detector import STRIDES, Detector
from sortline_training.quantization.detector import build_int8_detector, check_detections
from sortline_training.quantization.graph import CALIBRATION_IMAGE_COUNT
from sortline_training.recipe import RecipeSettings, TrainingResult, TrainingRun

DEFAULT_EPOCHS, MIN_STEP_COUNT = 24, 1000
ASPECT_RATIOS = (1, 1.3, 1 / 1.3, 1.85, 1 / 1.85)

InputSide = Annotated[int, Field(ge=128, le=1024, multiple_of=32, description="Of a square input.")]


class Settings(RecipeSettings):
    epochs: int | None = Field(None, ge=1, description="By default 24, or more for few images.")
    teacher_epochs: int = Field(0, ge=0, description="Train a teacher first, and distil from it.")
    batch: int = Field(16, ge=2, multiple_of=2)
    size: InputSide = 352
    one_class: bool = Field(False, description="Call every object `waste`.")
    labels: FilePath | None = Field(None, description="A YAML file of what each set labels.")
    start: str | None = Field(None, description="A shipped version to start from, not ImageNet.")


class ExportWrapper(nn.Module):
    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        predictions = self.detector(images)
        best, classes = predictions.logits.max(2)
        return predictions.boxes, best.sigmoid(), classes


def train(
    run: TrainingRun[LabelledImage],
    settings: Settings,
    family: str = "waste-detector",
    augmentation: Augmentation = LOOSE_ITEMS,
    limit: str = "It finds objects that stand out, and not all of them are waste.",
) -> TrainingResult:
    plan = read_yaml(settings.labels, LabelPlan) if settings.labels else LabelPlan()
    labels, images = merge_datasets(run.datasets, plan, "waste" if settings.one_class else None)
    parent = _open_parent(family, settings.start, labels) if settings.start else None
    steps_per_epoch = math.ceil(len(images) / settings.batch)
    epochs = settings.epochs or max(DEFAULT_EPOCHS, MIN_STEP_COUNT // steps_per_epoch)
    with open_image_cache(images, run.directory) as cache:
        trainer = DetectorTrainer(
            cache,
            augmentation,
            len(labels),
            settings.size,
            settings.batch,
            run.seed,
            run.directory,
            onnx.load_from_string(parent.read(GRAPH_FILES["fp32"])) if parent else None,
        )
        detector = trainer.train_detector(
            epochs * steps_per_epoch, settings.teacher_epochs * steps_per_epoch
        )

    sizes, samples = get_input_sizes(settings.size), run.samples
    examples = [np.array([sample.load_image(size) for sample in samples[:2]]) for size in sizes]
    graphs = export_image_network(ExportWrapper(detector), ["boxes", "scores", "classes"], examples)
    distilled = " It was distilled from a teacher built on DINOv2 (Apache-2.0)."
    return TrainingResult(
        spec=DetectSpec(labels=labels, sizes=sizes),
        graphs=_add_int8_graph(graphs, detector, samples, sizes, run.seed),
        parent_version=parent,
        description="A MobileNetV3 pretrained on ImageNet, with Triplet Attention, a light path "
        "aggregation network and an anchor-free head, trained with task-aligned assignment."
        + (distilled if settings.teacher_epochs else ""),
        limitations=[
            f"It sees a photo at about {sizes[1][0]}×{sizes[1][1]} pixels, so it misses objects "
            "narrower than about 2% of the photo. Use `detail=high`, or a `region`.",
            limit,
        ],
        unscored_datasets=[d.name for d in run.datasets if plan.get_set(d.name).classes == []],
    )


def _open_parent(family: str, version: str, labels: Sequence[str]) -> Artifact:
    """Return the shipped `version`. Raises SortlineError unless it has the same `labels`."""
    parent = ModelStore(str(SHIPPED_DIRECTORY)).open(family, version)
    parent_labels = cast(DetectSpec, parent.manifest.spec).labels
    if list(labels) != list(parent_labels):
        message = f"start={version} needs the labels {parent_labels}, but the data has {labels}."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    return parent


def get_input_sizes(side: int) -> list[Size]:
    """Return shapes of about `side` squared pixels each, so that no image needs padding."""

    def round_side(scale: float) -> int:
        return round(side * scale / STRIDES[-1]) * STRIDES[-1]

    shapes = [(round_side(ratio**0.5), round_side(ratio**-0.5)) for ratio in ASPECT_RATIOS]
    return list(dict.fromkeys(shapes))


def _add_int8_graph(
    graphs: dict[Precision, onnx.ModelProto],
    detector: Detector,
    samples: Sequence[LabelledImage],
    sizes: Sequence[Size],
    seed: int,
) -> dict[Precision, onnx.ModelProto]:
    """Calibrate on some training images, and validate against FP32 on others."""
    shuffled = [samples[int(n)] for n in np.random.default_rng([seed, 2]).permutation(len(samples))]
    count = min(CALIBRATION_IMAGE_COUNT, math.ceil(0.7 * len(shuffled)))
    calibration_images = torch.from_numpy(
        np.array([sample.load_image((288, 288)) for sample in shuffled[:count]])
    )
    validation_pairs = zip(shuffled[count:][:CALIBRATION_IMAGE_COUNT] or shuffled, cycle(sizes))
    validation_images = [np.array(sample.load_image(size)) for sample, size in validation_pairs]
    graph = build_int8_detector(detector, calibration_images, np.max(sizes))
    return add_int8_graph(graphs, [graph], validation_images, check_detections)
