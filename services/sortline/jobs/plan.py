"""The configuration of a job, and the inputs and output paths that it resolves to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sortline.jobs.drawing import DrawingPlan
from sortline.jobs.sources import Source, select_shard
from sortline.results.export import (
    APPENDABLE_SUFFIXES,
    COCO_SUFFIX,
    RESULT_SUFFIXES,
    check_output_suffix,
)
from sortline.results.overwrite import OverwriteGuard


@dataclass(frozen=True, kw_only=True)
class JobConfig:
    """The options that sort jobs and predict jobs share."""

    output_path: Path | None = None
    drawing_directory: Path | None = None
    force: bool = False  # replace files that are not Sortline's output
    shard: str | None = None  # I/N
    fps: float = 1  # the sampling rate for videos and streams
    duration_seconds: float | None = None  # the maximum length to read of a video or stream

    @property
    def checkpoint_settings(self) -> dict[str, Any]:
        """The values that affect results, by option name."""
        settings = {"shard": self.shard, "fps": self.fps, "duration": self.duration_seconds}
        return settings | {"draw": str(self.drawing_directory or "")}


class JobPlan:
    """The sources of one shard, with their drawing paths and the guard for all output files.

    Args:
        all_sources: The sources of all shards.
        config: The job's options.
        has_boxes: Whether results contain boxes, which the COCO format requires.
        other_inputs: Further files or directories that must never be overwritten.

    Raises:
        SortlineError: The shard is invalid, or the output format cannot store these results.
    """

    def __init__(
        self,
        all_sources: Sequence[Source],
        config: JobConfig,
        has_boxes: bool,
        other_inputs: Sequence[Path] = (),
    ) -> None:
        kinds = {source.kind for source in all_sources}
        self.config, self.is_live = config, "stream" in kinds
        suffixes = (*RESULT_SUFFIXES, *[COCO_SUFFIX] * (has_boxes and kinds == {"image"}))
        check_output_suffix(config.output_path, APPENDABLE_SUFFIXES if self.is_live else suffixes)
        self.sources = select_shard(all_sources, config.shard)
        self.has_multiple_sources = len(all_sources) > 1
        self.drawings = DrawingPlan(all_sources, config.drawing_directory)
        input_paths = [*(source.path for source in all_sources), *other_inputs]
        self.guard = OverwriteGuard(input_paths, config.force)
