"""Validation and fingerprinting of image files, and the names of split directories."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from sortline.artifacts.store import compute_sha256
from sortline.core.box_types import Size
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inputs.images import SourceImage
from sortline_training.datasets.dataset import ErrorCollector, ReadOptions

# The suffixes that tiling and labelling tools append to the stem of the source image.
DERIVED_SUFFIX = re.compile(
    r"""( _(jpe?g|png)\.rf\.\w+
        | [-_](tile|crop|patch|aug)[-_]?[\d_-]+
        | [-_]r\d+[-_]?c\d+
        | (?<=\d)_box\d+
        | (?<=\d{3})(_(0|[1-9]\d{0,3})){2}  # a tile's corner, after an image number
        )$""",
    re.IGNORECASE | re.VERBOSE,
)

SPLIT_PATTERNS = {
    "train": "train|training|训练",
    "val": "val|valid|validation|验证",
    "test": "test|testing|测试",
}


@dataclass(frozen=True)
class ImageFile:
    """An image file that is known to decode. `size` has the EXIF orientation applied."""

    path: Path
    size: Size
    digest: str
    group_keys: frozenset[str]

    def load_image(self, size: Size | None = None) -> Image.Image:
        """Decode at `size` with the serving code, so that training gets identical pixels."""
        image = SourceImage(self.path.read_bytes())
        return Image.fromarray(image.crop_and_resize([image.clip_box(None)], size or self.size)[0])


def inspect_image(path: Path, options: ReadOptions, errors: ErrorCollector) -> ImageFile | None:
    """Decode and fingerprint `path`. If it is invalid, add to `errors` and return None."""
    try:
        data = path.read_bytes()
        image = SourceImage(data)
        (thumbnail,) = image.crop_and_resize([image.clip_box(None)], (9, 8))
    except (SortlineError, OSError) as error:
        errors.add_error(path, str(error))
        return None
    grey = thumbnail.mean(2)
    source_stem = DERIVED_SUFFIX.sub("", path.stem)
    group_keys = {f"source {path.parent / source_stem}"}
    if source_stem != path.stem:  # the tiles of one image can be in several class directories
        group_keys.add(f"tile of {source_stem}")
    # The difference hash matches resized and re-encoded copies, but is noise on a flat image.
    if grey.std() > 8:
        group_keys.add(f"dhash {np.packbits(np.diff(grey) > 1).tobytes().hex()}")
    if options.group:
        if not (match := _compile_group_pattern(options.group).search(path.as_posix())):
            errors.add_error(path, f"the path does not match --group {options.group}")
            return None
        group_keys.add(f"group {match[match.lastindex or 0]}")
    return ImageFile(path, (image.width, image.height), compute_sha256(data), frozenset(group_keys))


def find_split_directories(directory: Path) -> tuple[list[Path], list[Path]]:
    """Return the training and validation directories, or `[directory], []` if it has no split."""
    children = sorted(child for child in directory.iterdir() if child.is_dir())
    train, val, test = (
        [child for child in children if parse_split_name(child.name) == split]
        for split in SPLIT_PATTERNS
    )
    return (train, val or test) if train else ([directory], [])


def parse_split_name(*words: str) -> str | None:
    """Return `train`, `val` or `test` for the first of `words` that names a split, else None."""
    for word in words:
        for split, pattern in SPLIT_PATTERNS.items():
            if re.fullmatch(rf"(?i)({pattern})[-_ ]?(\d*|images|set|data|集)", word):
                return split
    return None


def _compile_group_pattern(group: str) -> re.Pattern[str]:
    try:
        return re.compile(group)
    except re.error as error:
        raise SortlineError(
            ErrorCode.INVALID_PARAMETER, f"For images, --group is a regular expression: {error}."
        ) from None
