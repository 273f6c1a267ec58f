"""A null `litter` over the Open Inference Protocol, whose BOOL tensors have no null."""

import numpy as np
import pytest
import tritonclient.grpc as triton
from PIL import Image
from tritonclient.utils import InferenceServerException

from tests.images import encode_image


def infer_dark_image(server, output_names, model="water-surface", **parameters):
    image = triton.InferInput("image", [1], "BYTES")
    image.set_data_from_numpy(np.array([encode_image(Image.new("RGB", (640, 480)))], object))
    outputs = [triton.InferRequestedOutput(name) for name in output_names]
    with triton.InferenceServerClient(server.grpc) as client:
        return client.infer(model, [image], outputs=outputs, parameters=parameters)


@pytest.mark.parametrize("output_names", [[], ["litter", "reason", "warnings"]])
def test_null_litter_is_returned_with_reason_and_warnings(server, output_names):
    result = infer_dark_image(server, output_names)
    assert result.as_numpy("reason").tolist() == [b"unfamiliar"]
    assert result.as_numpy("warnings").tolist() == [b"dark"]


@pytest.mark.parametrize("parameters", [{}, {"tiles": 2}, {"boxes": "0,0,300,300"}])
def test_null_litter_raises_when_reason_output_is_not_requested(server, parameters):
    with pytest.raises(InferenceServerException, match=r"`litter` is unknown \(dark\)"):
        infer_dark_image(server, ["litter", "confidence"], **parameters)


def test_litter_is_false_when_classifier_has_no_litter_labels(server):
    assert infer_dark_image(server, ["litter"], "waste-item").as_numpy("litter").tolist() == [False]
