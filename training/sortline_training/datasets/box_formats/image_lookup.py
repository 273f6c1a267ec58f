"""Resolution of the image paths that label files declare.

A declared path is often from another computer, or has the suffix from before a conversion, so
images are looked up by stem. Stems repeat across batches and rendered copies, so the directory is
chosen first, for all references that share one. An image that is absent from that directory is
missing: it is never replaced by a file of the same name from another directory.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from sortline.core.text import normalize_text
from sortline_training.datasets.box_formats.file_index import FileIndex, get_image_stem

IMAGE_DIRECTORIES = ("images", "jpegimages")
LABEL_DIRECTORIES = ("annotations", "labels")


class ImageReference(NamedTuple):
    """An image path as a label file declares it."""

    declared_path: str
    label_file: Path


class _Context(NamedTuple):
    """What a group of references implies about the directory of its images."""

    declared_directory: PureWindowsPath
    all_declared_directories: frozenset[PureWindowsPath]  # in the same label file
    label_directory: Path
    split: str | None


def choose_image_name(index: FileIndex, label_file: Path, declared_path: str) -> str:
    """Return the image name for a label file that describes one image.

    Images and label files are renamed in pairs, which leaves `declared_path` stale. It is used
    only if it agrees with the name of `label_file`, or if no image has that name.
    """
    stem = get_image_stem(label_file.stem)
    if declared_path and (
        get_image_stem(declared_path) == stem or not index.get_images_by_stem(stem)
    ):
        return PureWindowsPath(declared_path).name
    return label_file.stem


def find_images(
    index: FileIndex, references: Sequence[ImageReference], split: str | None = None
) -> list[list[Path]]:
    """Return the matching images for each reference: none if missing, several if ambiguous.

    `split` is the split that the label file's name implies, if any.
    """
    declared_directories = defaultdict(set)
    for declared_path, label_file in references:
        declared_directories[label_file].add(PureWindowsPath(declared_path).parent)
    file_directories = {file: frozenset(paths) for file, paths in declared_directories.items()}

    candidates_by_context: dict[_Context, dict[ImageReference, list[Path]]] = defaultdict(dict)
    for reference in references:
        declared_path, label_file = reference
        directory_split = index.get_split(label_file)
        context = _Context(
            PureWindowsPath(declared_path).parent,
            file_directories[label_file],
            label_file.parent,
            directory_split or split,
        )
        candidates_by_context[context][reference] = [
            image
            for image in index.get_images_by_stem(get_image_stem(declared_path))
            if not directory_split or index.get_split(image) in (directory_split, None)
        ]

    selector = _DirectorySelector(index, {file.parent for file in file_directories})
    matches = {}
    for context, candidates in candidates_by_context.items():
        directories = {image.parent for images in candidates.values() for image in images}
        directories = selector.select_directories(context, directories)
        for reference, images in candidates.items():
            eligible_images = [image for image in images if image.parent in directories]
            matches[reference] = _select_images(reference, eligible_images)
    return [matches[reference] for reference in references]


class _DirectorySelector:
    """Selects the directories that can hold the images of a group of references."""

    def __init__(self, index: FileIndex, label_directories: set[Path]) -> None:
        self._index = index
        self._label_paths = {path: self._normalize_label_path(path) for path in label_directories}
        self._stems: dict[Path, set[str]] = defaultdict(set)
        for image in index.images:
            self._stems[image.parent].add(normalize_text(image.stem))
        self._directories_by_name = defaultdict(set)
        for directory in self._stems:
            self._directories_by_name[directory.absolute().name.casefold()].add(directory)

    def select_directories(self, context: _Context, candidates: set[Path]) -> set[Path]:
        """Return those of `candidates` that fit `context` best and fit no other context better."""
        declared_directory = context.declared_directory
        label_path = self._label_paths[context.label_directory]
        named_directories = self._directories_by_name[declared_directory.name.casefold()]
        best_directories = _select_best(
            candidates | named_directories,
            lambda directory: (
                _count_matching_names(declared_directory, directory),
                self._compute_proximity(label_path, directory),
            ),
        )
        directories = {path for path in best_directories if not self._is_claimed(path, context)}
        directories = self._drop_shadowed(
            directories, lambda path: self._index.get_split(path / "_") == context.split
        )
        return self._drop_shadowed(
            directories,
            lambda path: (
                path == context.label_directory
                or not set(self._get_names(path)).isdisjoint(IMAGE_DIRECTORIES)
            ),
        )

    def _is_claimed(self, directory: Path, context: _Context) -> bool:
        """Return whether `directory` fits another declared or label directory better."""
        match_count = _count_matching_names(context.declared_directory, directory)
        if any(
            other.anchor == context.declared_directory.anchor
            and _count_matching_names(other, directory) > match_count
            for other in context.all_declared_directories
        ):
            return True
        proximity = self._compute_proximity(self._label_paths[context.label_directory], directory)
        return not match_count and any(
            self._compute_proximity(label_path, directory) > proximity
            for label_path in self._label_paths.values()
        )

    def _drop_shadowed(
        self, directories: set[Path], is_preferred: Callable[[Path], bool]
    ) -> set[Path]:
        """Drop each other directory that repeats a stem of a preferred directory."""
        preferred = set(filter(is_preferred, directories))
        preferred_stems = set().union(*(self._stems[path] for path in preferred))
        return preferred | {
            path for path in directories if self._stems[path].isdisjoint(preferred_stems)
        }

    def _compute_proximity(self, label_path: Sequence[str], directory: Path) -> tuple[int, int]:
        """Count the shared parents (`a/labels`, `a/images`) and tails (`labels/a`, `images/a`)."""
        names = self._get_names(directory)
        return _count_common(label_path, names), _count_common(label_path[::-1], names[::-1])

    def _normalize_label_path(self, directory: Path) -> list[str]:
        return [name for name in self._get_names(directory) if name not in LABEL_DIRECTORIES]

    def _get_names(self, directory: Path) -> list[str]:
        return [name.casefold() for name in directory.parts[len(self._index.root.parts) :]]


def _select_images(reference: ImageReference, images: list[Path]) -> list[Path]:
    """Return the `images` that match `reference` best, with one path for each distinct content."""
    if len(images) < 2:
        return images
    declared_path = PureWindowsPath(reference.declared_path)
    declared_directory = reference.label_file.parent.joinpath(*declared_path.parent.parts)
    best_images = _select_best(
        images,
        lambda image: (
            image.parent == declared_directory,
            image.stem == get_image_stem(reference.declared_path),
            image.name.casefold() == declared_path.name.casefold(),
        ),
    )
    return sorted({image.read_bytes(): image for image in reversed(best_images)}.values())


def _select_best(paths: Iterable[Path], key: Callable[[Path], Any]) -> list[Path]:
    """Return all `paths` that have the maximum `key`."""
    ranks = {path: key(path) for path in paths}
    best_rank = max(ranks.values(), default=None)
    return [path for path, rank in ranks.items() if rank == best_rank]


def _count_matching_names(declared_directory: PureWindowsPath, directory: Path) -> int:
    """Count the trailing components that both paths share, ignoring letter case."""
    declared_names = map(str.casefold, reversed(declared_directory.parts))
    return _count_common(declared_names, map(str.casefold, reversed(directory.absolute().parts)))


def _count_common(first: Iterable[str], second: Iterable[str]) -> int:
    """Return the length of the common prefix of `first` and `second`."""
    return sum(takewhile(bool, map(operator.eq, first, second, strict=False)))
