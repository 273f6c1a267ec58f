"""Simulated piles of the six aggregate grades, rendered for a fixed overhead camera."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from rich.console import Console
from rich.progress import track

from sortline.core.box_types import Size
from sortline_training.datasets.image_folder import SIMULATED_MARKER

FloatImage = NDArray[np.float32]

GRADES = {  # the smallest and largest grain, in millimetres
    "large_stone": (16, 31.5),
    "small_stone": (10, 20),
    "chips": (5, 10),
    "coarse_sand": (2.8, 3.6),
    "fine_sand": (0.8, 2.0),
    "stone_powder": (0, 0.16),
}
ROCK_COLOURS = [(165, 165, 162), (140, 146, 155), (186, 168, 138), (170, 145, 128)]
SIZE = (1248, 1024)
PIXELS_PER_MM = 3
DEFAULT_IMAGE_COUNT, LAYER_COUNT, SHAPE_COUNT, FACET_COUNT = 90, 14, 48, 9

MARKER_TEXT = f"""\
These photos are simulated: rendered piles, at {PIXELS_PER_MM} pixels to the millimetre.
A model trained on them says nothing about a real camera, and is marked as simulated for as long
as this file is here. Real photos go in the same form: one directory for each grade.
"""


def write_dataset(
    output_directory: Path, image_count: int | None, seed: int, _spectra_directory: Path | None
) -> None:
    """Write `image_count` simulated images (default 90), in one subdirectory per grade."""
    output_directory.mkdir(exist_ok=True)
    (output_directory / SIMULATED_MARKER).write_text(MARKER_TEXT)
    for index in track(
        range(image_count or DEFAULT_IMAGE_COUNT), "Rendering", console=Console(stderr=True)
    ):
        rng = np.random.default_rng([seed, index])
        grade = list(GRADES)[index % len(GRADES)]
        # Colour is independent of the grade, so that it carries no label information.
        colour = ROCK_COLOURS[rng.integers(len(ROCK_COLOURS))]
        (output_directory / grade).mkdir(exist_ok=True)
        render_pile(GRADES[grade], colour, SIZE, rng).save(
            output_directory / grade / f"{index:05}.jpg", quality=90
        )


def render_pile(
    grain_range_mm: tuple[float, float],
    colour: tuple[int, int, int],
    size: Size,
    rng: np.random.Generator,
) -> Image.Image:
    """Return an image of a pile with grain diameters in the range `grain_range_mm`."""
    smallest, largest = (PIXELS_PER_MM * mm for mm in grain_range_mm)
    cell_size = max(3, round(1.2 * largest))
    heights, albedos = _stack_grains(
        _generate_grains(cell_size, smallest / largest, rng), size, rng
    )
    # Grains finer than a pixel average out.
    texture = 1 + min(1, largest / 3) * (_compute_shading(heights, cell_size, rng) * albedos - 1)
    brightness = (
        texture
        * _generate_smooth_noise(size, 150, 0.06, rng)
        * _generate_smooth_noise(size, 3, 0.03, rng)
    )
    exposure = rng.uniform(0.7, 1.15) * rng.uniform(0.96, 1.04, 3)
    pixels = brightness[..., None] * (exposure * colour).astype(np.float32)
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 0.8)))


def _generate_grains(cell_size: int, min_size_ratio: float, rng: np.random.Generator) -> FloatImage:
    """Return height maps of grains, each bounded by random planes, with -inf outside it."""
    y, x = np.indices((cell_size, cell_size)) - (cell_size - 1) / 2
    shape = (SHAPE_COUNT, FACET_COUNT, 1, 1)
    turns = np.arange(FACET_COUNT)[:, None, None] / FACET_COUNT + rng.uniform(0, 0.15, shape)
    angles = 2 * np.pi * (turns + rng.random((SHAPE_COUNT, 1, 1, 1)))
    radii = (
        cell_size
        / 2.4
        * rng.uniform(min_size_ratio, 1, (SHAPE_COUNT, 1, 1, 1))
        * rng.uniform(0.75, 1.1, shape)
    )
    facet_distances = radii - x * np.cos(angles) - y * np.sin(angles)
    heights = (facet_distances * rng.uniform(0.3, 1.6, shape)).min(1)
    return np.asarray(np.where(heights > 0, heights, -np.inf), np.float32)


def _stack_grains(
    grains: FloatImage, size: Size, rng: np.random.Generator
) -> tuple[FloatImage, FloatImage]:
    """Return the height and the albedo of the topmost grain at each pixel."""
    (width, height), cell_size = size, grains.shape[1]
    grid = (height // cell_size + 2, width // cell_size + 2)
    heights, albedos = np.zeros((height, width), np.float32), np.ones((height, width), np.float32)

    def tile_cells(cells: FloatImage, top: int, left: int) -> FloatImage:
        cells = np.broadcast_to(cells, (*grid, cell_size, cell_size)).swapaxes(1, 2)
        return cells.reshape(grid[0] * cell_size, -1)[top : top + height, left : left + width]

    for _ in range(LAYER_COUNT):
        corner = rng.integers(cell_size, size=2).tolist()
        depth, albedo = rng.random((2, *grid, 1, 1), np.float32)
        layer = tile_cells(
            grains[rng.integers(SHAPE_COUNT, size=grid)] + 1.5 * cell_size * depth, *corner
        )
        albedos = np.where(layer > heights, tile_cells(0.8 + 0.4 * albedo, *corner), albedos)
        heights = np.maximum(heights, layer)
    return heights, albedos


def _compute_shading(heights: FloatImage, cell_size: int, rng: np.random.Generator) -> FloatImage:
    """Return shading from a random light direction, with ambient occlusion by depth."""
    dy, dx = np.gradient(heights)
    light_x, light_y = rng.uniform(-0.7, 0.7, 2).tolist()
    diffuse = ((1 - light_x * dx - light_y * dy) / np.sqrt(1 + dx**2 + dy**2)).clip(0)
    shading = (0.4 + 0.6 * diffuse) * (0.2 + heights / (1.5 * cell_size))
    return np.asarray(shading / shading.mean(), np.float32)


def _generate_smooth_noise(
    size: Size, scale: int, strength: float, rng: np.random.Generator
) -> FloatImage:
    """Return smooth multiplicative noise around 1, with a wavelength of about `scale` pixels."""
    noise = rng.standard_normal((size[1] // scale + 2, size[0] // scale + 2), np.float32)
    smooth: FloatImage = np.asarray(Image.fromarray(noise).resize(size, Image.Resampling.BICUBIC))
    return 1 + strength * smooth
