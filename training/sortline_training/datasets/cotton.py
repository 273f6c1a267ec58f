"""Readings of a resistance meter for seed cotton, with oven-measured moisture regain."""

from pathlib import Path

from sortline.schemas.manifest import Choice, ChoiceColumn, NumberColumn
from sortline_training.datasets.dataset import Dataset, ReadOptions
from sortline_training.datasets.tabular import Instrument, TabularSample, read_tabular_dataset

METER = Instrument(
    fields=[
        NumberColumn(
            name="temperature_c",
            aliases=["temperature", "temp", "温度", "溫度"],
            unit="°C",
            unit_aliases=["deg C", "C"],
            range=(-50, 100),
        ),
        NumberColumn(
            name="humidity_pct",
            aliases=["humidity", "relative humidity", "RH", "湿度", "相对湿度", "濕度"],
            unit="%",
            unit_aliases=["%RH"],
            range=(1, 100),
        ),
        NumberColumn(
            name="resistance_ohm",
            aliases=["resistance", "电阻值", "电阻", "電阻值"],
            unit="Ω",
            unit_aliases=["ohm", "ohms", "欧姆"],
            range=(1e-3, 1e20),
            logarithmic=True,
        ),
        ChoiceColumn(
            name="staple",
            aliases=["品种", "棉花品种", "棉花类型", "长绒棉/细绒棉", "长绒棉/短绒棉"],
            choices=[
                Choice(name="long", code=1, aliases=["1", "长绒棉", "長絨棉"]),
                Choice(name="fine", code=0, aliases=["0", "细绒棉", "短绒棉", "細絨棉", "短絨棉"]),
            ],
        ),
        ChoiceColumn(
            name="picking",
            aliases=[
                *("采摘方式", "采收方式", "采棉方式"),
                *("机采棉/手采棉", "手采棉/机采棉", "机采棉/手工棉"),
            ],
            choices=[
                Choice(name="machine", code=1, aliases=["1", "机采棉", "机采", "機采棉"]),
                Choice(name="hand", code=0, aliases=["0", "手采棉", "手工棉", "手采"]),
            ],
        ),
    ],
    # Regain is water over dry mass and moisture content is water over wet mass: never aliases.
    targets=[
        NumberColumn(name="regain_pct", aliases=["regain", "回潮率"], unit="%", range=(0, 100)),
        NumberColumn(
            name="moisture_pct", aliases=["moisture content", "含水率"], unit="%", range=(0, 100)
        ),
    ],
)


def read_cotton_dataset(path: Path, options: ReadOptions) -> Dataset[TabularSample]:
    """Read a cotton-moisture table with the columns of METER."""
    return read_tabular_dataset(path, options, METER)
