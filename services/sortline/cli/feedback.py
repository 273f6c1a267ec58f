"""The `sortline feedback` commands."""

from typing import Annotated

import typer

from sortline.cli.options import create_option
from sortline.core.errors import ErrorCode, SortlineError
from sortline.sorting.feedback import FeedbackStore, resolve_storage_url

app = typer.Typer(description="Manage stored corrections.", no_args_is_help=True)


@app.command("delete")
def delete_corrections(
    correction_ids: Annotated[list[str], typer.Argument(metavar="ID...", show_default=False)],
    feedback: Annotated[
        str | None,
        create_option(
            "feedback", "The server's directory or URL.", show_default="your data directory"
        ),
    ] = None,
) -> None:
    """Delete corrections from any API key, and each image that is no longer referenced."""
    if (url := resolve_storage_url(feedback)) is None:
        raise SortlineError(ErrorCode.FEEDBACK_OFF, "--feedback must be a directory or a URL.")
    store = FeedbackStore(url)
    for correction_id in dict.fromkeys(correction_ids):
        is_image_deleted = store.delete_correction(correction_id)
        typer.echo(f"Deleted {correction_id}{' and its photo' if is_image_deleted else ''}.")
