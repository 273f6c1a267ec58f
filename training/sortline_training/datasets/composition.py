"""Samples of paper and plastic: a weight and five images, with shares from manual sorting."""

from pathlib import Path

from sortline.schemas.manifest import NumberColumn
from sortline_training.datasets.dataset import Dataset, ReadOptions
from sortline_training.datasets.tabular import Instrument, TabularSample, read_tabular_dataset

FILTERS_NM = (510, 570, 590, 650)

RIG = Instrument(
    fields=[
        NumberColumn(
            name="weight_g",
            aliases=["weight", "mass", "重量", "总重量", "垃圾重量"],
            unit="g",
            unit_aliases=["克"],
            range=(0, 1e6),
        ),
        NumberColumn(
            name="unfiltered", aliases=["no filter", "无滤光片", "原图"], range=(0, 255), photo=True
        ),
        *(
            NumberColumn(name=f"nm{nm}", aliases=[f"{nm} nm", f"{nm}"], range=(0, 255), photo=True)
            for nm in FILTERS_NM
        ),
    ],
    targets=[
        NumberColumn(name="paper_share", aliases=["纸类占比", "纸类组分占比"], range=(0, 1)),
        NumberColumn(name="plastic_share", aliases=["橡塑类占比", "塑料占比"], range=(0, 1)),
    ],
)


def read_composition_dataset(path: Path, options: ReadOptions) -> Dataset[TabularSample]:
    """Read a waste-composition table with the columns of RIG."""
    return read_tabular_dataset(path, options, RIG)
