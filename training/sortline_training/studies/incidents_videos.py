"""Simulated videos of a station, composed from labelled images without consulting any model.

Every video has sensor noise, vibration, passers-by, a parked lorry and a change of lighting.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from sortline.core.box_types import PixelBox
from sortline.inputs.images import list_images

type Layout = Literal["cut", "inset", "object"]
type Lighting = Literal["clouds", "dusk", "infrared"]

FRAME_SIZE = WIDTH, HEIGHT = 640, 360
INTERVAL_SECONDS, SAMPLE_COUNT = 10, 90
INCIDENT_START, INCIDENT_END = 14, 72  # sample indexes
INCIDENT_LABELS = ("overflowing-bin", "heap", "overflowing-bin", "bag")
INCIDENT_LAYOUTS: Sequence[Layout] = ("cut", "inset", "object")
LIGHTINGS: Sequence[Lighting] = ("clouds", "dusk", "infrared")
PREEXISTING_PERIOD = 5  # one incident in this many is there from the first sample
PASSER_BY_PROBABILITY, VIBRATION_PROBABILITY = 0.15, 0.05
LORRY_SAMPLE_COUNTS = 9, 19  # longer than the default `clear_seconds`
MAX_BACKDROP_LITTER_SHARE = 0.01
NOISE_IMAGE_COUNT = 7


class SourceImage(NamedTuple):
    """An image file, with its labels and its YOLO boxes (centre and size, as fractions)."""

    path: Path
    labels: list[str]
    boxes: np.ndarray


class ImagePool(NamedTuple):
    """The images of one split."""

    incidents: dict[str, list[SourceImage]]  # by label
    clean_bins: list[SourceImage]
    backdrops: list[SourceImage]


def read_image_pool(data_directory: Path, split: str) -> ImagePool:
    """Return the images of `split`, selected by their labels alone."""
    streets, bags, litter = (
        list(_read_images(data_directory / name, split))
        for name in ("overflow-cn", "bags-malta", "taco")
    )
    return ImagePool(
        {
            label: [image for image in streets + bags if label in image.labels]
            for label in INCIDENT_LABELS
        },
        [image for image in streets if {*image.labels} == {"bin"}],
        [image for image in litter if image.boxes[:, 2:].prod(1).sum() < MAX_BACKDROP_LITTER_SHARE],
    )


@dataclass(frozen=True)
class SimulatedVideo:
    """A scene that shows `incident_image` at the sample indexes of `incident_range`."""

    name: str
    rule_type: str | None  # None for a clean video
    clean_image: Image.Image
    incident_image: Image.Image
    incident_range: range
    subject_box: PixelBox  # what the passers-by and the lorry hide
    lorry_texture: Image.Image
    lighting: Lighting
    seed: int

    def render_samples(self) -> Iterator[Image.Image]:
        """Yield the frame of each sample."""
        rng = np.random.default_rng(self.seed)
        lorry = _draw_lorry(self.subject_box, self.lorry_texture, rng)
        lorry_start = rng.integers(INCIDENT_START + 14, INCIDENT_END - 22)
        lorry_range = range(lorry_start, lorry_start + rng.integers(*LORRY_SAMPLE_COUNTS))
        gains, is_infrared = _simulate_lighting(self.lighting, rng)
        noise_level = int(rng.integers(2, 6))
        for index in range(SAMPLE_COUNT):
            image = (
                self.incident_image if index in self.incident_range else self.clean_image
            ).copy()
            if index in lorry_range:
                image.paste(lorry, mask=lorry)
            if rng.random() < PASSER_BY_PROBABILITY:
                _draw_passer_by(image, self.subject_box, rng)
            if rng.random() < VIBRATION_PROBABILITY:
                image.paste(image.copy(), (1, int(rng.integers(2))))
            levels = (
                255 * gains[index] * np.linspace(0, 1, 256) ** (0.7 if is_infrared[index] else 1)
            )
            if is_infrared[index]:  # red stands in for near infrared
                image = image.getchannel("R").convert("RGB")
            image = image.point(levels.clip(0, 255).astype(int).tolist() * 3)
            noise = _create_noise(noise_level, index % NOISE_IMAGE_COUNT)
            yield ImageChops.add(image, noise, offset=-128)


def compose_incident_videos(pool: ImagePool, count: int, seed: int) -> Iterator[SimulatedVideo]:
    """Yield `count` videos, each with one incident from a different random image."""
    rng = np.random.default_rng([seed, 0])
    orders = {label: iter(rng.permutation(len(images))) for label, images in pool.incidents.items()}
    for index in range(count):
        label = INCIDENT_LABELS[index % len(INCIDENT_LABELS)]
        layout = INCIDENT_LAYOUTS[index % len(INCIDENT_LAYOUTS)]
        source = pool.incidents[label][next(orders[label])]
        clean_source = pool.clean_bins[rng.integers(len(pool.clean_bins))]
        backdrop, window = _load_backdrop(pool, rng), _select_window(layout, rng)
        subject_box = _get_largest_box(source, label, window)
        incident_image = _paste_image(backdrop, source, window)
        if layout == "cut" or (layout == "inset" and label == "overflowing-bin"):
            backdrop = _paste_image(backdrop, clean_source, window)
        if layout == "object":
            mask = Image.new("L", FRAME_SIZE)
            ImageDraw.Draw(mask).rounded_rectangle(subject_box, 12, fill=255)
            mask = mask.filter(ImageFilter.BoxBlur(2))
            incident_image = Image.composite(incident_image, backdrop, mask)
        start = 0 if index % PREEXISTING_PERIOD == PREEXISTING_PERIOD - 1 else INCIDENT_START
        yield SimulatedVideo(
            name=f"incident-{index}-{label}-{layout}-{source.path.stem}",
            rule_type="overflow" if label == "overflowing-bin" else "dumping",
            clean_image=backdrop,
            incident_image=incident_image,
            incident_range=range(start, INCIDENT_END),
            subject_box=subject_box,
            lorry_texture=_load_backdrop(pool, rng),
            lighting=LIGHTINGS[int(rng.integers(len(LIGHTINGS)))],
            seed=int(rng.integers(2**32)),
        )


def compose_clean_videos(pool: ImagePool, count: int, seed: int) -> Iterator[SimulatedVideo]:
    """Yield `count` videos of bins that are not overflowing, from different images if possible."""
    rng = np.random.default_rng([seed, 1])
    order = rng.permutation(len(pool.clean_bins))
    for index in range(count):
        source = pool.clean_bins[order[index % len(order)]]
        layout: Layout = "inset" if index % 2 else "cut"
        window = _select_window(layout, rng)
        image = _paste_image(_load_backdrop(pool, rng), source, window)
        yield SimulatedVideo(
            name=f"clean-{index}-{layout}-{source.path.stem}",
            rule_type=None,
            clean_image=image,
            incident_image=image,
            incident_range=range(0),
            subject_box=_get_largest_box(source, "bin", window),
            lorry_texture=_load_backdrop(pool, rng),
            lighting=LIGHTINGS[int(rng.integers(len(LIGHTINGS)))],
            seed=int(rng.integers(2**32)),
        )


def _read_images(directory: Path, split: str) -> Iterator[SourceImage]:
    classes = (directory / "classes.txt").read_text().splitlines()
    for path in list_images(directory / split / "images"):
        text = (directory / split / "labels" / f"{path.stem}.txt").read_text()
        rows = np.array(text.split(), float).reshape(-1, 5)
        yield SourceImage(path, [classes[int(index)] for index in rows[:, 0]], rows[:, 1:])


def _load_backdrop(pool: ImagePool, rng: np.random.Generator) -> Image.Image:
    """Return the centre of a random image of the ground, which excludes augmentation's corners."""
    image = Image.open(pool.backdrops[rng.integers(len(pool.backdrops))].path).convert("RGB")
    width, height = image.size
    return image.resize(FRAME_SIZE, box=(0.1 * width, 0.2 * height, 0.9 * width, 0.8 * height))


