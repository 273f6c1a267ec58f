"""Calibrates the INT8 vision tower: activation statistics and the mean embedding error.

The result does not depend on the head, and is stored in the package.

Usage:
    python -m sortline_training.networks.siglip_survey BOX_DATA_SET...
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sortline.artifacts import hub
from sortline.engine.session import Graph, run_graph
from sortline.inputs.images import Pixels, SourceImage, list_images
from sortline_training.datasets.boxes import read_box_dataset
from sortline_training.datasets.crops import sample_crops
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.embeddings import embed_image
from sortline_training.networks.siglip import SIZE, WEIGHTS, WIDTH, VisionTower
from sortline_training.networks.siglip_fast import CALIBRATION_FILE, Int8VisionTower

REGIONS_PER_DATASET = 32
CROPPED_IMAGES_PER_DATASET = 150


class InstrumentedTower(VisionTower):
    """Records the name of each encoder linear layer's input in `layer_inputs`."""

    def __init__(self) -> None:
        self.layer_inputs: dict[str, str] = {}
        super().__init__()

    def _add_projections(self, x: str, *names: str) -> list[str]:
        if names[0].startswith("encoder."):
            self.layer_inputs[names[0]] = x
        return super()._add_projections(x, *names)


def measure_activations(images: Iterator[Pixels]) -> dict[str, Any]:
    """Return the mean and the standard deviation of each input channel, by linear layer."""
    tower = InstrumentedTower()
    session, moments = _create_session(tower, tower.layer_inputs), defaultdict(list)
    for image in images:
        for name, (tokens,) in run_graph(session, image[None]).items():
            moments[name].append([tokens.mean(0), np.square(tokens).mean(0)])
    statistics = {}
    for name, rows in moments.items():
        mean, mean_square = np.mean(rows, 0)
        mean *= not name.endswith("fc2.")  # GELU's zeros must stay exact
        statistics[name] = np.array([mean, np.sqrt(mean_square - mean**2)], np.float16)
    return statistics


def measure_drift(statistics: Mapping[str, Any], crops: Iterator[Pixels]) -> Any:
    """Return the mean difference between the INT8 and FP32 embeddings of `crops`."""
    tower = Int8VisionTower({**statistics, "drift": np.zeros(WIDTH)})
    session = _create_session(tower, {"embedding": tower.embedding})
    errors = [run_graph(session, crop[None])["embedding"][0] - embed_image(crop) for crop in crops]
    return np.mean(errors, 0)


def _create_session(tower: VisionTower, outputs: Mapping[str, str]) -> Any:
    graph = Graph(
        tower.build_model(outputs).SerializeToString(), hub.ensure_weights(WEIGHTS).parent
    )
    return graph.load("CPUExecutionProvider")


def sample_regions(directories: Sequence[Path]) -> Iterator[Pixels]:
    """Yield random regions of the images in `directories`, from 10% to 100% of each side."""
    rng = np.random.default_rng(0)
    for paths in map(list_images, directories):
        for index in rng.permutation(len(paths))[:REGIONS_PER_DATASET]:
            image, side_fraction = SourceImage(paths[index].read_bytes()), rng.uniform(0.1, 1)
            x, y = rng.uniform(0, 1 - side_fraction, 2)
            box = np.array([x, y, x + side_fraction, y + side_fraction]) * np.tile(
                [image.width, image.height], 2
            )
            yield image.crop_and_resize([tuple(box.tolist())], SIZE)[0]


def sample_training_crops(directories: Sequence[Path]) -> Iterator[Pixels]:
    """Yield crops of random training images from the box datasets in `directories`."""
    rng = np.random.default_rng(0)
    for directory in directories:
        images = read_box_dataset(directory, ReadOptions()).train
        for index in rng.permutation(len(images))[:CROPPED_IMAGES_PER_DATASET].tolist():
            yield from (crop.view for crop in sample_crops(images[index], SIZE, rng))


if __name__ == "__main__":
    directories = [Path(name) for name in sys.argv[1:]]
    statistics = measure_activations(
        sample_regions([directory / "train" for directory in directories])
    )
    np.savez_compressed(
        CALIBRATION_FILE,
        **statistics,
        drift=measure_drift(statistics, sample_training_crops(directories)),
    )
