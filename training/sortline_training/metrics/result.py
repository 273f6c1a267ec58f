"""The result of an evaluation, and concurrent inference over a dataset."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import track

from sortline.engine.executors import get_cpu_count
from sortline.schemas.manifest import Precision, Scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class EvaluationResult:
    """A model's scores on one dataset, and a function that draws its plot."""

    scores: Scores
    plot: Callable[[Axes], None] | None = None

    def replace_precision(self, precision: Precision) -> EvaluationResult:
        """Return a copy whose scores record the graph's `precision`."""
        return replace(self, scores=self.scores.model_copy(update={"precision": precision}))


async def map_concurrently[Input, Output](
    function: Callable[[Input], Awaitable[Output]], inputs: Sequence[Input]
) -> list[Output]:
    """Apply `function` to `inputs`, at most four at a time, and return the outputs in order."""
    semaphore = asyncio.Semaphore(min(get_cpu_count(), 4))

    async def call_with_limit(value: Input) -> Output:
        async with semaphore:
            return await function(value)

    tasks = [asyncio.create_task(call_with_limit(value)) for value in inputs]
    return [
        await task
        for task in track(tasks, "Evaluating", console=Console(stderr=True), transient=True)
    ]
