"""Pascal VOC: one XML file per image, with boxes in pixels."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sortline.inputs.cells import is_ambiguous_number
from sortline_training.datasets.box_formats.file_index import (
    FileIndex,
    LabelFileError,
    get_image_stem,
)
from sortline_training.datasets.box_formats.image_lookup import (
    ImageReference,
    choose_image_name,
    find_images,
)
from sortline_training.datasets.box_formats.labels import (
    Annotation,
    AnnotationError,
    BoxAnnotation,
    ImageAnnotations,
    LabelSet,
    apply_rotation,
    collect_labels,
)
from sortline_training.datasets.dataset import ErrorCollector

# The split of each list in ImageSets/Main. A later list overrides an earlier one.
SPLIT_LISTS = {"trainval": "train", "test": "test", "train": "train", "val": "val"}
SPLIT_LIST_DIRECTORIES = ("main", "imagesets")
BOX_TAGS = ("xmin", "ymin", "xmax", "ymax")


class _Document(NamedTuple):
    objects: list[Annotation]
    image_name: str = ""
    size: tuple[float, float] | None = None


def find_label_files(index: FileIndex) -> list[Path]:
    """Return all XML files, if any is named after an image or is in `Annotations`."""
    files = index.list_files(".xml")
    is_voc = any(
        file.parent.name.lower() == "annotations"
        or index.get_images_by_stem(get_image_stem(file.stem))
        for file in files
    )
    return files if is_voc else []


def read_labels(index: FileIndex, files: list[Path], errors: ErrorCollector) -> LabelSet:
    """Read the VOC `files`. Entries of split lists that have no file are added to `errors`."""
    listed_splits = _read_split_lists(index, {file.stem for file in files}, errors)
    documents = [_read_document(index, file) for file in files]
    references = [
        ImageReference(choose_image_name(index, file, document.image_name), file)
        for file, document in zip(files, documents, strict=True)
    ]
    images = [
        ImageAnnotations(
            str(file),
            image_paths,
            listed_splits.get(file.stem) or index.get_split(file),
            document.objects,
            document.size,
        )
        for file, document, image_paths in zip(
            files, documents, find_images(index, references), strict=True
        )
    ]
    return LabelSet("Pascal VOC", sorted(collect_labels(images)), images)


def _read_split_lists(index: FileIndex, stems: set[str], errors: ErrorCollector) -> dict[str, str]:
    """Return the split of each stem that a list in ImageSets names."""
    list_files = [
        file
        for file in index.list_files(".txt")
        if file.parent.name.lower() in SPLIT_LIST_DIRECTORIES
    ]
    splits = {}
    for list_name, split in SPLIT_LISTS.items():
        for file in (file for file in list_files if file.stem.lower() == list_name):
            for line in filter(None, map(str.strip, index.read_text(file).splitlines())):
                stem = line if line in stems else get_image_stem(line)
                splits[stem] = split
                if stem not in stems:
                    errors.add_error(file, f"{stem} is listed, but there is no {stem}.xml")
    return splits


def _read_document(index: FileIndex, file: Path) -> _Document:
    try:
        root = _parse_xml(index, file)
    except LabelFileError as error:
        return _Document([AnnotationError(str(file), error.reason)])
    image_name = root.findtext("filename", "").strip()
    try:
        width, height = (_parse_number(root, f"size/{side}", "0") for side in ("width", "height"))
    except ValueError:
        return _Document([AnnotationError(str(file), "<size> is not numeric")], image_name)
    objects = [
        _parse_object(f"{file}, object {number}", element)
        for number, element in enumerate(root.findall("object"), 1)
    ]
    return _Document(objects, image_name, (width, height))


def _parse_xml(index: FileIndex, file: Path) -> Element:
    """Return the root element, with all tags in lower case and without namespaces."""
    try:
        root = ElementTree.fromstring(index.read_text(file).lstrip())
    except ElementTree.ParseError as error:
        raise LabelFileError(file, f"the file is not valid XML ({error})") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise LabelFileError(file, "the root element is not a Pascal VOC <annotation>")
    return root


def _parse_object(location: str, element: Element) -> Annotation:
    if not (label := element.findtext("name", "").strip()):
        return AnnotationError(location, "<name> is missing")
    try:
        x1, y1, x2, y2 = (_parse_number(element, f"bndbox/{tag}") for tag in BOX_TAGS)
    except ValueError:
        message = "<bndbox> needs numbers in <xmin>, <ymin>, <xmax> and <ymax>"
        return AnnotationError(location, message)
    try:  # CVAT writes the unrotated box, and the angle in degrees as an attribute.
        rotation = _parse_number(element, "attributes/attribute[name='rotation']/value", "0")
        return apply_rotation(BoxAnnotation(location, label, (x1, y1, x2, y2)), rotation)
    except ValueError:
        return AnnotationError(location, "the attribute `rotation` is not a finite number")


def _parse_number(element: Element, path: str, default: str = "") -> float:
    """Parse the text at `path`. Some tools write the decimal comma of their locale."""
    text = element.findtext(path, "").strip() or default
    return float(text if is_ambiguous_number(text) else text.replace(",", "."))
