"""A simulated resistance meter for seed cotton."""

from pathlib import Path

import numpy as np

from sortline_training.datasets.cotton import METER
from sortline_training.simulators.table import resolve_table_path, write_table

# Published for cotton fibre; that they hold for seed cotton is an assumption.
REFERENCE_REGAIN = 7.5  # percent, at 65% humidity and 20 °C
HUMIDITY_PER_DECADE = 13  # humidity increase, in points, that divides the resistance by 10
RESISTANCE_EXPONENT = 10  # resistance is proportional to regain to a power of -7 to -13
NOISE = 0.2  # deviation of a meter from the oven method, in percentage points

# Assumptions.
REFERENCE_OHMS = 1e8  # at that regain and temperature; it depends on the electrodes
EQUILIBRIUM_DEVIATION = 0.1  # relative deviation of a sample from equilibrium with the air
REGAIN_PER_DEGREE = -0.004  # relative change
DECADES_PER_DEGREE = -0.03
DECADES_IF_LONG = 0.15
DECADES_IF_MACHINE_PICKED = -0.2


def write_dataset(
    output_path: Path, row_count: int | None, seed: int, _spectra_directory: Path | None
) -> None:
    """Write `row_count` simulated readings (default 550) to a CSV file or a directory."""
    rng, row_count = np.random.default_rng(seed), row_count or 550
    temperature = rng.uniform(5, 35, row_count).round(1)
    humidity = rng.uniform(40, 85, row_count).round(1)
    is_long_staple, is_machine_picked = rng.random((2, row_count)) < 0.5
    regain = REFERENCE_REGAIN * 10 ** (
        (humidity - 65) / (HUMIDITY_PER_DECADE * RESISTANCE_EXPONENT)
    )
    regain *= np.exp(
        REGAIN_PER_DEGREE * (temperature - 20) + rng.normal(0, EQUILIBRIUM_DEVIATION, row_count)
    )
    decades = (
        DECADES_PER_DEGREE * (temperature - 20)
        + DECADES_IF_LONG * is_long_staple
        + DECADES_IF_MACHINE_PICKED * is_machine_picked
    )
    ohms = REFERENCE_OHMS * (regain / REFERENCE_REGAIN) ** -RESISTANCE_EXPONENT * 10**decades
    columns = (
        temperature,
        humidity,
        [f"{float(f'{value:.4g}'):.0f}" for value in ohms],
        np.where(is_long_staple, "long", "fine"),
        np.where(is_machine_picked, "machine", "hand"),
        (regain + rng.normal(0, NOISE, row_count)).round(2),
    )
    write_table(resolve_table_path(output_path), METER, zip(*columns, strict=True))
