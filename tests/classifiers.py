"""A minimal colour classifier with predictable outputs, and helpers to build image datasets."""

import asyncio
import io
from datetime import UTC, datetime

import numpy as np
import onnx
from PIL import Image

from sortline.artifacts.store import ModelStore
from sortline.inference.local_model import LocalModel
from sortline.inference.requests import InferenceRequest
from sortline.schemas.inference import InferenceOptions
from sortline.schemas.manifest import ClassifySpec, Manifest
from sortline_training.graph_builder import GraphBuilder

RED, GREEN, BLUE, BLACK = (200, 0, 0), (0, 200, 0), (0, 0, 200), (1, 1, 1)


def create_colour_model(directory, labels=("red", "green", "blue"), **spec_fields):
    return LocalModel(publish_colour_model(directory, labels, **spec_fields))


def publish_colour_model(directory, labels=("red", "green", "blue"), **spec_fields):
    """Publish a classifier whose scores are the normalised RGB means. Dark input is unfamiliar."""
    graph = GraphBuilder("photos", onnx.TensorProto.UINT8, ["batch", 8, 8, 3])
    pixels = graph.add_op("Cast", "photos", to=onnx.TensorProto.FLOAT)
    means = graph.add_op("ReduceMean", pixels, np.array([1, 2]), keepdims=0)
    outputs = {
        "scores": graph.add_op("LpNormalization", means, p=1),
        "familiarity": graph.add_op("ReduceMax", means, np.array([1]), keepdims=0),
    }
    manifest = Manifest(
        name="colours",
        version="draft",
        family="water-surface",
        recipe="default",
        created=datetime.now(UTC),
        trained_on="real",
        spec=ClassifySpec(labels=labels, size=(8, 8), **{"min_familiarity": 40} | spec_fields),
        files={},
        scores={},
        data=[],
        settings={},
        seed=0,
        libraries={},
    )
    files = {"model.onnx": graph.build_model(outputs).SerializeToString()}
    return ModelStore(str(directory)).publish(manifest, files)


def create_grid_image(*rows):
    """Return an image of 100-pixel squares. Each of `rows` is a list of RGB colours."""
    return Image.fromarray(np.array(rows, np.uint8).repeat(100, 0).repeat(100, 1))


def predict_image(model, image, **options):
    """Run `model` on a PIL image, and return the fields of the JSON response."""
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=0)
    request = InferenceRequest(file.getvalue(), InferenceOptions(**options))
    return asyncio.run(model.predict(request)).model_dump(exclude_unset=True)


def save_class_images(directory, images_by_class):
    """Write a dataset with one subdirectory per class, and return `directory`."""
    for name, images in images_by_class.items():
        (directory / name).mkdir(parents=True)
        for index, image in enumerate(images):
            image.save(directory / name / f"{index}.png")
    return directory
