"""A simulated rig: paper and plastic pieces on a white frame, imaged through a filter wheel."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from sortline.inference.tasks.feature_parser import FloatArray
from sortline_training.datasets.composition import FILTERS_NM, RIG
from sortline_training.simulators.spectra import (
    Spectra,
    compute_gaussian,
    create_synthetic_spectra,
    load_spectra,
)
from sortline_training.simulators.table import resolve_table_path, write_table

log = logging.getLogger(__name__)

SIDE = 96  # pixels across the frame, which is 1 m square and fills the image
FILTER_WIDTH = 20  # nm

# Assumptions.
FRAME_REFLECTANCE = 0.85
WHITE_LEVEL = 0.85  # the empty frame's level, as a fraction of saturation, under each filter
GAMMA = 2.2
SAMPLE_GRAMS = (60, 470)
PIECE_RADIUS = (0.04, 0.12)  # metres
PAPER_GRAMMAGE = (300, 800)  # g/m² of the area covered by a folded or crumpled piece
PLASTIC_GRAMMAGE = (200, 1200)
SHADE = (0.8, 1)  # creases and tilt
LAMP_DRIFT = 0.003  # residual after correction by the colour marker
SENSOR_NOISE = 1.5  # levels of 255


def write_dataset(
    output_path: Path, sample_count: int | None, seed: int, spectra_directory: Path | None
) -> None:
    """Write `sample_count` simulated samples (default 300) to `output_path`.

    A directory receives the images and a table of their paths; a CSV file receives their means.
    Without `spectra_directory`, the spectra are synthetic.
    """
    if spectra_directory is None:
        log.info("Using synthetic spectra, which are not measurements. --spectra gives real ones.")
    spectra = load_spectra(spectra_directory) if spectra_directory else create_synthetic_spectra()
    table_path = resolve_table_path(output_path)
    rng, response = np.random.default_rng(seed), _compute_response(spectra)

    def generate_rows() -> Iterator[list[object]]:
        for number in range(1, (sample_count or 300) + 1):
            piece_indices, reflectances, paper_grams, total_grams = _scatter_pieces(spectra, rng)
            cells: list[object] = []
            for field, weights in zip(RIG.fields[1:], response, strict=True):
                image = _render_image(piece_indices, reflectances @ weights.T, rng)
                if table_path == output_path:
                    cells.append(round(image.mean(), 2))
                else:
                    cells.append(name := f"photos/{number:04}-{field.name}.png")
                    (output_path / name).parent.mkdir(exist_ok=True)
                    Image.fromarray(image).save(output_path / name, compress_level=1)
            yield [round(total_grams, 1), *cells, round(paper_grams / total_grams, 4)]

    write_table(table_path, RIG, generate_rows())


def _compute_response(spectra: Spectra) -> FloatArray:
    """Return filter × RGB × wavelength sensitivities, under an equal-energy illuminant."""
    balanced = spectra.camera / spectra.camera.sum(1, keepdims=True)
    response: FloatArray = np.array(
        [balanced, *(balanced * compute_gaussian(nm, FILTER_WIDTH) for nm in FILTERS_NM)]
    )
    exposure: FloatArray = WHITE_LEVEL / FRAME_REFLECTANCE / response.sum(2).max(1)
    return response * exposure[:, None, None]


def _scatter_pieces(
    spectra: Spectra, rng: np.random.Generator
) -> tuple[np.ndarray, FloatArray, float, float]:
    """Return the top piece's index at each pixel, the reflectances, and paper and total grams.

    Index 0 is the frame.
    """
    canvas = Image.new("L", (SIDE, SIDE))
    reflectances = [np.full(spectra.papers.shape[1], FRAME_REFLECTANCE)]
    target_grams = rng.uniform(*SAMPLE_GRAMS)
    paper_probability = rng.random()
    paper_grams = 0.0
    total_grams = 0.0
    while total_grams < target_grams:
        is_paper = rng.random() < paper_probability
        radius, corner_count = rng.uniform(*PIECE_RADIUS), int(rng.integers(4, 9))
        circle = (*(SIDE * rng.uniform(radius, 1 - radius, 2)), SIDE * radius)
        ImageDraw.Draw(canvas).regular_polygon(
            circle, corner_count, rng.uniform(0, 360), len(reflectances)
        )
        surface = rng.choice(spectra.papers if is_paper else spectra.plastics)
        reflectances.append(surface * rng.uniform(*SHADE))
        area = corner_count / 2 * radius**2 * np.sin(2 * np.pi / corner_count)
        grams = area * rng.uniform(*(PAPER_GRAMMAGE if is_paper else PLASTIC_GRAMMAGE))
        paper_grams, total_grams = paper_grams + is_paper * grams, total_grams + grams
    return np.asarray(canvas), np.array(reflectances), paper_grams, total_grams


def _render_image(
    piece_indices: np.ndarray, colours: FloatArray, rng: np.random.Generator
) -> np.ndarray:
    levels = 255 * (colours.clip(0) * rng.normal(1, LAMP_DRIFT)) ** (1 / GAMMA)
    noisy: FloatArray = levels[piece_indices] + rng.normal(0, SENSOR_NOISE, (SIDE, SIDE, 3))
    return noisy.round().clip(0, 255).astype(np.uint8)
