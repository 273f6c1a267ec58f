"""The import pipeline: load, wrap, verify, evaluate and publish."""

import asyncio
import logging
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version as get_library_version
from typing import Any

from sortline.artifacts.store import GRAPH_FILE, Artifact, ModelStore
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.smoke_test import verify_version
from sortline.schemas.manifest import NAME_PATTERN, ClassifySpec, DetectSpec, Manifest
from sortline.sorting.sorter import CLASSIFIER
from sortline_training import provenance
from sortline_training.datasets.dataset import Dataset
from sortline_training.evaluation import evaluate_artifact, read_datasets
from sortline_training.importers.config import ImportConfig
from sortline_training.importers.layouts import DetectorLayout, Layout, identify_layout
from sortline_training.importers.settings import ImportSettings, resolve_settings
from sortline_training.importers.source_graph import SourceGraph
from sortline_training.importers.verification import build_verified_model, create_trial_images
from sortline_training.metrics.result import EvaluationResult
from sortline_training.model_card import build_card_files
from sortline_training.promotion import exceeds_baseline
from sortline_training.recipe import TrainingResult

log = logging.getLogger(__name__)

# The family of a new model. It selects the dataset reader and the evaluator.
FAMILIES_BY_TASK = {"detect": "imported-detector", "classify": "imported-classifier"}
LIMITATIONS = (
    "Its training data is unknown, so the scores are too high if it trained on the scored images.",
    "It has one graph, which runs at the exported precision on both the CPU and the GPU.",
)


def import_model(config: ImportConfig, store: ModelStore) -> Artifact:
    """Wrap the graph in `config.file`, verify it, publish it to `store` and return the version.

    Raises:
        SortlineError: `config`, the graph or the data is invalid. Nothing is published.
    """
    family = _resolve_family(config, store)
    source = SourceGraph(config.file)
    settings = resolve_settings(config, source)
    datasets = (
        [
            replace(dataset, train=(), val=dataset.val or dataset.train)
            for dataset in read_datasets(family, config.data, config.read_options)
        ]
        if config.data
        else []
    )

    images = create_trial_images(settings.size[0])
    source_outputs = source.run(images, settings.mean, settings.std)
    layout = identify_layout(config.format, source, source_outputs, settings)
    log.info("layout: %s, with activation %s", layout.name, layout.activation)
    model = build_verified_model(source, settings, layout, images, source_outputs)
    log.info("The wrapped graph matches the original on %d trial images.", len(images))

    manifest = _build_manifest(config, family, settings, layout, source)
    files = {GRAPH_FILE: model.SerializeToString()} | provenance.build_provenance_files(
        [], None, (config.data, config.read_options) if config.data else None
    )
    evaluations = _evaluate_draft(manifest, files, datasets, source)
    manifest = manifest.model_copy(
        update={"scores": {name: result.scores for name, result in evaluations.items()}}
    )
    description = (
        f"An imported {layout.name} model with {len(settings.labels)} classes. "
        "The import checked its outputs against those of the original graph."
    )
    summary = TrainingResult(manifest.spec, {}, description, LIMITATIONS)
    return store.publish(manifest, files | build_card_files(manifest, summary, evaluations))


def promote_imported_version(store: ModelStore, artifact: Artifact) -> str:
    """Make `artifact` the default if its model has none, unless a score is near the baseline.

    Returns:
        A message for the user that states the outcome.
    """
    name, version = artifact.manifest.name, artifact.manifest.version
    command = f"sortline models promote {name} {version}"
    if default_version := store.get_default_version(name):
        return f"The default is still {default_version}. To switch: {command}"
    if not all(map(exceeds_baseline, artifact.manifest.scores.values())):
        return (
            "It does not clearly beat guessing, so it is not the default. "
            f"Check --labels, --mean and --std, or run: {command} --force"
        )
    store.set_default(name, version)
    return "It is now the default."


def _resolve_family(config: ImportConfig, store: ModelStore) -> str:
    """Return the family of the model `config.name`, which keeps its task if it exists."""
    name, task = config.name, "classify" if config.format == "classifier" else "detect"
    if not re.fullmatch(NAME_PATTERN, name):
        reason = "takes ASCII letters, digits, dots, hyphens and underscores"
    elif name in (CLASSIFIER, "sort"):
        reason = f"{name} is reserved for /v1/sort"
    elif name not in store.list_models():
        return FAMILIES_BY_TASK[task]
    elif (manifest := store.open(name, store.list_versions(name)[-1]).manifest).spec.task == task:
        return manifest.family
    else:
        reason = f"{name} is already a model for the {manifest.spec.task} task, not {task}"
    raise SortlineError(ErrorCode.INVALID_PARAMETER, f"--name {reason}.")


def _build_manifest(
    config: ImportConfig, family: str, settings: ImportSettings, layout: Layout, source: SourceGraph
) -> Manifest:
    libraries = {name: get_library_version(name) for name in ("sortline", "onnx")}
    if source.model.producer_name:
        libraries.setdefault(source.model.producer_name, source.model.producer_version)
    return Manifest(
        format=2,
        name=config.name,
        version="draft",
        family=family,
        recipe="import",
        created=datetime.now(UTC).replace(microsecond=0),
        trained_on="real",
        spec=_build_spec(settings, layout),
        files={},
        scores={},
        data=[],
        # Only the file's name is stored, because clients can read the manifest.
        settings={
            "file": config.file.name,
            "origin": config.origin,
            "format": config.format,
            "layout": layout.name,
            **settings.format_values(),
            "activation": layout.activation,
        },
        seed=0,
        libraries=libraries,
    )


def _build_spec(settings: ImportSettings, layout: Layout) -> DetectSpec | ClassifySpec:
    if isinstance(layout, DetectorLayout):
        return DetectSpec(
            labels=list(dict.fromkeys(settings.labels)),
            sizes=settings.size,
            min_score=layout.min_score,
            max_overlap=layout.max_overlap,
            box_voting=False,
            letterbox=settings.resize == "letterbox",
            interpolation=settings.interpolation,
        )
    # A response's `scores` is keyed by label, and ImageNet has two classes named `crane`.
    label_counts = Counter(settings.labels)
    return ClassifySpec(
        labels=[
            f"{label} ({index})" if label_counts[label] > 1 else label
            for index, label in enumerate(settings.labels)
        ],
        size=settings.size[0],
        crop_fraction=settings.crop_fraction,
        interpolation=settings.interpolation,
    )


def _evaluate_draft(
    manifest: Manifest,
    files: dict[str, bytes],
    datasets: Sequence[Dataset[Any]],
    source: SourceGraph,
) -> dict[str, EvaluationResult]:
    """Run the version through the serving code at each of its sizes, and score it on `datasets`."""
    with tempfile.TemporaryDirectory() as staging_directory:
        draft = ModelStore(staging_directory).publish(manifest, files)
        try:
            if datasets:
                return asyncio.run(evaluate_artifact(draft, datasets))
            verify_version(draft)
            return {}
        except SortlineError as error:
            if error.code != ErrorCode.CORRUPT_MODEL:
                raise
            reason = " ".join(str(error.__cause__).split())
            expectation = (
                f"a graph that runs at each --size ({manifest.settings['size']}): {reason}"
            )
            raise source.create_mismatch_error(expectation) from error
