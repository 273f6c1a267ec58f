"""The training pipeline: read, split, train, evaluate and publish."""

import asyncio
import logging
import re
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib.metadata import version as get_library_version
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock, Timeout
from pydantic import ValidationError

from sortline.artifacts.store import Artifact, ModelStore, compute_sha256
from sortline.core.errors import ErrorCode, SortlineError, format_validation_errors
from sortline.schemas.manifest import GRAPH_FILES, NAME_PATTERN, DataSource, Manifest
from sortline_training import provenance
from sortline_training.datasets.dataset import Dataset, ReadOptions
from sortline_training.datasets.splits import add_validation_split
from sortline_training.evaluation import evaluate_artifact, read_datasets
from sortline_training.families import FAMILIES, import_component
from sortline_training.model_card import build_card_files
from sortline_training.recipe import RecipeSettings, TrainingResult, TrainingRun

log = logging.getLogger(__name__)

LIBRARIES = ("sortline", "numpy", "onnx", "torch", "timm", "transformers", "keras", "tf2onnx")


@dataclass(frozen=True)
class TrainingConfig:
    """The arguments of one `sortline train` command."""

    model: str  # a family name, or the name of a model in the store
    data: Sequence[Path] = ()
    origins: Sequence[str] = ()  # the author and licence of each path in `data`
    recipe: str = "default"
    settings: Mapping[str, Any] = field(default_factory=dict)
    read_options: ReadOptions = field(default_factory=ReadOptions)
    name: str | None = None
    seed: int = 0
    version: str | None = None  # by default the next number


def train_model(config: TrainingConfig, store: ModelStore) -> Artifact:
    """Train and evaluate a new version, publish it to `store` and return it.

    An interrupted run with the same configuration and data resumes from its checkpoint.

    Raises:
        SortlineError: `config` or its data is invalid, or an identical run is in progress.
    """
    name, family = _resolve_name_and_family(config, store)
    recipe, settings = _load_recipe(family, config)
    datasets = [
        add_validation_split(dataset)
        for dataset in read_datasets(family, config.data, config.read_options)
    ]
    default_version = (
        store.open(name)
        if name in store.list_models() and store.get_default_version(name)
        else None
    )

    # Editing a settings file must start a new run instead of resuming the previous one.
    settings_file_digests = [
        compute_sha256(value.read_bytes()) for _, value in settings if isinstance(value, Path)
    ]
    digests = [*(dataset.digest for dataset in datasets), *settings_file_digests]
    run_directory = _create_run_directory(
        name, [config.recipe, settings, config.seed, config.read_options, digests]
    )
    log.info("Checkpoints and TensorBoard curves: %s", run_directory)
    try:
        with FileLock(run_directory / "lock", timeout=0):
            run = TrainingRun(
                [replace(dataset, val=()) for dataset in datasets],
                config.seed,
                run_directory,
                default_version,
            )
            training_result: TrainingResult = recipe.train(run, settings)
            manifest = _build_manifest(config, name, family, settings, datasets, training_result)
            files = {
                GRAPH_FILES[precision]: graph.SerializeToString()
                for precision, graph in training_result.graphs.items()
            }
            validation_datasets = {
                path: dataset
                for path, dataset in zip(config.data, datasets, strict=True)
                if dataset.val and dataset.name not in training_result.unscored_datasets
            }
            files |= provenance.build_provenance_files(
                datasets,
                training_result.parent_version,
                None if config.version else (list(validation_datasets), config.read_options),
            )

            with tempfile.TemporaryDirectory() as staging_directory:
                draft = ModelStore(staging_directory).publish(manifest, files)
                evaluations = (
                    asyncio.run(evaluate_artifact(draft, list(validation_datasets.values())))
                    if validation_datasets
                    else {}
                )
            manifest = manifest.model_copy(
                update={"scores": {key: result.scores for key, result in evaluations.items()}}
            )
            artifact = store.publish(
                manifest,
                files | build_card_files(manifest, training_result, evaluations),
                config.version,
            )
            for checkpoint in run_directory.rglob("checkpoint*"):
                checkpoint.unlink()
    except Timeout:
        raise SortlineError(
            ErrorCode.ALREADY_TRAINING, "The same training is already running.", 409
        ) from None
    return artifact


