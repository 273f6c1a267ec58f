"""The commands `train`, `evaluate`, `simulate`, `models import` and `models promote`.

Each imports its implementation lazily, so that the CLI starts without the `train` extra.
"""

import asyncio
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from sortline.artifacts.store import ModelStore
from sortline.cli import models, options
from sortline.cli.options import create_option
from sortline.cli.output import open_result_writer
from sortline.core.errors import ErrorCode, SortlineError, format_install_hint
from sortline.engine.devices import PrecisionMode
from sortline.results.overwrite import OverwriteGuard
from sortline.schemas.manifest import Interpolation
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.datasets.remote import resolve_data_path
from sortline_training.families import FAMILIES, import_component, require_training_extra
from sortline_training.importers.config import Activation, ImportConfig, ModelFormat, ResizeMode

Data = Annotated[
    list[str] | None,
    create_option("data", "A table, or a directory or s3:// URL of labelled images. Repeatable."),
]
Group = Annotated[
    str | None,
    create_option(
        "group",
        "The key that a split keeps together: a table column, or a regex on image paths.",
    ),
]
Target = Annotated[str | None, create_option("target", "The table's column to predict.")]
Encoding = Annotated[
    str | None, create_option("encoding", "Encoding of non-UTF-8 text files, such as gb18030.")
]
SkipBad = Annotated[
    bool, create_option("skip-bad", "Skip invalid files, rows and boxes instead of failing.")
]
Seed = Annotated[int, create_option("seed", "Random seed.", ge=0, le=2**31)]

SIMULATORS = {name: family.simulator for name, family in FAMILIES.items() if family.simulator}


def register(app: typer.Typer) -> None:
    """Add the training commands to `app`. This is the CLI's plugin entry point."""
    app.command("train")(run_training)
    app.command("evaluate")(run_evaluation)
    app.command("simulate")(run_simulation)
    models.app.command("import")(run_import)
    models.app.command("promote")(run_promotion)


def run_training(
    model: Annotated[str, typer.Argument(description=f"One of: {', '.join(FAMILIES)}.")],
    data: Data = None,
    recipe: Annotated[
        str, create_option("recipe", "`default`, or `paper` for the published one.")
    ] = "default",
    name: Annotated[
        str | None, create_option("name", "Publish under this name, for another site or meter.")
    ] = None,
    catalogue: Annotated[
        Path | None,
        create_option("catalogue", "waste-item: a YAML file of items to add.", exists=True),
    ] = None,
    epochs: Annotated[
        int | None, create_option("epochs", "Passes over the data.", show_default="the recipe's")
    ] = None,
    set_: Annotated[
        list[str] | None,
        create_option("set", "Change one of the recipe's settings.", metavar="NAME=VALUE"),
    ] = None,
    origin: Annotated[
        list[str] | None,
        create_option("origin", "For the model card: the author and licence of each --data."),
    ] = None,
    group: Group = None,
    target: Target = None,
    encoding: Encoding = None,
    skip_bad: SkipBad = False,
    seed: Seed = 0,
    store: options.StoreUrl = None,
) -> None:
    """Train, evaluate and publish a new version. Run the same command again to resume."""
    with require_training_extra():
        from sortline_training.model_card import format_scores
        from sortline_training.pipeline import TrainingConfig, train_model
        from sortline_training.promotion import promote_first_version

    model_store = ModelStore(store)
    settings: dict[str, object] = {
        key: value for key, _, value in (pair.partition("=") for pair in set_ or [])
    }
    settings |= {
        key: value
        for key, value in [("epochs", epochs), ("catalogue", catalogue)]
        if value is not None
    }
    read_options = ReadOptions(group, target, encoding, skip_bad)
    config = TrainingConfig(
        model, _resolve_data_paths(data), origin or (), recipe, settings, read_options, name, seed
    )
    artifact = train_model(config, model_store)
    promotion_message = promote_first_version(model_store, artifact)
    manifest = artifact.manifest
    for dataset_name, scores in manifest.scores.items():
        typer.echo(f"{dataset_name}: {format_scores(scores)}")
    typer.echo(f"Published {manifest.name} version {manifest.version}. {promotion_message}")


