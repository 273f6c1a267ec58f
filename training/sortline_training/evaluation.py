"""Evaluation of versions through the serving code, on data that they did not train on."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sortline.artifacts.store import Artifact
from sortline.core.errors import ErrorCode, SortlineError
from sortline.engine.devices import PrecisionMode
from sortline.inference.smoke_test import VerifiedModel
from sortline.schemas.inference import Detail
from sortline_training import provenance
from sortline_training.datasets.dataset import Dataset, ReadOptions
from sortline_training.families import ALL_FAMILIES, import_component
from sortline_training.metrics.result import EvaluationResult

log = logging.getLogger(__name__)


def read_datasets(family: str, paths: Sequence[Path], options: ReadOptions) -> list[Dataset[Any]]:
    """Read each of `paths` with the reader of `family`. Duplicate names get a numeric suffix."""
    read_dataset = import_component(ALL_FAMILIES[family].reader)
    datasets, name_counts = [], Counter[str]()
    for path in paths:
        dataset = read_dataset(path, options)
        name_counts[dataset.name] += 1
        occurrence = name_counts[dataset.name]
        datasets.append(
            replace(dataset, name=f"{dataset.name} ({occurrence})") if occurrence > 1 else dataset
        )
    return datasets


def read_unseen_datasets(
    artifacts: Sequence[Artifact], paths: Sequence[Path], options: ReadOptions
) -> list[Dataset[Any]]:
    """Read `paths` into datasets whose `val` excludes the training samples of `artifacts`.

    Raises:
        SortlineError: A dataset is invalid or has only training samples.
    """
    datasets = []
    for full_dataset in read_datasets(artifacts[0].manifest.family, paths, options):
        dataset = provenance.select_unseen_samples(full_dataset, artifacts)
        if not dataset.val:
            raise SortlineError(
                ErrorCode.NO_UNSEEN_DATA,
                f"All of {dataset.name} was trained on. Give other --data.",
            )
        if excluded_count := len(full_dataset.val or full_dataset.train) - len(dataset.val):
            log.info("%s: excluded %d training samples.", dataset.name, excluded_count)
        datasets.append(dataset)
    return datasets


async def evaluate_artifact(
    artifact: Artifact,
    datasets: Sequence[Dataset[Any]],
    precision_mode: PrecisionMode = PrecisionMode.AUTO,
    detail: Detail | None = None,
) -> dict[str, EvaluationResult]:
    """Evaluate `artifact` on the `val` of each dataset and return the results by dataset name."""
    evaluate_dataset = import_component(ALL_FAMILIES[artifact.manifest.family].evaluator)
    if detail:
        if artifact.manifest.spec.task != "detect":
            raise SortlineError(
                ErrorCode.INVALID_PARAMETER, "--detail applies only to detectors and sort."
            )
        evaluate_dataset = partial(evaluate_dataset, detail=detail)
    model = VerifiedModel(artifact, precision_mode=precision_mode)
    results = {}
    for dataset in datasets:
        result: EvaluationResult = await evaluate_dataset(model, dataset)
        results[dataset.name] = result.replace_precision(model.precision)
    return results
