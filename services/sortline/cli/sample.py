"""The `sortline sample` command."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from sortline.cli import options
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inputs.sample_image import draw_sample
from sortline.results.overwrite import OverwriteGuard

CAMERAS_TEMPLATE = """\
cameras:
  - id: sample
    site: Sample district/Station 1
    url: {video_name}  # or rtsp://USER:${{PASSWORD}}@HOST/PATH, or an http(s):// snapshot
    interval_seconds: 1
    zones: {{pavement: [[0, 0.5], [1, 0.5], [1, 1], [0, 1]]}}
    rules:
      # Drawn bags score lower than real ones, which need no min_score.
      - {{type: dumping, zone: pavement, for_seconds: 3, min_score: 0.25}}
"""


def write_sample(
    path: Annotated[Path, typer.Argument(dir_okay=False)] = Path("sample.jpg"),
    force: options.Force = False,
) -> None:
    """Write a synthetic image of a can, a bottle, a banana and a battery, to try Sortline with.

    For a .yaml path, write a cameras file and a synthetic video on which its rule opens an event.
    """
    guard = OverwriteGuard(force=force)
    guard.check_path(path, replace_previous_output=False)
    if path.suffix.lower() in (".yaml", ".yml"):
        _write_camera_sample(path, guard)
    elif path.suffix.lower() in (".jpg", ".jpeg", ".png"):
        with guard.replace_file(path) as temporary_path:
            draw_sample().save(temporary_path, quality=90)
    else:
        message = f"The path must end in .jpg or .png, or for a camera in .yaml; got {path}."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    typer.echo(path)


def _write_camera_sample(path: Path, guard: OverwriteGuard) -> None:
    from sortline.inputs.sample_video import write_sample_video  # importing FFmpeg is slow

    video_path = path.with_suffix(".mp4")
    guard.check_path(video_path, replace_previous_output=False)
    with guard.replace_file(video_path) as temporary_path:
        write_sample_video(temporary_path)
    with guard.replace_file(path) as temporary_path:
        video_name = json.dumps(video_path.name, ensure_ascii=False)
        temporary_path.write_text(CAMERAS_TEMPLATE.format(video_name=video_name), "utf-8")
    # A database of its own keeps the sample's events out of the real ranking.
    database_url = f"sqlite:///{path.with_suffix('.db')}"
    command = shlex.join(["sortline", "serve", "--cameras", str(path), "--database", database_url])
    typer.echo(f"To watch it, run: {command}", err=True)
