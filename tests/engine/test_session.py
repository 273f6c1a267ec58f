from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sortline.artifacts.store import ModelStore
from sortline.engine.session import CpuSession, Graph
from sortline.inference.tasks.base import create_example_image


def test_concurrent_runs_match_sequential_runs(tmp_path):
    artifact = ModelStore(str(tmp_path)).open("aggregate-grade", "demo")
    example = create_example_image(artifact.manifest.spec.size)
    session = CpuSession(Graph(artifact.read("model.onnx")), [example])
    images = [np.roll(example, 9 * index, 2) for index in range(12)]
    sequential_outputs = [session.run(image)["familiarity"] for image in images]
    with ThreadPoolExecutor(4) as pool:
        concurrent_outputs = [outputs["familiarity"] for outputs in pool.map(session.run, images)]
    assert len(np.unique(sequential_outputs)) == len(images)
    assert np.allclose(sequential_outputs, concurrent_outputs, rtol=1e-5)
