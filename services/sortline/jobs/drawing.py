"""Plans and writes the annotated images of --draw."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import count
from pathlib import Path

from sortline.jobs.sources import DRAWING_MARKER, Source, get_file_fingerprint
from sortline.results.drawing import Canvas
from sortline.results.overwrite import OverwriteGuard
from sortline.results.recognition import MEDIA_COMMENT

MIN_SIDE, MAX_SIDE = 800, 2000  # the range of a drawing's longer side


class DrawingPlan:
    """The output path of each source's drawing. With no `output_directory`, there are none."""

    def __init__(self, sources: Sequence[Source], output_directory: Path | None) -> None:
        self._directory, self._paths = output_directory, dict[Path, Path]()
        if not output_directory:
            return
        for kind, suffix in ("image", ".jpg"), ("video", ".mp4"):
            input_paths = [source.path for source in sources if source.kind == kind]
            self._paths |= assign_drawing_paths(input_paths, output_directory, suffix)
        if sources[0].kind == "stream":
            name = f"stream-{datetime.now():%Y%m%d-%H%M%S}{DRAWING_MARKER}.mp4"
            self._paths[sources[0].path] = output_directory / name

    def get_path(self, source: Source) -> Path | None:
        """Return the path of the drawing of `source`; None if nothing is drawn."""
        return self._paths.get(source.path)

    def get_fingerprint(self, source: Source) -> str | None:
        """Extend the file's fingerprint with its drawing's path, which depends on other inputs."""
        fingerprint = get_file_fingerprint(source)
        return fingerprint and f"{fingerprint} {self.get_path(source)!r}"

    def prepare_directory(self, sources: Sequence[Source], guard: OverwriteGuard) -> None:
        """Create the output directory, or raise if `guard` forbids the drawing of any source."""
        if self._directory:
            for source in sources:
                guard.check_path(self._paths[source.path])
            self._directory.mkdir(parents=True, exist_ok=True)


def assign_drawing_paths(
    input_paths: Sequence[Path], output_directory: Path, suffix: str = ".jpg"
) -> dict[Path, Path]:
    """Map each input to an output path that differs, ignoring case, from all other paths."""
    output_directory, output_paths = output_directory.resolve(), {}
    used_paths = {str(path.resolve()).casefold() for path in input_paths}
    counters: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
    for input_path in input_paths:
        for number in counters[input_path.stem.casefold()]:
            stem = input_path.stem + f"-{number}" * (number > 1)
            output_paths[input_path] = output_directory / f"{stem}{DRAWING_MARKER}{suffix}"
            if (path_key := str(output_paths[input_path]).casefold()) not in used_paths:
                used_paths.add(path_key)
                break
    return output_paths


def save_drawing(
    image: bytes, draw_annotations: Callable[[Canvas], None], path: Path, guard: OverwriteGuard
) -> None:
    """Decode `image`, apply `draw_annotations` and write the result to `path` atomically."""
    canvas = Canvas.from_bytes(image, MIN_SIDE, MAX_SIDE)
    draw_annotations(canvas)
    with guard.replace_file(path) as temporary_path:
        canvas.image.save(temporary_path, quality=88, comment=MEDIA_COMMENT)
