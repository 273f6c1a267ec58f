"""Batches of scenes, composed in worker processes while a GPU trains."""

import os
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset

from sortline_training.detection.scenes import SceneComposer

PADDING = -1  # the class index of the rows that pad `Batch.truth`
MAX_WORKER_COUNT = 16


class Batch(NamedTuple):
    pixels: Tensor  # batch, height, width, RGB
    truth: Tensor  # batch, object, (x1, y1, x2, y2, class)
    completeness: Tensor  # batch, label, height / 8, width / 8


class SceneBatches(Dataset[Batch]):
    """Each step's new scenes. They depend on `seed` and the step alone, so a run can resume."""

    def __init__(
        self, composer: SceneComposer, sides: Sequence[int], scene_count: int, seed: int
    ) -> None:
        self._composer, self._sides = composer, sides
        self._scene_count, self._seed = scene_count, seed

    def __len__(self) -> int:
        return len(self._sides)

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        pixels, truths, completeness = zip(
            *(
                self._composer.compose_scene(self._sides[step], rng)
                for _ in range(self._scene_count)
            ),
            strict=True,
        )
        truth = np.full((len(truths), max(1, *map(len, truths)), 5), PADDING, np.float32)
        for padded, rows in zip(truth, truths, strict=True):
            padded[: len(rows)] = rows
        return Batch(*map(torch.from_numpy, (np.stack(pixels), truth, np.stack(completeness))))


class BatchLoader:
    """Uses every scene in two steps, mirrored in the second, which halves the CPU's work."""

    def __init__(self, batches: SceneBatches, device: torch.device) -> None:
        self._batches, self._device = batches, device
        self._pairs: Iterator[tuple[Batch, Batch]] | None = None

    def load_batch(self, step: int) -> Batch:
        """Return the batch of `step` on the device. Steps must be consecutive, from any start."""
        if self._pairs is None:
            self._pairs = pairwise(
                self._load_batches([max(step - 1, 0), *range(step, len(self._batches))])
            )
        previous, current = next(self._pairs)
        same_size = previous.pixels.shape == current.pixels.shape
        return _concatenate_batches(current, _mirror_batch(previous if same_size else current))

    def _load_batches(self, steps: Sequence[int]) -> Iterator[Batch]:
        on_gpu = self._device.type == "cuda"
        # Without a GPU the network uses every core, and takes far longer than its batch.
        worker_count = min(os.process_cpu_count() or 1, MAX_WORKER_COUNT) - 1 if on_gpu else 0
        for batch in DataLoader(
            self._batches, None, sampler=steps, num_workers=worker_count, pin_memory=on_gpu
        ):
            yield Batch(*(part.to(self._device, non_blocking=True) for part in batch))


def _mirror_batch(batch: Batch) -> Batch:
    width, (x1, y1, x2, y2, labels) = batch.pixels.shape[2], batch.truth.unbind(2)
    truth = torch.stack([width - x2, y1, width - x1, y2, labels], 2)
    return Batch(batch.pixels.flip(2), truth, batch.completeness.flip(3))


def _concatenate_batches(first: Batch, second: Batch) -> Batch:
    row_count = max(first.truth.shape[1], second.truth.shape[1])
    truths = [
        F.pad(truth, (0, 0, 0, row_count - truth.shape[1]), value=PADDING)
        for truth in (first.truth, second.truth)
    ]
    return Batch(
        torch.cat([first.pixels, second.pixels]),
        torch.cat(truths),
        torch.cat([first.completeness, second.completeness]),
    )
