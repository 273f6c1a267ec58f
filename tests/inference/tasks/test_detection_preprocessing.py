"""The input tensors of the shipped detector."""

import numpy as np
from PIL import Image

from sortline.artifacts.store import SHIPPED_DIRECTORY, ModelStore
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.lookup import create_task
from sortline.schemas.inference import InferenceOptions
from sortline_training.datasets.boxes import LabelledImage
from tests.images import (
    draw_scene,
    encode_image,
    encode_with_orientation,
)

DETECTOR = "waste-detector"


def test_training_and_serving_preprocessing_produce_identical_tensor(tmp_path):
    red = Image.new("RGB", (640, 480), "red")
    task = create_task(ModelStore(str(SHIPPED_DIRECTORY)).open(DETECTOR).manifest)
    for data in (
        encode_image(red, "PNG"),
        encode_with_orientation(red.rotate(90, expand=True), 6),
        encode_image(draw_scene()),
    ):
        (path := tmp_path / "image").write_bytes(data)
        ((serving_tensor,),) = task.prepare(InferenceRequest(data, InferenceOptions())).inputs
        training_image = LabelledImage(
            path, (640, 480), "", frozenset(), np.zeros((0, 5), np.float32)
        )
        assert np.array_equal(
            training_image.load_image(serving_tensor.shape[1::-1]), serving_tensor
        )
        assert (serving_tensor[0, 0].argmax() == 0) or data == encode_image(draw_scene())


def test_preprocessed_shape_is_among_warmup_shapes_for_any_image_size():
    task = create_task(ModelStore(str(SHIPPED_DIRECTORY)).open(DETECTOR).manifest)
    for size in np.random.default_rng(0).integers(1, 900, (30, 2)).tolist():
        (batch,) = task.prepare(
            InferenceRequest(encode_image(Image.new("L", size)), InferenceOptions())
        ).inputs
        assert batch.shape in {example.shape for example in task.create_examples()}
