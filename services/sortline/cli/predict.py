"""The `sortline predict` command."""

from typing import Annotated

import typer

from sortline.cli import options
from sortline.cli.batch import open_client, run_and_exit, run_job
from sortline.cli.options import create_option
from sortline.cli.remote_backends import RemotePredictBackend
from sortline.client import AsyncClient
from sortline.core.errors import ErrorCode, SortlineError
from sortline.engine.devices import Device, PrecisionMode
from sortline.jobs.backends import LocalPredictBackend, PredictBackend
from sortline.jobs.plan import JobConfig, JobPlan
from sortline.jobs.predict_job import ImagePredictJob, TablePredictJob
from sortline.jobs.sources import find_media, find_tables
from sortline.results.flattening import flatten_image_prediction
from sortline.results.prediction_table import flatten_prediction
from sortline.schemas.inference import InferenceOptions
from sortline.schemas.manifest import ClassifySpec, DetectSpec, RegressSpec
from sortline.sorting.sorter import DETECTOR


def predict_files(
    model: options.ModelName,
    paths: Annotated[
        list[str],
        typer.Argument(description="Images, videos or tables, directories, or an rtsp:// URL."),
    ],
    version: options.Version = None,
    region: options.Region = None,
    min_score: Annotated[
        float | None, create_option("min-score", "Detectors: the lowest score to report.")
    ] = None,
    detail: options.Detail = None,
    tiles: Annotated[
        int | None, create_option("tiles", "Classifiers: vote over an N×N grid of tiles.")
    ] = None,
    encoding: options.Encoding = None,
    out: options.JobOutputPath = None,
    draw: options.DrawingDirectory = None,
    force: options.Force = False,
    shard: options.Shard = None,
    fps: options.Fps = 1,
    duration: options.Duration = None,
    server: options.Server = None,
    api_key: options.ApiKey = None,
    server_ca: options.ServerCa = None,
    device: options.Device = Device.AUTO,
    precision: options.Precision = PrecisionMode.AUTO,
    store: options.StoreUrl = None,
) -> None:
    """Run one model on files. Exits with 1 if a file or a row fails."""
    inference_options = InferenceOptions.model_validate(
        {"region": region, "min_score": min_score, "detail": detail, "tiles": tiles}
    )
    config = JobConfig(
        output_path=out,
        drawing_directory=draw,
        force=force,
        shard=shard,
        fps=fps,
        duration_seconds=duration,
    )

    async def create_backend(
        client: AsyncClient | None, name: str, version: str | None = None
    ) -> PredictBackend:
        if client:
            return RemotePredictBackend(client, name, version, (await client.model(name)).spec)
        return LocalPredictBackend(store, device, precision, name, version)

    async def run_predict_job() -> int:
        async with open_client(server, api_key, server_ca) as client:
            backend = await create_backend(client, model, version)
            if isinstance(spec := backend.spec, RegressSpec):
                if draw:
                    message = f"--draw requires an image model, but {model} takes tables."
                    raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
                plan = JobPlan(find_tables(paths), config, has_boxes=False)
                table_job = TablePredictJob(plan, backend, inference_options, encoding)
                return await run_job(table_job, flatten_prediction)
            draws_litter = draw and isinstance(spec, ClassifySpec) and spec.litter_labels
            litter_detector = await create_backend(client, DETECTOR) if draws_litter else None
            plan = JobPlan(find_media(paths), config, has_boxes=isinstance(spec, DetectSpec))
            image_job = ImagePredictJob(plan, backend, inference_options, litter_detector)
            return await run_job(image_job, flatten_image_prediction)

    run_and_exit(run_predict_job())
