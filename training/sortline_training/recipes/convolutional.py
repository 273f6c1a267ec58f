"""Training a convolutional classifier on class directories, with out-of-distribution detection."""

import math
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from sortline.core.errors import ErrorCode, SortlineError
from sortline.inputs.images import Pixels
from sortline.schemas.manifest import ClassifySpec, Precision
from sortline_training.datasets.classification_augmentation import ClassificationAugmenter
from sortline_training.datasets.image_folder import ClassImage
from sortline_training.datasets.splits import split_samples
from sortline_training.export import export_image_network
from sortline_training.networks.ood_detection import (
    FeatureSample,
    OodClassifier,
    compute_log_colour,
)
from sortline_training.recipe import RecipeSettings, TrainingRun
from sortline_training.torch_trainer import fit_network, select_device

MAX_FEATURE_SAMPLE_SIZE = 400
FEATURE_BATCH_SIZE = 16
NO_PRETRAINING_LIMITATION = (
    "It tells what is unfamiliar by its own features. After a short training they are weak, and "
    "many photos of other things get a label."
)


class ScheduleSettings(RecipeSettings):
    """The training length and the batch size."""

    steps: int | None = Field(None, ge=1, description="If unset, five epochs, within limits.")
    epochs: int | None = Field(None, ge=1, description="Passes over the views. Overrides steps.")
    batch: int = Field(24, ge=4)

    def get_step_count(self, view_count: int) -> int:
        """Return the number of steps for a dataset of `view_count` distinct views."""
        if self.epochs:
            return math.ceil(self.epochs * view_count / self.batch)
        return self.steps or min(max(5 * view_count // self.batch, 100), 3000)


class ClassifierTrainer:
    """Fits and exports a classifier. It seeds PyTorch, so create it before the network."""

    def __init__(
        self, run: TrainingRun[ClassImage], spec: ClassifySpec, settings: ScheduleSettings
    ) -> None:
        self._run, self._spec, self._batch_size = run, spec, settings.batch
        self._augmenter = ClassificationAugmenter(run.samples, spec)
        self.step_count = settings.get_step_count(self._augmenter.distinct_view_count)
        # Post-training calibration is fitted on `fit_images` and validated on `held_out_images`.
        self.fit_images, held_out_images = split_samples(run.samples, 0.3, salt="familiarity")
        self.held_out_images = held_out_images or self.fit_images
        self.device = select_device()
        torch.manual_seed(run.seed)
        torch.set_flush_denormal(True)

    def fit_and_export(
        self, network: nn.Module, optimizer: Optimizer, schedule: LRScheduler
    ) -> tuple[ClassifySpec, dict[Precision, onnx.ModelProto]]:
        """Fit `network`, which returns a `ClassifierOutput`, and export it."""
        return self.export_network(self.fit_network(network, optimizer, schedule))

    def fit_network[Network: nn.Module](
        self, network: Network, optimizer: Optimizer, schedule: LRScheduler
    ) -> Network:
        """Minimise cross-entropy, and return a copy of `network` with averaged weights."""

        def compute_loss(step: int) -> Tensor:
            rng = np.random.default_rng([self._run.seed, 0, step])
            torch.manual_seed(rng.integers(2**31))  # for dropout and cropping
            inputs, classes = self._sample_batch(self._augmenter, self._batch_size, rng)
            return F.cross_entropy(network(inputs).logits, classes)

        return fit_network(
            network, compute_loss, optimizer, schedule, self.step_count, self._run.directory
        )

    def export_network(
        self, network: nn.Module
    ) -> tuple[ClassifySpec, dict[Precision, onnx.ModelProto]]:
        """Return the spec with `min_familiarity` set, and the graphs of `network`."""
        examples = [self.sample_inputs(self._run.samples, 2)]
        graphs = export_image_network(
            self.add_ood_detection(network), OodClassifier.OUTPUTS, examples
        )
        spec = self._spec.model_copy(update={"min_familiarity": OodClassifier.MIN_FAMILIARITY})
        return spec, graphs

    def add_ood_detection(self, network: nn.Module) -> OodClassifier:
        """Wrap `network` with out-of-distribution thresholds calibrated on the training images."""
        return OodClassifier(
            network,
            self._sample_features(network, self.fit_images),
            self._sample_features(network, self.held_out_images),
        )

    def sample_inputs(self, images: Sequence[ClassImage], count: int) -> Pixels:
        """Return `count` augmented network inputs from `images`, seeded by the run."""
        rng = np.random.default_rng(self._run.seed)
        return ClassificationAugmenter(images, self._spec).sample_batch(count, rng).views

    @torch.no_grad()
    def _sample_features(self, network: nn.Module, images: Sequence[ClassImage]) -> FeatureSample:
        augmenter = ClassificationAugmenter(images, self._spec)
        rng = np.random.default_rng([self._run.seed, 1])
        batches = []
        for _ in range(
            0, min(MAX_FEATURE_SAMPLE_SIZE, 4 * augmenter.distinct_view_count), FEATURE_BATCH_SIZE
        ):
            inputs, classes = self._sample_batch(augmenter, FEATURE_BATCH_SIZE, rng)
            batches.append((network(inputs).features, compute_log_colour(inputs), classes))
        return FeatureSample(*(torch.cat(parts).cpu() for parts in zip(*batches, strict=True)))

    def _sample_batch(
        self, augmenter: ClassificationAugmenter, count: int, rng: np.random.Generator
    ) -> list[Tensor]:
        return [
            torch.from_numpy(array).to(self.device) for array in augmenter.sample_batch(count, rng)
        ]


def get_labels(run: TrainingRun[ClassImage]) -> list[str]:
    """Return the sorted labels of the training images. Raises SortlineError for fewer than two."""
    labels = sorted({image.label for image in run.samples})
    if len(labels) < 2:
        message = f"All training images are of {labels[0]}. Give at least two class directories."
        raise SortlineError(ErrorCode.TOO_LITTLE_DATA, message)
    return labels
