"""Writers of small labelled datasets, and a reader that returns plain values."""

import json

import pytest
from PIL import ExifTags, Image

from sortline.core.errors import SortlineError
from sortline_training.datasets.boxes import read_box_dataset
from sortline_training.datasets.dataset import ReadOptions

CAN, BOTTLE = "易拉罐", "饮料瓶"
SIZE, BOX, ROW = (200, 100), (20, 10, 80, 50), "0.25 0.3 0.3 0.4"
TRAIN, VAL = {"a": [(CAN, BOX)], "b": []}, {"c": [(BOTTLE, BOX)]}


def write_text(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))


def write_image(path, size=SIZE, orientation=1):
    """Write a black image in which BOX is white."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image, exif = Image.new("RGB", SIZE), Image.Exif()
    image.paste("white", BOX)
    exif[ExifTags.Base.Orientation] = orientation
    image.resize(size).save(path, exif=exif)


def build_voc_xml(objects, size=SIZE):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format
    body = "".join(
        f"<object><name>{name}</name><bndbox>{box(*edges)}</bndbox></object>"
        for name, edges in objects
    )
    size_xml = "<width>{}</width><height>{}</height>".format(*size)
    return f"<annotation><filename>old.jpg</filename><size>{size_xml}</size>{body}</annotation>"


def build_coco_document(images, prefix=""):
    names = ["parent", CAN, BOTTLE]
    return {
        "categories": [{"id": 5 * index, "name": name} for index, name in enumerate(names)],
        "images": [
            {"id": index, "file_name": f"{prefix}{stem}.jpg", "width": 200, "height": 100}
            for index, stem in enumerate(images)
        ],
        "annotations": [
            {
                "id": index,
                "image_id": index,
                "category_id": 5 * names.index(name),
                "bbox": [20, 10, 60, 40],
            }
            for index, objects in enumerate(images.values())
            for name, _ in objects
        ],
    }


def write_dataset(root, images, labels, val="val"):
    """Write TRAIN and VAL. The path patterns take {split} and, except COCO labels, {stem}."""
    for split, part in ("train", TRAIN), (val, VAL):
        for stem, objects in part.items():
            write_image(root / images.format(split=split, stem=stem))
            path = root / labels.format(split=split, stem=stem)
            rows = "".join(f"{[CAN, BOTTLE].index(name)} {ROW}\r\n" for name, _ in objects)
            contents = {
                ".xml": build_voc_xml(objects),
                ".json": json.dumps(build_coco_document(part)),
                ".txt": rows,
            }
            write_text(path, contents[path.suffix.lower()])


def read_splits(path, **options):
    dataset = read_box_dataset(path, ReadOptions(**options))

    def list_objects(ground_truth):
        return [
            (dataset.classes[int(row[4])], tuple(row[:4].round().tolist())) for row in ground_truth
        ]

    return tuple(
        {image.path.stem: list_objects(image.ground_truth) for image in part}
        for part in (dataset.train, dataset.val)
    )


def read_error_message(path, **options):
    with pytest.raises(SortlineError) as exception_info:
        read_splits(path, **options)
    return str(exception_info.value).replace("\\", "/")
