"""Pixel operations that change a crop's background and image quality, and not its object."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from sortline.core.box_types import Box, Size
from sortline.inputs.images import Pixels

MAX_RESOLUTION = 200


def extract_ellipse(image: Image.Image, box: Box) -> Image.Image:
    """Return `box` as RGBA with feathered, transparent corners, for an object with no cutout."""
    patch = image.crop(box)
    alpha = Image.new("L", (48, 48))
    ImageDraw.Draw(alpha).ellipse((1, 1, 46, 46), fill=255)
    patch.putalpha(alpha.filter(ImageFilter.BoxBlur(2)).resize(patch.size))
    return patch


def paste_cutout(
    canvas: Image.Image,
    cutout: Image.Image,
    centre: Sequence[float],
    length: float,
    rng: np.random.Generator,
) -> Box:
    """Paste `cutout` at a random angle, with a longer side of `length` pixels. Return its box."""
    size = np.maximum(np.array(cutout.size) * length / max(cutout.size), 2).astype(int)
    angle = rng.uniform(0, 360) if rng.random() < 0.7 else 0
    cutout = cutout.resize(size.tolist(), Image.Resampling.BILINEAR)
    cutout = cutout.rotate(angle, Image.Resampling.BILINEAR, expand=True)
    cutout = cutout.crop(cutout.getbbox())
    left, top = int(centre[0] - cutout.width / 2), int(centre[1] - cutout.height / 2)
    canvas.paste(cutout, (left, top), cutout)
    return left, top, left + cutout.width, top + cutout.height


def jitter_box(box: Box, rng: np.random.Generator) -> Box:
    """Return `box` as a detector might predict it, usually too large."""
    corners = np.reshape(box, (2, 2))
    margins = rng.uniform(-0.08, rng.choice([0.12, 0.35]), (2, 2)) * (corners[1] - corners[0])
    left, top, right, bottom = (corners + margins * [[-1], [1]]).ravel().tolist()
    return left, top, right, bottom


def sample_square(size: Size, fractions: tuple[float, float], rng: np.random.Generator) -> Box:
    """Return a square inside `size`, with a side between `fractions` of the shorter dimension."""
    side = rng.uniform(*fractions) * min(size)
    left, top = (rng.random(2) * (np.array(size) - side)).tolist()
    return left, top, left + side, top + side


def degrade_view(view: Pixels, min_resolution: int, rng: np.random.Generator) -> Pixels:
    """Apply low resolution, motion blur, exposure error, JPEG compression and mirroring."""
    resolution = int(np.exp(rng.uniform(np.log(min_resolution), np.log(MAX_RESOLUTION))))
    blur = rng.uniform(1.5, 2.5) if rng.random() < 0.25 and resolution > 64 else 1
    image = Image.fromarray(view)
    size = image.size
    image = image.resize((int(resolution / blur), resolution), Image.Resampling.BILINEAR)
    gains = rng.uniform(0.7, 1.25) * rng.uniform(0.96, 1.04, (3, 1))
    levels = gains * 255 * np.linspace(0, 1, 256) ** rng.uniform(0.8, 1.3)
    image = image.point(levels.clip(0, 255).astype(int).ravel().tolist())
    if rng.random() < 0.6:
        file = io.BytesIO()
        image.save(file, "JPEG", quality=int(rng.integers(50, 95)))
        image = Image.open(file)
    if rng.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR))