def _resolve_name_and_family(config: TrainingConfig, store: ModelStore) -> tuple[str, str]:
    """Return the model name to publish under and its family."""

    def get_family(name: str) -> str | None:
        if name in FAMILIES:
            return name
        return (
            store.open(name, store.list_versions(name)[-1]).manifest.family
            if name in store.list_models()
            else None
        )

    name, family = config.name or config.model, get_family(config.model)
    if family is None or family not in FAMILIES:
        raise SortlineError(
            ErrorCode.UNKNOWN_MODEL,
            f"There is no model {config.model!r} to train. Use one of: {', '.join(FAMILIES)}.",
        )
    if not re.fullmatch(NAME_PATTERN, name):
        raise SortlineError(
            ErrorCode.INVALID_PARAMETER,
            "--name takes ASCII letters, digits, dots, hyphens and underscores.",
        )
    if get_family(name) not in (None, family):
        raise SortlineError(
            ErrorCode.INVALID_PARAMETER,
            f"{name} is already a {get_family(name)} model. Give another --name.",
        )
    if FAMILIES[family].needs_data and not config.data:
        raise SortlineError(ErrorCode.INVALID_PARAMETER, f"{family} needs --data.")
    return name, family


def _load_recipe(family: str, config: TrainingConfig) -> tuple[Any, RecipeSettings]:
    recipes = FAMILIES[family].recipes
    if config.recipe not in recipes:
        raise SortlineError(
            ErrorCode.INVALID_PARAMETER, f"The recipes of {family} are: {', '.join(recipes)}."
        )
    recipe = import_component(recipes[config.recipe])
    try:
        return recipe, recipe.Settings.model_validate(config.settings)
    except ValidationError as error:
        setting_names = ", ".join(recipe.Settings.model_fields) or "none"
        raise SortlineError(
            ErrorCode.INVALID_PARAMETER,
            f"{format_validation_errors(error.errors())} This recipe's settings: {setting_names}.",
        ) from None


def _create_run_directory(name: str, identity: list[object]) -> Path:
    run_directory = (
        platformdirs.user_cache_path("sortline", False)
        / "runs"
        / f"{name}-{compute_sha256(repr(identity).encode())[:10]}"
    )
    run_directory.mkdir(parents=True, exist_ok=True)
    return run_directory


def _build_manifest(
    config: TrainingConfig,
    name: str,
    family: str,
    settings: RecipeSettings,
    datasets: Sequence[Dataset[Any]],
    training_result: TrainingResult,
) -> Manifest:
    origins = [*config.origins, *["not stated"] * len(datasets)]
    parent_sources = (
        training_result.parent_version.manifest.data if training_result.parent_version else []
    )
    sources = [
        DataSource(
            name=dataset.name, origin=origin, samples=len(dataset.train), sha256=dataset.digest
        )
        for dataset, origin in zip(datasets, origins, strict=False)
    ]
    return Manifest(
        name=name,
        version="draft",
        family=family,
        recipe=config.recipe,
        created=datetime.now(UTC).replace(microsecond=0),
        trained_on="simulated" if any(dataset.simulated for dataset in datasets) else "real",
        spec=training_result.spec,
        files={},
        hub_weights=training_result.hub_weights,
        scores={},
        data=list(dict.fromkeys([*parent_sources, *sources])),
        # Only file names are stored, because clients can read the manifest.
        settings={key: value.name if isinstance(value, Path) else value for key, value in settings},
        seed=config.seed,
        libraries={
            library: get_library_version(library) for library in LIBRARIES if library in sys.modules
        },
    )
