"""Fitting the default detector, alone or distilled from a teacher that is fitted first."""

from dataclasses import dataclass
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from sortline_training import torch_trainer
from sortline_training.detection.batches import BatchLoader, SceneBatches
from sortline_training.detection.image_cache import ImageCache
from sortline_training.detection.losses import compute_loss
from sortline_training.detection.photometric import distort_images
from sortline_training.detection.scenes import Augmentation, SceneComposer
from sortline_training.detection.warm_start import load_graph_weights
from sortline_training.networks.detector import STRIDES, Detector
from sortline_training.networks.detector_teacher import TeacherDetector

# Smaller scenes are cheaper, and teach most of the task. The last steps use the served size.
SMALL_SCENE_SCALE, SMALL_SCENE_STEP_SHARE = 0.82, 0.65
BACKBONE_RATE, HEAD_RATE = 6e-4, 4e-3
TRANSFORMER_RATE, TRANSFORMER_LAYER_DECAY = 1.5e-4, 0.8
WEIGHT_DECAY = 0.03
WARM_START_RATE_FACTOR, WARM_START_SCENE_COUNT = 0.5, 48


@dataclass(frozen=True)
class DetectorTrainer:
    cache: ImageCache
    augmentation: Augmentation
    label_count: int
    served_side: int
    batch_size: int
    seed: int
    run_directory: Path
    initial_graph: onnx.ModelProto | None = None  # by default, ImageNet's weights

    def train_detector(self, step_count: int, teacher_step_count: int = 0) -> Detector:
        """Return the trained detector, on the CPU. Resumes from `run_directory`."""
        torch.manual_seed(self.seed)
        torch.set_flush_denormal(True)
        detector, teacher = Detector(self.label_count), None
        if self.initial_graph:
            sides = [self.served_side]
            scenes = SceneBatches(self._create_composer(), sides, WARM_START_SCENE_COUNT, self.seed)
            load_graph_weights(detector, self.initial_graph, scenes[0].pixels)
        if teacher_step_count:
            untrained_teacher = TeacherDetector(self.label_count)
            untrained_teacher.load_state_dict(detector.state_dict(), strict=False)
            teacher = self._fit_network(untrained_teacher, teacher_step_count, None)
            detector.load_state_dict(teacher.state_dict(), strict=False)
        return self._fit_network(detector, step_count, teacher).cpu()

    def _create_composer(self) -> SceneComposer:
        return SceneComposer(self.cache, self.augmentation, self.served_side)

    def _fit_network(
        self, network: Detector, step_count: int, teacher: Detector | None
    ) -> Detector:
        is_teacher, device = isinstance(network, TeacherDetector), torch_trainer.select_device()
        network.to(device).to(memory_format=torch.channels_last)
        small_side = round(self.served_side * SMALL_SCENE_SCALE / STRIDES[-1]) * STRIDES[-1]
        sides = [
            small_side if step < SMALL_SCENE_STEP_SHARE * step_count else self.served_side
            for step in range(step_count)
        ]
        composer, seed = self._create_composer(), 2 * self.seed + is_teacher
        loader = BatchLoader(SceneBatches(composer, sides, self.batch_size // 2, seed), device)

        def compute_step_loss(step: int) -> Tensor:
            batch = loader.load_batch(step)
            with torch.no_grad():  # the teacher sees the scene without its distortions
                expected = teacher(batch.pixels) if teacher else None
            probability = self.augmentation.degradation_probability
            images = distort_images(batch.pixels, probability, seed * step_count + step)
            return compute_loss(network(images), batch, expected)

        def get_rate_factor(step: int) -> float:
            """A short warm-up, then linear decay to almost zero."""
            factor = min((step + 1) / (0.03 * step_count), 1, 1.2 * (1.005 - step / step_count))
            return factor * (WARM_START_RATE_FACTOR if self.initial_graph else 1)

        optimizer = torch.optim.AdamW(_group_parameters(network), fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, get_rate_factor)
        directory = self.run_directory / "teacher" if is_teacher else self.run_directory
        return torch_trainer.fit_network(
            network, compute_step_loss, optimizer, schedule, step_count, directory
        )


def _group_parameters(network: Detector) -> list[dict[str, object]]:
    """Group the trained parameters by learning rate and weight decay."""
    rates = dict.fromkeys(network.stages.parameters(), BACKBONE_RATE)
    if isinstance(network, TeacherDetector):
        rates |= dict.fromkeys(network.transformer.parameters(), TRANSFORMER_RATE)
        for depth, block in enumerate(reversed(network.transformer.blocks)):
            rate = TRANSFORMER_RATE * TRANSFORMER_LAYER_DECAY**depth
            rates |= dict.fromkeys(block.parameters(), rate)
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for parameter in network.parameters():
        if parameter.requires_grad:
            decay = WEIGHT_DECAY if parameter.ndim > 1 else 0
            groups.setdefault((rates.get(parameter, HEAD_RATE), decay), []).append(parameter)
    return [
        {"params": parameters, "lr": rate, "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]
