"""Decoded training images in a memory-mapped file, which data loader processes share."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sortline.core.box_types import Size
from sortline_training.detection.cutouts import extract_cutout

if TYPE_CHECKING:
    from sortline_training.datasets.boxes import LabelledImage

GROUP = -1  # the class index of a box whose contents have no boxes of their own
MAX_IMAGE_SIDE = 720
MAX_CUTOUT_SIDE = 176
MAX_CUTOUTS_PER_IMAGE = 3
DECODE_BATCH_SIZE = 64


@dataclass(frozen=True)
class TrainingImage:
    """An image whose `ground_truth` indexes the detector's labels, or holds `GROUP`."""

    source: LabelledImage
    completeness: NDArray[np.float32]  # for each label, the weight of its negative loss
    sampling_weight: float = 1


class CachedImage(NamedTuple):
    offset: int
    mode: str
    size: Size
    truth: NDArray[np.float32]
    completeness: NDArray[np.float32]
    sampling_weight: float


class ImageCache:
    """Holds `images`, and `cutouts` of their objects with premultiplied alpha."""

    def __init__(self, images: Sequence[TrainingImage], path: Path) -> None:
        """Decode `images` into a new file at `path`."""
        self._path = path
        self._bytes: NDArray[np.uint8] | None = None
        self.images: list[CachedImage] = []
        self.cutouts: list[CachedImage] = []
        with path.open("wb") as file, ThreadPoolExecutor() as executor:
            for batch in batched(images, DECODE_BATCH_SIZE, strict=False):
                for source, decoded in zip(batch, executor.map(_decode_image, batch), strict=True):
                    image, *cutouts = (_append_image(file, source, *pair) for pair in decoded)
                    self.images.append(image)
                    self.cutouts += cutouts

    def __getstate__(self) -> dict[str, object]:
        """Each process maps the file itself: pickling a memory map would copy its contents."""
        return vars(self) | {"_bytes": None}

    def load_image(self, entry: CachedImage) -> Image.Image:
        if self._bytes is None:
            self._bytes = np.asarray(np.memmap(self._path, np.uint8, "r"))
        end = entry.offset + math.prod(entry.size) * len(entry.mode)
        return Image.frombytes(entry.mode, entry.size, self._bytes[entry.offset : end].data)


@contextmanager
def open_image_cache(images: Sequence[TrainingImage], directory: Path) -> Iterator[ImageCache]:
    """Yield a cache of `images` in `directory`, and delete its file afterwards."""
    path = directory / "images.bin"
    try:
        yield ImageCache(images, path)
    finally:
        path.unlink(missing_ok=True)


def _decode_image(training_image: TrainingImage) -> list[tuple[Image.Image, NDArray[np.float32]]]:
    """Return the image and then its cutouts, each with its truth."""
    source = training_image.source
    width, height = (math.ceil(s * min(1, MAX_IMAGE_SIDE / max(source.size))) for s in source.size)
    image, truth = source.load_image((width, height)), source.ground_truth.copy()
    truth[:, :4] *= np.tile(np.divide(image.size, source.size), 2)
    decoded = [(image, truth)]
    for *box, label in truth[truth[:, 4] != GROUP][:MAX_CUTOUTS_PER_IMAGE].tolist():
        if cutout := extract_cutout(image, box):
            cutout = cutout.convert("RGBa")
            cutout.thumbnail((MAX_CUTOUT_SIDE, MAX_CUTOUT_SIDE), Image.Resampling.BILINEAR)
            decoded.append((cutout, np.array([[0, 0, *cutout.size, label]], np.float32)))
    return decoded


def _append_image(
    file: BinaryIO, source: TrainingImage, image: Image.Image, truth: NDArray[np.float32]
) -> CachedImage:
    offset = file.tell()
    file.write(image.tobytes())
    return CachedImage(
        offset, image.mode, image.size, truth, source.completeness, source.sampling_weight
    )
