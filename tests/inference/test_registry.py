import asyncio

import pytest

from sortline.artifacts.store import ModelStore
from sortline.core.errors import SortlineError
from sortline.core.storage import ObjectStorage
from sortline.engine.devices import Device, PrecisionMode
from sortline.inference import registry as registry_module
from sortline.inference.local_model import LocalModel
from sortline.inference.registry import MAX_INACTIVE_VERSIONS, ModelRegistry
from sortline.inference.requests import InferenceRequest
from sortline.schemas.inference import InferenceOptions
from tests.classifiers import RED, create_grid_image, predict_image, publish_colour_model
from tests.images import draw_scene, encode_image

DETECTOR = "waste-detector"


def test_registry_evicts_least_recently_used_versions_but_not_the_default(tmp_path):
    version_count = MAX_INACTIVE_VERSIONS + 3
    versions = [publish_colour_model(tmp_path).manifest.version for _ in range(version_count)]
    (store := ModelStore(str(tmp_path))).set_default("colours", "1")
    registry = ModelRegistry(store, ["colours"])

    async def load_versions():
        default_model = await registry.get_model("colours")
        for version in versions:
            assert (await registry.get_model("colours", version)).manifest.version == version
        for version in "", "1":
            assert await registry.get_model("colours", version) is default_model

    asyncio.run(load_versions())
    assert {version for _, version in registry.loaded} == {"1", *versions[-MAX_INACTIVE_VERSIONS:]}


def test_fp32_graph_is_loaded_once_on_first_use(tmp_path, monkeypatch):
    store, image = ModelStore(str(tmp_path)), draw_scene()
    model = ModelRegistry(store, [DETECTOR], Device.CPU).defaults[DETECTOR]
    int8_result = predict_image(model, image)
    assert list(model.graphs) == ["int8"]
    fp32_model = LocalModel(store.open(DETECTOR), Device.CPU, precision_mode=PrecisionMode.FP32)
    expected = predict_image(fp32_model, image)
    paths = record_reads(monkeypatch)

    async def predict_concurrently():
        request = InferenceRequest(encode_image(image, "PNG"), InferenceOptions(precision="fp32"))
        return await asyncio.gather(*(model.predict(request) for _ in range(3)))

    results = [
        result.model_dump(exclude_unset=True) for result in asyncio.run(predict_concurrently())
    ]
    assert results == [expected] * 3 and expected != int8_result
    assert paths == [f"{DETECTOR}/{model.manifest.version}/model.onnx"]


def test_fp32_graph_is_loaded_at_startup_when_preloaded(tmp_path):
    store = ModelStore(str(tmp_path))
    registry = ModelRegistry(store, [DETECTOR], Device.CPU, preload_fp32=[DETECTOR])
    assert list(registry.defaults[DETECTOR].graphs) == ["int8", "fp32"]


def test_classifier_rejects_precision_option_without_loading_fp32_graph(tmp_path):
    artifact = publish_colour_model(tmp_path)
    files = dict.fromkeys(["model.onnx", "model.int8.onnx"], artifact.read("model.onnx"))
    (store := ModelStore(str(tmp_path))).publish(artifact.manifest, files)
    model = asyncio.run(ModelRegistry(store, ["colours"], Device.CPU).get_model("colours", "2"))
    with pytest.raises(SortlineError, match="does not take precision"):
        predict_image(model, create_grid_image([RED]), precision="fp32")
    assert list(model.graphs) == ["int8"]


def test_polling_reads_only_default_pointers_and_finds_new_models(tmp_path, monkeypatch):
    monkeypatch.setattr(registry_module, "POLL_SECONDS", 0.01)
    monkeypatch.setattr("sortline.artifacts.store.SHIPPED_DIRECTORY", tmp_path / "shipped")
    artifact = publish_colour_model(tmp_path / "store")
    (store := ModelStore(str(tmp_path / "store"))).set_default("colours", "1")
    registry, paths = ModelRegistry(store), record_reads(monkeypatch)

    async def poll_until(condition):
        task = asyncio.create_task(registry.run())
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.01)
        task.cancel()

    asyncio.run(poll_until(lambda: len(paths) >= 5))
    assert set(paths) == {"colours/default.json"}
    manifest = artifact.manifest.model_copy(update={"name": "added"})
    store.publish(manifest, {"model.onnx": artifact.read("model.onnx")})
    store.set_default("added", "1")
    asyncio.run(poll_until(lambda: "added" in registry.defaults))


def record_reads(monkeypatch):
    """Return a list to which every later `ObjectStorage.read` appends its path."""
    paths, original_read = [], ObjectStorage.read

    def read_and_record(storage, path):
        paths.append(path)
        return original_read(storage, path)

    monkeypatch.setattr(ObjectStorage, "read", read_and_record)
    return paths
