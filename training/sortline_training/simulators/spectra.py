"""How paper and plastic reflect light, and how a camera responds to it."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.tasks.feature_parser import FloatArray

WAVELENGTHS = np.arange(380, 781, 5)  # nm


@dataclass(frozen=True)
class Spectra:
    papers: FloatArray  # each row a reflectance at WAVELENGTHS
    plastics: FloatArray
    camera: FloatArray  # a row each for red, green and blue


def compute_gaussian(centre: float, width: float) -> FloatArray:
    """`width` is measured at half the height."""
    curve: FloatArray = 0.5 ** ((2 * (WAVELENGTHS - centre) / width) ** 2)
    return curve


def create_synthetic_spectra() -> Spectra:
    """Curves that are drawn by formula to look plausible. None of them was measured."""

    def rising(low: float, high: float, middle: float, width: float) -> FloatArray:
        curve: FloatArray = low + (high - low) / (1 + np.exp((middle - WAVELENGTHS) / width))
        return curve

    white, brown = rising(0.7, 0.83, 430, 30), rising(0.08, 0.38, 600, 65)
    greys = [np.full(len(WAVELENGTHS), level) for level in (0.03, 0.35, 0.4, 0.45, 0.55, 0.7, 0.8)]
    red, yellow = rising(0.07, 0.7, 605, 10), rising(0.1, 0.72, 505, 12)
    blue, green = 0.1 + 0.45 * compute_gaussian(460, 110), 0.08 + 0.3 * compute_gaussian(515, 90)
    return Spectra(
        np.array([white, brown]),
        np.array([*greys, red, yellow, blue, green]),
        np.array(
            [compute_gaussian(600, 90), compute_gaussian(535, 110), compute_gaussian(460, 90)]
        ),
    )


def load_spectra(folder: Path) -> Spectra:
    """From reflectance.csv and sensitivities.csv. The camera is the mean of those listed."""
    try:
        surfaces, responses = (_rows(folder / f"{n}.csv") for n in ("reflectance", "sensitivities"))
        papers, plastics = (
            np.stack(
                [
                    [float(row[str(nm)]) for nm in WAVELENGTHS]
                    for row in surfaces
                    if row["material"] == material
                ],
                dtype=np.float64,
            )
            for material in ("paper", "plastic")
        )
        points = np.array([[row[c] for c in ("wavelength_nm", *"RGB")] for row in responses], float)
        camera = [np.stack(list(points[points[:, 0] == nm, 1:])).mean(0) for nm in WAVELENGTHS]
    except (KeyError, TypeError, ValueError) as error:
        message = (
            f"The spectra in {folder} cannot be read ({error!r}). They must cover paper, plastic "
            "and a camera from 380 to 780 nm in steps of 5, as docs/instruments.md describes."
        )
        raise SortlineError(ErrorCode.BAD_DATA, message) from None
    return Spectra(papers, plastics, np.array(camera).T)


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
