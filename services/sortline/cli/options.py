"""The options that several commands share. Each can also be set by a SORTLINE_* variable."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sortline.engine import devices
from sortline.schemas import inference


def create_option(name: str, help_text: str, **settings: Any) -> Any:
    """Return the Typer option `--name`, with its environment variable and further `settings`."""
    variable = "SORTLINE_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", description=help_text, envvar=variable, **settings)


ModelName = Annotated[str, typer.Argument(description="The model's name.", show_default=False)]
Version = Annotated[
    str | None, create_option("version", "The model's version.", show_default="its default")
]
StoreUrl = Annotated[
    str | None,
    create_option(
        "store", "The model store's directory or fsspec URL.", show_default="your data directory"
    ),
]
Device = Annotated[devices.Device, create_option("device", "The device that runs the models.")]
Precision = Annotated[
    devices.PrecisionMode,
    create_option("precision", "auto is INT8 on a CPU and FP16 on a GPU, if the version has them."),
]
City = Annotated[str, create_option("city", "The city whose sorting rules apply.")]
Cities = Annotated[
    list[Path] | None,
    create_option("cities", "A YAML file of city rules, or a directory of them.", exists=True),
]
Region = Annotated[
    str | None,
    create_option("region", "Process only this box, in pixels.", metavar="X1,Y1,X2,Y2"),
]
Detail = Annotated[
    inference.Detail | None,
    create_option(
        "detail", f"For detection: {inference.DETAIL_DESCRIPTION}", show_default="standard"
    ),
]
Encoding = Annotated[
    str | None, create_option("encoding", "The encoding of non-UTF-8 CSV files, such as gb18030.")
]
OutputPath = Annotated[
    Path | None,
    create_option("out", "Write the results to a .jsonl, .csv or .xlsx file.", dir_okay=False),
]
JobOutputPath = Annotated[
    Path | None,
    create_option(
        "out",
        "Write the results to a .jsonl, .csv, .xlsx or COCO .json file. "
        "If the run is interrupted, the same command resumes it.",
        dir_okay=False,
    ),
]
DrawingDirectory = Annotated[
    Path | None,
    create_option("draw", "Write annotated images and videos to this directory.", file_okay=False),
]
Force = Annotated[
    bool,
    create_option("force", "Replace output files with any content. An input is never replaced."),
]
Shard = Annotated[
    str | None, create_option("shard", "Process only shard I of N, from 0.", metavar="I/N")
]
Server = Annotated[
    str | None, create_option("server", "Run the models on this server.", metavar="URL")
]
ApiKey = Annotated[str | None, create_option("api-key", "The API key for --server.")]
ServerCa = Annotated[
    Path | None,
    create_option("server-ca", "The CA certificates for --server.", exists=True, dir_okay=False),
]
Fps = Annotated[
    float, create_option("fps", "Videos: frames to sample per second.", ge=0.001, le=120)
]
Duration = Annotated[
    float | None,
    create_option("duration", "Videos and streams: stop after this many seconds.", ge=0.1),
]
