"""A registry entry: one model version, with its loaded graphs keyed by precision."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from sortline.engine.devices import PrecisionMode
from sortline.inference.local_model import LocalModel
from sortline.inference.predictor import InferenceResult
from sortline.inference.requests import InferenceRequest
from sortline.schemas.manifest import Precision

# Separate from the default executor, so that a hanging store cannot block request handling.
STORE_EXECUTOR = ThreadPoolExecutor(4, "store")


class RegisteredModel:
    """A `Predictor` that routes each request to the graph for its `precision` option.

    Args:
        load_graph: Loads the version's graph for a precision mode. It may block.
        precision_mode: Selects the default graph, which the constructor loads.
        preload_fp32: Also load the graph for `precision=fp32` now, rather than on first use.
    """

    def __init__(
        self,
        load_graph: Callable[[PrecisionMode], LocalModel],
        precision_mode: PrecisionMode,
        preload_fp32: bool,
    ) -> None:
        self._load_graph, self._load_lock = load_graph, asyncio.Lock()
        default_graph = load_graph(precision_mode)
        self.manifest, self.digest = default_graph.manifest, default_graph.digest
        self.device, self.precision = default_graph.device, default_graph.precision
        self.graphs: dict[Precision, LocalModel] = {self.precision: default_graph}
        self._has_fp32_alternative = (
            self.precision == "int8" and "precision" in default_graph.task.option_names
        )
        if preload_fp32 and self._has_fp32_alternative:
            self.graphs["fp32"] = load_graph(PrecisionMode.FP32)

    async def predict(self, request: InferenceRequest) -> InferenceResult:
        """Run the model. Raise `SortlineError` if that fails or the graph cannot be loaded."""
        if not (request.options.precision and self._has_fp32_alternative):
            return await self.graphs[self.precision].predict(request)
        if "fp32" not in self.graphs:
            # Shielded, so that the load completes even if the client disconnects.
            await asyncio.shield(self._load_fp32_graph())
        return await self.graphs["fp32"].predict(request)

    async def _load_fp32_graph(self) -> None:
        async with self._load_lock:
            if "fp32" not in self.graphs:
                self.graphs["fp32"] = await run_in_store_executor(
                    self._load_graph, PrecisionMode.FP32
                )


async def run_in_store_executor[T](function: Callable[..., T], *arguments: object) -> T:
    """Return `function(*arguments)`, called on a thread that may block on the model store."""
    return await asyncio.wrap_future(STORE_EXECUTOR.submit(function, *arguments))
