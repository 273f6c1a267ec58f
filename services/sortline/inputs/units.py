"""Units that a heading can state, as in `电阻值(MΩ)`, and conversion to the models' units."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from sortline.inputs.cells import (
    MAX_HEADING_LENGTH,
    Cell,
    DecimalMark,
    format_cell,
    normalize_key,
    parse_numbers,
)


class Unit(NamedTuple):
    """A value `x` in this unit is `(x - offset) * scale` in `base_symbol`."""

    symbol: str
    base_symbol: str
    pattern: str  # case-insensitive, on NFKC text
    scale: float = 1
    offset: float = 0

    def convert_cells(self, cells: Sequence[Cell], mark: DecimalMark | None) -> list[Cell]:
        """Return `cells` in the base unit. A cell that is not a number is unchanged."""
        values = (parse_numbers(cells, mark, [self.symbol]) - self.offset) * self.scale
        return [
            cell if math.isnan(value) else float(format_cell(value))
            for cell, value in zip(cells, values.tolist(), strict=True)
        ]


class UnitHeading(NamedTuple):
    """A heading in a unit that needs conversion."""

    base_key: str  # the key of the same heading in the base unit
    unit: Unit


_OHM, _DEGREE = r"[ _-]?(?:Ω|ohms?)", r"(?:°|o|deg(?:rees?)?)?[ _]?"
# `mohm` is absent, since a lower-cased heading does not distinguish milli from mega.
UNITS = (
    Unit("mΩ", "Ω", rf"(?-i:mΩ)|milli{_OHM}|毫欧姆?", 1e-3),
    Unit("kΩ", "Ω", rf"(?:k|kilo?){_OHM}|千[欧歐]姆?", 1e3),
    Unit("MΩ", "Ω", rf"(?:(?-i:M)|mega?){_OHM}|兆[欧歐]姆?", 1e6),
    Unit("GΩ", "Ω", rf"(?:g|giga?){_OHM}|吉[欧歐]姆?", 1e9),
    Unit("TΩ", "Ω", rf"(?:t|tera){_OHM}", 1e12),
    Unit("Ω", "Ω", "Ω|ohms?|[欧歐]姆?"),
    Unit("°F", "°C", rf"{_DEGREE}(?:f|fahrenheit)|[华華]氏度?", 5 / 9, 32),
    Unit("K", "°C", "k|kelvin|开尔文", 1, 273.15),
    Unit("°C", "°C", rf"{_DEGREE}(?:c|celsius)|[摄攝]氏度?"),
    Unit("mg", "g", "mg|毫克", 1e-3),
    Unit("kg", "g", "kgs?|kilograms?|千克|公斤", 1e3),
    Unit("oz", "g", "oz|盎司", 28.349523125),
    Unit("lb", "g", "lbs?|磅", 453.59237),
    Unit("g", "g", "g|grams?|克"),
)
MAX_SUFFIX_LENGTH = 24
_UNIT_SUFFIX = re.compile(
    rf"(?<![a-z])(?:{'|'.join(f'({unit.pattern})' for unit in UNITS)})[\W_]*$", re.IGNORECASE
)


def split_unit(heading: str) -> tuple[str, Unit | None]:
    """Return the name in `heading`, and the unit that follows it, if there is one."""
    text = unicodedata.normalize("NFKC", heading[:MAX_HEADING_LENGTH])
    match = _UNIT_SUFFIX.search(text, max(len(text) - MAX_SUFFIX_LENGTH, 0))
    if match and match.lastindex:
        return text[: match.start()], UNITS[match.lastindex - 1]
    return text, None


def parse_unit_heading(heading: str) -> UnitHeading | None:
    """Return None if `heading` has no unit, or two as in `resistance_ohm (MΩ)`."""
    return _parse_truncated_heading(heading[:MAX_HEADING_LENGTH])


@lru_cache(1024)
def _parse_truncated_heading(heading: str) -> UnitHeading | None:
    name, unit = split_unit(heading)
    if unit is None or split_unit(name)[1]:
        return None
    return UnitHeading(normalize_key(name + unit.base_symbol), unit)
