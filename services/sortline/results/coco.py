"""Exports boxes as a COCO file, for import into a labelling tool."""

from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

import orjson

from sortline import __version__
from sortline.results.tables import Row, RowReader


def write_coco(read_results: RowReader, path: Path, base_directory: Path) -> None:
    """Write sort or detection results to `path`, without holding them all in memory.

    An image below `base_directory` gets a `file_name` relative to it, as labelling tools expect.
    """
    categories: dict[str, Row] = {}

    def enumerate_images() -> Iterator[tuple[int, Row]]:
        return enumerate((result for result in read_results() if "error" not in result), 1)

    def generate_annotations() -> Iterator[Row]:
        annotation_ids = count(1)
        for image_id, result in enumerate_images():
            for detection in result["items" if "items" in result else "detections"]:
                name = detection.get("item") or detection["label"]
                category = {"id": len(categories) + 1, "name": name}
                category["supercategory"] = detection.get("material", "")
                x1, y1, x2, y2 = detection["box"]
                yield {
                    "id": next(annotation_ids),
                    "image_id": image_id,
                    "category_id": categories.setdefault(name, category)["id"],
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "area": (x2 - x1) * (y2 - y1),
                    "iscrowd": 0,
                    "segmentation": [],
                    "score": detection.get("confidence", detection.get("score")),
                }

    sections: dict[str, Iterable[Row]] = {
        "licenses": [],
        "images": (
            {"id": image_id, "file_name": _get_file_name(result, base_directory), **result["image"]}
            for image_id, result in enumerate_images()
        ),
        "annotations": generate_annotations(),
        "categories": categories.values(),  # populated while the annotations are written
        "errors": (result for result in read_results() if "error" in result),
    }
    with path.open("wb") as file:
        info = {"description": f"Model-labelled by Sortline {__version__}"}
        file.write(b'{"info":' + orjson.dumps(info))
        for key, entries in sections.items():
            file.write(b',\n"%s":[' % key.encode())
            for index, entry in enumerate(entries):
                file.write(b",\n" * (index > 0) + orjson.dumps(entry))
            file.write(b"]")
        file.write(b"}\n")


def _get_file_name(result: Row, base_directory: Path) -> str:
    path = Path(result["file"])
    if path.absolute().is_relative_to(base_directory):
        path = path.absolute().relative_to(base_directory)
    return path.as_posix()