def _select_window(layout: Layout, rng: np.random.Generator) -> PixelBox:
    """Return the part of the frame that a source image fills."""
    if layout == "cut":
        return 0, 0, WIDTH, HEIGHT
    height = round(HEIGHT * rng.uniform(0.5, 0.95))
    width = round(height * rng.uniform(1, 1.4))
    left, top = int(rng.integers(WIDTH - width)), int(rng.integers(HEIGHT - height))
    return left, top, left + width, top + height


def _paste_image(backdrop: Image.Image, source: SourceImage, window: PixelBox) -> Image.Image:
    image, size = backdrop.copy(), (window[2] - window[0], window[3] - window[1])
    image.paste(Image.open(source.path).convert("RGB").resize(size), window)
    return image


def _get_largest_box(source: SourceImage, label: str, window: PixelBox) -> PixelBox:
    boxes = source.boxes[np.array(source.labels) == label]
    centre, sides = boxes[boxes[:, 2:].prod(1).argmax()].reshape(2, 2)
    corners = np.array([centre - sides / 2, centre + sides / 2]).clip(0, 1)
    corners = window[:2] + corners * np.subtract(window[2:], window[:2])
    x1, y1, x2, y2 = corners.ravel().round().astype(int).tolist()
    return x1, y1, x2, y2


