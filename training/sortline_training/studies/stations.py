"""station-detector on val images transformed as a fixed camera would, and on scenes with no waste.

The distance, darkness and greyscale are simulated.

Usage: python -m sortline_training.studies.stations DATA_DIRECTORY
"""

import asyncio
import math
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image

from sortline.artifacts.store import ModelStore
from sortline.inference.local_model import LocalModel
from sortline.inference.requests import InferenceRequest
from sortline.inputs.images import list_images
from sortline.schemas.inference import Detections
from sortline_training.datasets.boxes import LabelledBoxes, LabelledImage, read_box_dataset
from sortline_training.datasets.dataset import Dataset, ReadOptions
from sortline_training.metrics.detection import evaluate_detector
from sortline_training.metrics.result import map_concurrently

Transform = Callable[[Image.Image, LabelledBoxes], tuple[Image.Image, LabelledBoxes]]

FRAME_SIZE = 1280, 720
DARK_GAIN, DARK_NOISE = 0.25, 3
LABELS = ["bin", "overflowing-bin", "heap", "bag"]


def downscale_scene(image: Image.Image, truth: LabelledBoxes) -> tuple[Image.Image, LabelledBoxes]:
    """Put `image` in a grey frame that is four times as wide."""
    scale = FRAME_SIZE[0] / 4 / image.width
    image = image.resize((round(image.width * scale), round(image.height * scale)))
    frame, left, top = Image.new("RGB", FRAME_SIZE, (120, 120, 120)), 500, 220
    frame.paste(image, (left, top))
    truth = truth * np.array([scale] * 4 + [1], np.float32)
    return frame, truth + np.array([left, top, left, top, 0], np.float32)


def darken_image(image: Image.Image, truth: LabelledBoxes) -> tuple[Image.Image, LabelledBoxes]:
    noise = np.random.default_rng(0).normal(0, DARK_NOISE, (image.height, image.width, 3))
    pixels = (np.asarray(image) * DARK_GAIN + noise).clip(0, 255)
    return Image.fromarray(pixels.astype(np.uint8)), truth


TRANSFORMS: dict[str, Transform] = {
    "As it is": lambda image, truth: (image, truth),
    "A quarter of the frame wide": downscale_scene,
    "Dark": darken_image,
    "Grey": lambda image, truth: (image.convert("L"), truth),
}


def transform_dataset(
    dataset: Dataset[LabelledImage], transform: Transform, directory: Path
) -> Dataset[LabelledImage]:
    samples = []
    for sample in dataset.val:
        image, truth = transform(sample.load_image(), sample.ground_truth)
        image.save(path := directory / f"{sample.digest}.jpg", quality=92)
        samples.append(replace(sample, path=path, size=image.size, ground_truth=truth))
    return replace(dataset, val=samples)


def read_clean_images(streets: Dataset[LabelledImage], data_directory: Path) -> Iterator[bytes]:
    """Yield the val streets whose only boxes are on bins, and the camera images."""
    for sample in streets.val:
        if (sample.ground_truth[:, 4] == streets.classes.index("bin")).all():
            yield sample.path.read_bytes()
    for path in list_images(data_directory / "camera-photos"):
        yield path.read_bytes()


async def count_false_alarms(model: LocalModel, images: Sequence[bytes]) -> int:
    results = await map_concurrently(lambda jpeg: model.predict(InferenceRequest(jpeg)), images)
    return sum(
        any(detection.label != "bin" for detection in cast(Detections, result).detections)
        for result in results
    )


async def main(data_directory: Path) -> None:
    model = LocalModel(ModelStore().open("station-detector"), max_queue_seconds=math.inf)
    datasets = [
        read_box_dataset(data_directory / n, ReadOptions()) for n in ("overflow-cn", "bags-malta")
    ]
    print(f"| AP50 | {' | '.join(LABELS)} |\n|{'---|' * (len(LABELS) + 1)}")
    for name, transform in TRANSFORMS.items():
        scores: dict[str, dict[str, float]] = {}
        for dataset in datasets:
            with tempfile.TemporaryDirectory() as directory:
                transformed = transform_dataset(dataset, transform, Path(directory))
                scores |= (await evaluate_detector(model, transformed)).scores.per_class
        cells = [f"{scores[label]['AP50']:.3f}" for label in LABELS]
        print(f"| {name} | {' | '.join(cells)} |")
    clean_images = list(read_clean_images(datasets[0], data_directory))
    false_alarm_count = await count_false_alarms(model, clean_images)
    print(f"\nFalse alarms: {false_alarm_count} of {len(clean_images)} clean images.")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
