import asyncio

from sortline.artifacts.store import SHIPPED_DIRECTORY, ModelStore
from sortline.engine.devices import PrecisionMode
from sortline.inference.local_model import LocalModel
from sortline.inference.requests import InferenceRequest
from sortline.schemas.sorting import SortOptions
from sortline.sorting.detector_passes import DetectorPasses
from tests.images import draw_scene, encode_image


class CountingDetector(LocalModel):
    request_count = 0

    async def predict(self, request):
        self.request_count += 1
        return await super().predict(request)


def test_high_detail_audit_gets_both_passes_from_one_detector_run():
    artifact = ModelStore(str(SHIPPED_DIRECTORY)).open("waste-detector")
    detector = CountingDetector(artifact, precision_mode=PrecisionMode.FP32)
    scene = draw_scene().copy()
    scene.paste(scene.reduce(5), (0, 0))
    request = InferenceRequest(encode_image(scene))

    async def run_passes(**options):
        passes = DetectorPasses(detector, request, SortOptions(detail="high", **options))
        first_pass = await passes.detect_objects()
        return first_pass, await passes.detect_small_objects(first_pass)

    actual = asyncio.run(run_passes(bin="recyclable"))
    assert detector.request_count == 1
    assert actual == asyncio.run(run_passes())
    assert detector.request_count == 3 and actual[0].detections