def run_evaluation(
    model: Annotated[
        str, typer.Argument(description="A model's name, or `sort` for the whole of /v1/sort.")
    ],
    data: Data = None,
    version: options.Version = None,
    group: Group = None,
    target: Target = None,
    encoding: Encoding = None,
    skip_bad: SkipBad = False,
    out: options.OutputPath = None,
    force: options.Force = False,
    precision: options.Precision = PrecisionMode.AUTO,
    detail: options.Detail = None,
    store: options.StoreUrl = None,
) -> None:
    """Evaluate a model on labelled data, excluding its training samples."""
    if not data:
        raise SortlineError(ErrorCode.INVALID_PARAMETER, "Evaluation requires --data.")
    with require_training_extra():
        from sortline_training.evaluation import evaluate_artifact, read_unseen_datasets

    read_options = ReadOptions(group, target, encoding, skip_bad)
    paths, model_store = _resolve_data_paths(data), ModelStore(store)
    with open_result_writer(
        out, _flatten_scores, guard=OverwriteGuard(paths, force)
    ) as write_result:
        if model == "sort":
            with require_training_extra():
                from sortline_training.metrics.sorting import evaluate_sorting

            evaluation = evaluate_sorting(model_store, paths, read_options, precision, detail)
        else:
            model_store.log_if_missing()
            artifact = model_store.open(model, version)
            version = artifact.manifest.version
            datasets = read_unseen_datasets([artifact], paths, read_options)
            evaluation = evaluate_artifact(artifact, datasets, precision, detail)
        for dataset_name, result in asyncio.run(evaluation).items():
            scores = result.scores.model_dump()
            write_result({"model": model, "version": version, "data": dataset_name, **scores})


