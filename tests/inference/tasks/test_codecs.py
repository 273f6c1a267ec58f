import asyncio
import json

import pytest

from sortline.inference.local_model import LocalModel
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.lookup import get_task_class
from sortline.inputs.tables import build_table_from_objects
from sortline.schemas.inference import InferenceOptions
from tests.classifiers import publish_colour_model
from tests.images import encode_can_image
from tests.regressors import READING, publish_regressors

IMAGE = encode_can_image()
TABLE = build_table_from_objects([READING, READING | {"staple": "wool"}])


@pytest.mark.parametrize(
    ("name", "inference_request", "result_field"),
    [
        ("waste-detector", InferenceRequest(IMAGE), "detections"),
        ("colours", InferenceRequest(IMAGE, InferenceOptions(boxes="0,0,90,90")), "crops"),
        ("colours", InferenceRequest(IMAGE, InferenceOptions(tiles=2)), "tiles"),
        ("meter", InferenceRequest(table=TABLE), "predictions"),
    ],
)
def test_codec_round_trip_preserves_response_json(tmp_path, name, inference_request, result_field):
    store = publish_regressors(tmp_path)
    publish_colour_model(tmp_path)
    store.set_default("colours", "1")
    model = LocalModel(store.open(name))
    codec, metadata = get_task_class(model.manifest).codec, {"request_id": "abc"}
    result = asyncio.run(model.predict(inference_request))
    decoded_result = codec.decode(model.manifest, codec.encode(result))
    response = json.loads(codec.to_json(result, metadata))
    assert json.loads(codec.to_json(decoded_result, metadata)) == response
    assert (response["request_id"], response["model"]) == ("abc", name)
    assert response[result_field] and "litter" not in response