def _draw_lorry(box: PixelBox, texture: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Return an RGBA layer with a plain or textured panel on wheels, which covers `box`."""
    x1, y1, x2, y2 = (box + rng.integers(5, 90, 4) * (-1, -1, 1, 1)).tolist()
    paint = Image.new("RGB", FRAME_SIZE, tuple(rng.integers(30, 230, 3).tolist()))
    layer = Image.blend(paint, texture, float(rng.choice([0, 0.3, 1])))
    ImageDraw.Draw(layer).rectangle((0, y2, WIDTH, y2 + HEIGHT), fill=(25, 25, 25))
    mask = Image.new("L", FRAME_SIZE)
    draw = ImageDraw.Draw(mask)
    draw.rectangle((x1, y1, x2, y2), fill=255)
    for x in x1 + 0.2 * (x2 - x1), x1 + 0.8 * (x2 - x1):
        draw.circle((x, y2), 0.08 * (x2 - x1), fill=255)
    layer.putalpha(mask)
    return layer


def _draw_passer_by(image: Image.Image, box: PixelBox, rng: np.random.Generator) -> None:
    """Draw a figure in front of `box` or beside it."""
    x, height = rng.uniform(box[0] - 40, box[2] + 40), HEIGHT * rng.uniform(0.45, 0.9)
    bottom, half_width = box[3] + rng.uniform(0, 40), 0.15 * height
    top = bottom - height
    coat, trousers = (tuple(colour) for colour in rng.integers(10, 200, (2, 3)).tolist())
    draw = ImageDraw.Draw(image)
    for left in x - 0.8 * half_width, x + 0.1 * half_width:
        draw.rectangle((left, top + height / 2, left + 0.7 * half_width, bottom), fill=trousers)
    torso = x - half_width, top + 0.14 * height, x + half_width, top + 0.56 * height
    draw.rounded_rectangle(torso, half_width / 2, fill=coat)
    draw.circle((x, top + 0.07 * height), 0.075 * height, fill=(190, 150, 120))


def _simulate_lighting(
    lighting: Lighting, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gain of each sample, and whether it is in infrared."""
    indexes = np.arange(SAMPLE_COUNT)
    if lighting == "clouds":
        return rng.uniform(0.6, 1.25, SAMPLE_COUNT // 10).repeat(10), indexes < 0
    dusk_start = rng.integers(10, 45)
    is_infrared = (indexes >= dusk_start + 20) & (lighting == "infrared")
    gains = np.interp(indexes, [dusk_start, dusk_start + 20], [1, 0.35])
    return np.where(is_infrared, 0.75, gains), is_infrared


@cache
def _create_noise(level: int, seed: int) -> Image.Image:
    pixels = np.random.default_rng(seed).normal(128.5, level, (HEIGHT, WIDTH, 3))
    return Image.fromarray(pixels.astype(np.uint8))
