"""The entry point of the `sortline` command."""

import os
import sys
from importlib.metadata import entry_points

import typer
from pydantic import ValidationError

from sortline import __version__
from sortline.cli import feedback, models
from sortline.cli.predict import predict_files
from sortline.cli.report import write_report
from sortline.cli.sample import write_sample
from sortline.cli.serve import add_server_commands
from sortline.cli.sort import sort_files
from sortline.cli.watch import watch_cameras
from sortline.core.errors import SortlineError, format_validation_errors
from sortline.core.logging import configure_logging


def create_cli() -> typer.Typer:
    """Return the Typer application, with the commands of installed plugins."""
    app = typer.Typer(
        description=f"Sortline {__version__}: detect waste in images and assign it to bins.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    add_server_commands(app)
    app.command("watch")(watch_cameras)
    app.command("sort")(sort_files)
    app.command("predict")(predict_files)
    app.command("report")(write_report)
    app.command("sample")(write_sample)
    app.add_typer(models.app, name="models")
    app.add_typer(feedback.app, name="feedback")
    # The training package registers through an entry point, so that `sortline` never imports it.
    for entry_point in entry_points(group="sortline.commands"):
        entry_point.load()(app)
    return app


def main() -> None:
    """Run the command, and print an expected error without a traceback."""
    configure_logging()
    _normalize_socks_proxies()
    try:
        create_cli()()
    except (SortlineError, OSError) as error:
        sys.exit(f"Error: {error}")
    except ValidationError as error:
        sys.exit(f"Error: {format_validation_errors(error.errors())}")


def _normalize_socks_proxies() -> None:
    """Rewrite the `socks://` scheme, which GNOME exports and httpx2 rejects, to `socks5://`."""
    for name, url in os.environ.items():
        if name.lower().endswith("_proxy") and url.startswith("socks://"):
            os.environ[name] = url.replace("socks://", "socks5://", 1)
