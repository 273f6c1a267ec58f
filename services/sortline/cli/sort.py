"""The `sortline sort` command."""

from collections.abc import Iterator
from contextlib import AsyncExitStack
from typing import Annotated

import typer

from sortline.cli import options
from sortline.cli.batch import open_client, run_and_exit, run_job
from sortline.cli.options import create_option
from sortline.cli.remote_backends import RemoteRecorder, RemoteSortBackend
from sortline.engine.devices import Device, PrecisionMode
from sortline.jobs.backends import LocalSortBackend, SortBackend
from sortline.jobs.plan import JobConfig, JobPlan
from sortline.jobs.recording import InspectionRecorder, open_local_recorder
from sortline.jobs.sort_job import SortJob
from sortline.jobs.sources import find_media
from sortline.results.flattening import flatten_sort_result
from sortline.results.tables import Row
from sortline.schemas.sorting import SortOptions

# The subset of columns that fits on a terminal. A result's later rows have only `ITEM_COLUMNS`.
ITEM_COLUMNS = ("item", "category", "bin", "confidence", "belongs")
COLUMNS = ("file", "seconds", "track", *ITEM_COLUMNS, "verdict", "purity", "reasons", "warnings")


def sort_files(
    paths: Annotated[
        list[str],
        typer.Argument(description="Images or videos, directories of them, or an rtsp:// URL."),
    ],
    city: Annotated[
        str | None,
        create_option(
            "city", "The city whose sorting rules apply.", show_default="national, or the server's"
        ),
    ] = None,
    bin_: Annotated[
        str | None, create_option("bin", "Audit each image as a load for this bin.")
    ] = None,
    min_purity: Annotated[
        float | None, create_option("min-purity", "The purity below which a load fails.")
    ] = None,
    max_items: Annotated[
        int, create_option("max-items", "Classify at most this many items per image.")
    ] = 30,
    region: options.Region = None,
    detail: options.Detail = None,
    site: Annotated[
        str | None,
        create_option("site", "The site of all results.", show_default="each file's subdirectory"),
    ] = None,
    record: Annotated[
        bool,
        create_option("record", "Store each image as an inspection, unless it already is one."),
    ] = False,
    out: options.JobOutputPath = None,
    draw: options.DrawingDirectory = None,
    force: options.Force = False,
    shard: options.Shard = None,
    fps: options.Fps = 10,
    duration: options.Duration = None,
    server: options.Server = None,
    api_key: options.ApiKey = None,
    server_ca: options.ServerCa = None,
    device: options.Device = Device.AUTO,
    precision: options.Precision = PrecisionMode.AUTO,
    cities: options.Cities = None,
    store: options.StoreUrl = None,
    database: Annotated[
        str | None,
        create_option(
            "database",
            "For --record without --server: a sqlite:/// or postgresql:// URL.",
            show_default="your data directory",
        ),
    ] = None,
    evidence: Annotated[
        str | None,
        create_option(
            "evidence",
            "For --record without --server: the images' directory or fsspec URL.",
            show_default="beside the SQLite file",
        ),
    ] = None,
) -> None:
    """Classify each item in images or videos and assign its bin. Exits with 1 if a file fails."""
    sort_options = SortOptions.model_validate(
        {"bin": bin_, "min_purity": min_purity, "max_items": max_items, "region": region}
        | {"city": city, "detail": detail or "standard"}
    )
    config = JobConfig(
        output_path=out,
        drawing_directory=draw,
        force=force,
        shard=shard,
        fps=fps,
        duration_seconds=duration,
    )

    async def run_sort_job() -> int:
        plan = JobPlan(find_media(paths), config, has_boxes=True, other_inputs=cities or ())
        async with open_client(server, api_key, server_ca) as client, AsyncExitStack() as stack:
            backend: SortBackend
            recorder: InspectionRecorder | None = None
            if client:
                backend = RemoteSortBackend(client)
                recorder = RemoteRecorder(client) if record else None
            else:
                backend = LocalSortBackend(store, device, precision, cities or ())
                if record:
                    local_recorder = open_local_recorder(backend, database, evidence)
                    recorder = await stack.enter_async_context(local_recorder)
            job = SortJob(plan, backend, sort_options, await backend.get_city(city), site, recorder)
            return await run_job(job, flatten_sort_result if out else _flatten_for_terminal)

    run_and_exit(run_sort_job())


def _flatten_for_terminal(result: Row) -> Iterator[Row]:
    if "error" in result:  # the message has been written to standard error
        yield {"file": result["file"], "item": "(error)"}
        return
    for index, row in enumerate(flatten_sort_result(result)):
        yield {name: row[name] for name in (ITEM_COLUMNS if index else COLUMNS) if name in row}