def run_import(
    file: Annotated[
        Path,
        typer.Argument(
            description="An ONNX file. Its external data must be beside it.",
            exists=True,
            dir_okay=False,
        ),
    ],
    name: Annotated[str, create_option("name", "The model to publish a new version of.")],
    format_: Annotated[ModelFormat, create_option("format", "The kind of graph.")],
    labels: Annotated[
        Path | None,
        create_option(
            "labels",
            "The class names in index order: one per line, JSON or YAML.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    size: Annotated[
        list[str] | None,
        create_option(
            "size", "The input size. Repeatable for a detector with dynamic sides.", metavar="WxH"
        ),
    ] = None,
    mean: Annotated[
        str | None, create_option("mean", "The input's mean, on the 0-1 scale.", metavar="R,G,B")
    ] = None,
    std: Annotated[
        str | None,
        create_option("std", "The input's standard deviation, on the 0-1 scale.", metavar="R,G,B"),
    ] = None,
    resize: Annotated[
        ResizeMode | None, create_option("resize", "How an image is fitted to the input size.")
    ] = None,
    crop_fraction: Annotated[
        str | None,
        create_option(
            "crop-fraction", "The centre crop's side, such as 0.95 or 224/232.", metavar="FRACTION"
        ),
    ] = None,
    interpolation: Annotated[
        Interpolation | None, create_option("interpolation", "The resize filter.")
    ] = None,
    activation: Annotated[
        Activation | None,
        create_option(
            "activation", "The function from class outputs to scores.", show_default="detected"
        ),
    ] = None,
    config: Annotated[
        list[Path] | None,
        create_option(
            "config",
            "A config.json or preprocessor_config.json of timm or Transformers. Repeatable.",
            exists=True,
            dir_okay=False,
            show_default="those beside FILE",
        ),
    ] = None,
    origin: Annotated[
        str, create_option("origin", "For the model card: the model's author and licence.")
    ] = "not stated",
    data: Data = None,
    encoding: Encoding = None,
    skip_bad: SkipBad = False,
    store: options.StoreUrl = None,
) -> None:
    """Publish an ONNX classifier or detector as a new version. --data also scores it.

    A setting that no option gives is read from the graph, its metadata or --config.
    """
    for module in ["onnx", *(["matplotlib", "pycocotools"] if data else [])]:
        if not find_spec(module):
            message = f"Importing a model needs {module}. {format_install_hint('import')}"
            raise SortlineError(ErrorCode.MISSING_EXTRA, message)
    from sortline_training.importers.pipeline import import_model, promote_imported_version
    from sortline_training.model_card import format_scores

    overrides = {
        "size": size,
        "mean": mean,
        "std": std,
        "resize": resize,
        "crop_fraction": crop_fraction,
        "interpolation": interpolation,
        "activation": activation,
    }
    read_options = ReadOptions(encoding=encoding, skip_bad=skip_bad)
    import_config = ImportConfig(
        file,
        name,
        format_,
        labels,
        overrides,
        config or (),
        origin,
        _resolve_data_paths(data),
        read_options,
    )
    model_store = ModelStore(store)
    artifact = import_model(import_config, model_store)
    for dataset_name, scores in artifact.manifest.scores.items():
        typer.echo(f"{dataset_name}: {format_scores(scores)}")
    promotion_message = promote_imported_version(model_store, artifact)
    typer.echo(f"Published {name} version {artifact.manifest.version}. {promotion_message}")


def run_promotion(
    model: options.ModelName,
    version: Annotated[str, typer.Argument(description="The version to serve by default.")],
    data: Data = None,
    force: Annotated[bool, create_option("force", "Promote it without comparing.")] = False,
    group: Group = None,
    target: Target = None,
    encoding: Encoding = None,
    skip_bad: SkipBad = False,
    store: options.StoreUrl = None,
) -> None:
    """Make a version the default, unless it scores worse than the current default.

    Both are scored on data that neither trained on: --data, or else the new version's own.
    """
    with require_training_extra():
        from sortline_training.promotion import promote_version

    read_options = ReadOptions(group, target, encoding, skip_bad)
    data_location = (_resolve_data_paths(data), read_options) if data else None
    promote_version(ModelStore(store), model, version, data_location, force)
    typer.echo(f"The default version of {model} is now {version}. Running servers follow it.")


def run_simulation(
    model: Annotated[str, typer.Argument(description=f"One of: {', '.join(SIMULATORS)}.")],
    out: Annotated[Path, typer.Argument(description="The table or directory to create.")],
    count: Annotated[
        int | None, create_option("count", "Number of samples.", ge=1, le=10**6)
    ] = None,
    seed: Seed = 0,
    spectra: Annotated[
        Path | None,
        create_option(
            "spectra", "waste-composition: a directory of measured spectra.", exists=True
        ),
    ] = None,
    force: options.Force = False,
) -> None:
    """Write simulated training data, in the format required of real data."""
    if model not in SIMULATORS:
        raise SortlineError(
            ErrorCode.UNKNOWN_MODEL, f"There are simulators for: {', '.join(SIMULATORS)}."
        )
    guard = OverwriteGuard([spectra] if spectra else [], force)
    for path in out.rglob("*") if out.is_dir() else [out]:
        guard.check_path(path, replace_previous_output=False)
    out.parent.mkdir(parents=True, exist_ok=True)
    import_component(SIMULATORS[model])(out, count, seed, spectra)
    typer.echo(f"Wrote simulated data to {out}")


def _resolve_data_paths(data: list[str] | None) -> list[Path]:
    return [resolve_data_path(path_or_url) for path_or_url in data or []]


def _flatten_scores(result: dict[str, Any]) -> list[dict[str, Any]]:
    metrics = {"samples": result["samples"], result["metric"]: result["value"], **result["more"]}
    for name, row in result["per_class"].items() if len(result["per_class"]) > 1 else []:
        metrics |= {f"{name}: {metric}": value for metric, value in row.items()}
    return [
        {"data": result["data"], "measure": name, "value": round(value, 4)}
        for name, value in metrics.items()
    ]
