"""A peer's pipeline with Sortline's graphs and decoding. It imports Sortline, so needs Python 3.14.

Each response also has the CPU time of decoding and of the graphs since the previous response.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from functools import wraps
from threading import Thread

import onnxruntime as ort
from PIL import Image, ImageFile

from benchmarks.peers.pipelines import Json, Pipeline, create_pipeline
from sortline.engine import executors
from sortline.inputs.images import SourceImage

TIMED_METHODS = {
    (ImageFile.ImageFile, "load"): "decode",
    (Image.Image, "resize"): "decode",
    (Image.Image, "tobytes"): "decode",
    (ort.InferenceSession, "run"): "graph",
}


class LikeForLikePipeline(Pipeline):
    """The pipeline of the job with `SourceImage`, or for a sort, Sortline's own `Sorter`."""

    def __init__(self, job: Json) -> None:
        self._stage_ms: Counter[str] = Counter()
        for (owner, method_name), stage in TIMED_METHODS.items():
            setattr(owner, method_name, self._add_timer(getattr(owner, method_name), stage))
        if job["task"] == "sort":
            self._predict_body = _load_sorter()
        else:
            pipeline = create_pipeline(job | {"sortline_path": None})
            pipeline.open_image, self._predict_body = SourceImage, pipeline.predict_body
        self._stage_ms.clear()

    def predict_body(self, body: bytes) -> Json:
        response = self._predict_body(body)
        stage_ms, self._stage_ms = self._stage_ms, Counter()
        return response | {"stage_ms": stage_ms}

    def _add_timer(self, method: Callable, stage: str) -> Callable:
        @wraps(method)
        def call_with_timer(*arguments: object, **options: object) -> object:
            start_time, result = time.thread_time(), method(*arguments, **options)
            self._stage_ms[stage] += 1000 * (time.thread_time() - start_time)
            return result

        return call_with_timer


def _load_sorter() -> Callable[[bytes], Json]:
    """Return a function that sorts an image with one thread, since a peer has a worker per core."""
    executors.read_cpu_quota = lambda: 1  # `get_cpu_count` caches it on the first call.
    from sortline.engine.devices import Device, PrecisionMode
    from sortline.jobs.backends import LocalSortBackend
    from sortline.schemas.sorting import SortOptions

    assert executors.get_cpu_count() == 1
    sorter = LocalSortBackend(None, Device.CPU, PrecisionMode.AUTO, ()).sorter
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()

    def sort_image(body: bytes) -> Json:
        future = asyncio.run_coroutine_threadsafe(sorter.sort_image(body, SortOptions()), loop)
        return future.result().model_dump()

    return sort_image
