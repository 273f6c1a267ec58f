"""Audit verdicts on simulated loads, composed from the objects of public data sets.

Usage: python -m sortline_training.studies.audits DATA_DIRECTORY [val|train]
"""

import asyncio
import math
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sortline.artifacts.store import ModelStore
from sortline.inference.registry import ModelRegistry
from sortline.schemas.rules import Category
from sortline.schemas.sorting import SortOptions, SortResult
from sortline.sorting.sorter import CLASSIFIER, DETECTOR, Sorter
from sortline_training.datasets.boxes import read_box_dataset
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.metrics.result import map_concurrently
from sortline_training.simulators.loads import (
    LoadKind,
    SimulatedLoad,
    collect_objects,
    compose_load,
)

LOAD_COUNTS: dict[LoadKind, int] = {"clean": 150, "dirty": 150, "battery": 100}
# Only classes whose name decides their category under the national rules: "plastic" does not.
CLASSES: dict[str, dict[Category, list[str]]] = {
    "garbage-classification-3": {
        "recyclable": ["CARDBOARD", "GLASS", "METAL"],
        "kitchen": ["BIODEGRADABLE"],
    },
    "taco": {
        "recyclable": ["Clear plastic bottle", "Glass bottle", "Drink can", "Corrugated carton"],
        "other": ["Crisp packet", "Other plastic wrapper", "Paper cup", "Tissues", "Cigarette"],
    },
    "batteries": {"hazardous": ["battery"]},
}


def create_loads(data_directory: Path, split: str) -> list[SimulatedLoad]:
    samples = []
    for name, classes in CLASSES.items():
        dataset = read_box_dataset(data_directory / name, ReadOptions())
        categories = {
            dataset.classes.index(class_name): category
            for category, class_names in classes.items()
            for class_name in class_names
        }
        samples += [(sample, categories) for sample in getattr(dataset, split)]
    objects, rng = collect_objects(samples), np.random.default_rng(0)
    return [
        compose_load(objects, kind, rng)
        for kind, count in LOAD_COUNTS.items()
        for _ in range(count)
    ]


def format_table(loads: Sequence[SimulatedLoad], results: Sequence[SortResult]) -> str:
    counts = Counter[tuple[str, str]]()
    for load, result in zip(loads, results, strict=True):
        assert result.audit
        counts[load.kind, result.audit.verdict] += 1
        counts[load.kind, "hazardous"] += result.audit.hazardous
    columns = ["pass", "review", "fail", "hazardous"]
    rows = [
        ["Simulated loads", *columns],
        ["---"] * 5,
        *([kind, *(str(counts[kind, column]) for column in columns)] for kind in LOAD_COUNTS),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


async def audit_loads(loads: Sequence[SimulatedLoad]) -> list[SortResult]:
    sorter = Sorter(ModelRegistry(ModelStore(), [DETECTOR, CLASSIFIER], max_queue_seconds=math.inf))
    return await map_concurrently(
        lambda load: sorter.sort_image(load.jpeg, SortOptions(bin=load.bin)), loads
    )


if __name__ == "__main__":
    simulated = create_loads(Path(sys.argv[1]), sys.argv[2] if sys.argv[2:] else "val")
    print(format_table(simulated, asyncio.run(audit_loads(simulated))))
