"""The `sortline models` commands."""

import os
from pathlib import Path
from typing import Annotated

import typer

from sortline.artifacts import hub
from sortline.artifacts.store import ModelStore
from sortline.cli import options
from sortline.cli.options import create_option
from sortline.cli.output import open_result_writer
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.smoke_test import verify_version

app = typer.Typer(description="List, download and switch model versions.", no_args_is_help=True)


@app.command("list")
def list_versions(store: options.StoreUrl = None) -> None:
    """List every version of every model."""
    model_store, error_messages = _open_store(store), []
    with open_result_writer(None, lambda row: [row]) as write_result:
        for name in model_store.list_models():
            for version in model_store.list_versions(name):
                try:
                    manifest = model_store.open(name, version).manifest
                    default_version = model_store.get_default_version(name)
                except SortlineError as error:  # a corrupt version must not hide the others
                    error_messages.append(str(error))
                    continue
                write_result(
                    {
                        "model": name,
                        "version": version,
                        "default": version == default_version,
                        "recipe": manifest.recipe,
                        "trained_on": manifest.trained_on,
                        "created": f"{manifest.created:%Y-%m-%d}",
                    }
                )
    if error_messages:
        raise SortlineError(ErrorCode.CORRUPT_MODEL, "\n".join(dict.fromkeys(error_messages)))


@app.command("show")
def show_model(
    model: options.ModelName,
    version: options.Version = None,
    manifest: Annotated[
        bool, create_option("manifest", "Print the manifest's JSON instead.")
    ] = False,
    store: options.StoreUrl = None,
) -> None:
    """Print a version's model card: its data, scores and limits."""
    model_store = _open_store(store)
    version = version or model_store.get_default_version(model)
    artifact = model_store.open(model, version or model_store.list_versions(model)[-1])
    typer.echo(
        artifact.manifest.model_dump_json(indent=1).encode()
        if manifest
        else artifact.read("card.md")
    )


@app.command("pull")
def pull_weights(
    names: Annotated[
        list[str] | None, typer.Argument(description="By default, every model.")
    ] = None,
    weights: Annotated[
        Path | None,
        create_option("weights", "Store the weights in this directory.", file_okay=False),
    ] = None,
    store: options.StoreUrl = None,
) -> None:
    """Download the weights that are hosted on the Hugging Face hub, and print their paths."""
    if weights:
        os.environ["SORTLINE_WEIGHTS"] = str(weights)
    model_store = ModelStore(store)
    required_weights = {
        model_store.open(name, version).manifest.hub_weights
        for name in names or model_store.list_models()
        for version in model_store.list_versions(name)
    }
    for hub_weights in filter(None, required_weights):
        typer.echo(hub.ensure_weights(hub_weights))


@app.command("rollback")
def roll_back_model(model: options.ModelName, store: options.StoreUrl = None) -> None:
    """Restore the previous default version."""
    version = _open_store(store).roll_back(model, verify_version)
    typer.echo(f"The default version of {model} is now {version}.")


def _open_store(url: str | None) -> ModelStore:
    (model_store := ModelStore(url)).log_if_missing()
    return model_store
