"""Runs a job over its sources: concurrently, with results in input order, and resumably."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AbstractContextManager, aclosing
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol

from sortline.core.errors import ErrorCode, SortlineError
from sortline.jobs.checkpoint import CheckpointWriter, describe_changes
from sortline.jobs.plan import JobPlan
from sortline.jobs.sources import Source
from sortline.results.export import Flattener, export_results
from sortline.results.tables import Row

# An error with one of these statuses fails only its source. Any other, such as an unreachable
# server, would recur for every source and stops the run, as do those with `FATAL_ERROR_CODES`.
SOURCE_ERROR_STATUSES = (400, 413, 415, 422, 500, 504)
FATAL_ERROR_CODES = (
    ErrorCode.INVALID_PARAMETER,
    ErrorCode.UNKNOWN_CITY,
    ErrorCode.UNKNOWN_BIN,
)


class ProgressReporter(Protocol):
    """Receives a job's progress, for display on a terminal or elsewhere."""

    def report_message(self, message: str) -> None:
        """Report a status or error message, which may contain file names with any characters."""

    def track_sources(
        self, completed_count: int, total_count: int
    ) -> AbstractContextManager[Callable[[], None]]:
        """Return a context that yields the function to call after each source."""

    def track_video(self) -> AbstractContextManager[Callable[[float], None]]:
        """Return a context that yields the function to call with each frame's offset in seconds."""


class Job(Protocol):
    """Produces the results for each source of `plan`."""

    plan: JobPlan
    concurrency: int  # the maximum number of images in progress
    checkpoint_settings: dict[str, Any]  # a run resumes only if these are unchanged

    async def describe_models(self) -> dict[str, str]:
        """Return the current identifiers of the models and rules that determine the results."""

    def get_fingerprint(self, source: Source) -> str | None:
        """Return a value that changes with the results of `source`; None forbids their reuse."""

    def process_source(self, source: Source, reporter: ProgressReporter) -> AsyncGenerator[Row]:
        """Yield the results of `source`."""


class JobRunner:
    """Runs `job` once. An error of one source becomes a result; others raise `SortlineError`."""

    def __init__(self, job: Job, reporter: ProgressReporter) -> None:
        self._job, self._reporter = job, reporter
        self._initial_models: dict[str, str] | None = None  # set by a resumable run
        self._verified_origins = set[str]()

    async def stream_results(self, write_result: Callable[[Row], None]) -> int:
        """Pass each result to `write_result`, and return the number of sources with errors."""
        return await self._process_sources(self._job.plan.sources, write_result, lambda _: None)

    async def write_results(self, output_path: Path, flatten: Flattener) -> int:
        """Write all results to `output_path`, and return the number of sources with errors.

        An interrupted run is resumed if its settings, models and rules are unchanged.
        """
        job, report_message = self._job, self._reporter.report_message
        sources, guard = job.plan.sources, job.plan.guard
        self._initial_models = await job.describe_models()
        settings = job.checkpoint_settings | self._initial_models
        fingerprints = {source.key: job.get_fingerprint(source) for source in sources}
        with CheckpointWriter(output_path, settings, fingerprints, guard) as checkpoint:
            pending_sources = [source for source in sources if source.key not in checkpoint.entries]
            if completed_count := len(sources) - len(pending_sources):
                progress = f"{completed_count:,} of {len(sources):,} files are done"
                report_message(f"Resuming {output_path}: {progress}.")
            try:
                await self._process_sources(
                    pending_sources, checkpoint.write_result, checkpoint.mark_completed
                )
            except (SortlineError, OSError, asyncio.CancelledError) as error:
                if checkpoint.is_started and getattr(error, "code", "") != ErrorCode.MODELS_CHANGED:
                    report_message(f"{output_path} is unfinished. The same command resumes it.")
                raise
            checkpoint.check_results()
            export_results(checkpoint.read_results, flatten, output_path, guard)
            checkpoint.delete_files()
        failure_count = sum(entry.has_errors for entry in checkpoint.entries.values())
        totals = f"{len(sources):,} file(s), {failure_count:,} with errors"
        report_message(f"Wrote {output_path}: {totals}.")
        return failure_count

    async def _process_sources(
        self,
        sources: Sequence[Source],
        write_result: Callable[[Row], None],
        mark_completed: Callable[[str], None],
    ) -> int:
        failure_count, total_count = 0, len(self._job.plan.sources)
        with self._reporter.track_sources(total_count - len(sources), total_count) as advance:
            async with aclosing(self._schedule_sources(sources)) as scheduled_sources:
                async for source, results in scheduled_sources:
                    has_errors = False
                    async for result in results:
                        write_result(result)
                        has_errors |= "error" in result
                    mark_completed(source.key)
                    failure_count += has_errors
                    advance()
        return failure_count

    async def _schedule_sources(
        self, sources: Sequence[Source]
    ) -> AsyncGenerator[tuple[Source, AsyncIterator[Row]]]:
        """Yield each source's results in order. Only consecutive images run concurrently."""

        async def collect_results(source: Source) -> list[Row]:
            return [result async for result in self._generate_results(source)]

        async def await_results(task: asyncio.Task[list[Row]]) -> AsyncIterator[Row]:
            for result in await task:
                yield result

        for kind, group in groupby(sources, lambda source: source.kind):
            group_sources = list(group)
            tasks: deque[asyncio.Task[list[Row]]] = deque()
            try:
                for index, source in enumerate(group_sources):
                    if kind == "image":
                        images = group_sources[index + len(tasks) : index + self._job.concurrency]
                        tasks.extend(map(asyncio.create_task, map(collect_results, images)))
                        yield source, await_results(tasks.popleft())
                    else:
                        async with aclosing(self._generate_results(source)) as results:
                            yield source, results
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    async def _generate_results(self, source: Source) -> AsyncGenerator[Row]:
        try:
            async with aclosing(self._job.process_source(source, self._reporter)) as results:
                async for result in results:
                    await self._check_models_unchanged(source, result)
                    yield result
        except SortlineError as error:
            if _is_fatal(error):
                raise
            self._reporter.report_message(f"{source.name}: {error}")
            yield {"file": source.name, "error": str(error), "code": error.code}

    async def _check_models_unchanged(self, source: Source, result: Row) -> None:
        """Raise if a server's default models or rules have changed during a resumable run.

        A canary also produces new versions, so a new version only triggers the comparison.
        """
        versions = [result.get(name) for name in ("models", "rules_version", "version")]
        origin = source.key if source.kind == "table" else str(versions)
        if self._initial_models is None or origin in self._verified_origins:
            return
        if changes := describe_changes(self._initial_models, await self._job.describe_models()):
            message = (
                f"The run stopped because {'; '.join(changes)}. "
                "Restore the previous values to resume, or pass --force to restart."
            )
            raise SortlineError(ErrorCode.MODELS_CHANGED, message, 409)
        self._verified_origins.add(origin)


def _is_fatal(error: SortlineError) -> bool:
    if error.code == ErrorCode.FORBIDDEN_SITE:  # other sources may have other sites
        return False
    is_from_proxy = error.code == ErrorCode.UNEXPECTED_ANSWER and error.status != 413
    return (
        is_from_proxy
        or error.code in FATAL_ERROR_CODES
        or error.status not in SOURCE_ERROR_STATUSES
    )
