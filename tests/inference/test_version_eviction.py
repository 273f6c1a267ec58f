"""The registry's memory use as versions accumulate."""

import asyncio
import gc
import weakref

from sortline.inference.registry import MAX_INACTIVE_VERSIONS, ModelRegistry
from tests.regressors import publish_regressors


def test_inactive_versions_beyond_limit_are_garbage_collected(tmp_path):
    store = publish_regressors(tmp_path)
    artifact, models = store.open("meter"), ModelRegistry(store, ["meter"])

    async def load_new_version():
        published = store.publish(artifact.manifest, {"model.onnx": artifact.read("model.onnx")})
        return weakref.ref(await models.get_model("meter", published.manifest.version))

    references = [asyncio.run(load_new_version()) for _ in range(20)]
    gc.collect()
    assert sum(reference() is not None for reference in references) == MAX_INACTIVE_VERSIONS
