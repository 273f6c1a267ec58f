"""Evaluate detectors on the same images, with bootstrap confidence intervals for the difference.

python benchmarks/detectors.py FIRST [SECOND] --data DIRECTORY [--store URL]

Each model's newest version is evaluated on the validation split, or on all images if there is
none. Unlike `sortline evaluate`, this does not exclude the model's training images.
"""

import asyncio
import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from sortline.artifacts.store import ModelStore
from sortline.inference.local_model import LocalModel
from sortline_training.datasets.boxes import read_box_dataset
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.metrics.detection import DetectionMatches, predict_detections


def main(
    models: list[str],
    data: Annotated[Path, typer.Option()],
    store: str | None = None,
    resamples: int = 300,
) -> None:
    """Print each model's mAP50 and class-agnostic AP50, with 95% confidence intervals."""
    model_store, dataset = ModelStore(store), read_box_dataset(data, ReadOptions())
    dataset = replace(dataset, val=dataset.val or dataset.train)
    image_count = len(dataset.val)
    rng = np.random.default_rng(0)
    # None selects the full dataset, for the point estimate.
    index_samples = [None, *rng.integers(image_count, size=(resamples, image_count))]
    predictions = {}
    for name in models:
        artifact = model_store.open(name, model_store.list_versions(name)[-1])
        model = LocalModel(artifact, max_queue_seconds=math.inf)
        predictions[name] = asyncio.run(predict_detections(model, dataset))

    for metric, by_class in ("mAP50", True), ("AP50", False):
        scores = {}
        for name in models:
            matches = DetectionMatches(dataset, predictions[name], by_class)
            curves = (matches.compute_precision_curves(indices) for indices in index_samples)
            scores[name] = np.array([np.mean([*by_label.values()]) for by_label in curves])
        if len(models) == 2:
            scores["gap"] = scores[models[0]] - scores[models[1]]
        for name, (estimate, *resampled) in scores.items():
            low, high = np.percentile(resampled, [2.5, 97.5])
            interval = f"{low:.3f} to {high:.3f}"
            print(f"{metric} of {name} on {image_count} images: {estimate:.3f} ({interval})")


if __name__ == "__main__":
    typer.run(main)
