"""Runs a batch job from the command line: progress display, result output and exit status."""

import asyncio
import sys
from collections.abc import Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NoReturn

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from sortline.cli.output import format_printable, open_result_writer
from sortline.client import AsyncClient
from sortline.core.errors import ErrorCode, SortlineError
from sortline.jobs.runner import Job, JobRunner, ProgressReporter
from sortline.jobs.sources import InvalidSourceError
from sortline.results.export import Flattener

EX_TEMPFAIL = 75  # from sysexits.h: the same command may succeed later
TEMPORARY_STATUSES = (408, 429, 502, 503, 504)
PERMANENT_CODES = (ErrorCode.CUDA_UNAVAILABLE, ErrorCode.CORRUPT_MODEL, ErrorCode.NEWER_FORMAT)

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class TerminalReporter(ProgressReporter):
    """Shows a job's progress on standard error."""

    def report_message(self, message: str) -> None:
        console.print(format_printable(message))

    @contextmanager
    def track_sources(
        self, completed_count: int, total_count: int
    ) -> Generator[Callable[[], None]]:
        with Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=console,
            transient=True,
            disable=total_count == 1 or not console.is_terminal,
            redirect_stdout=sys.stdout.isatty(),
        ) as progress:
            task_id = progress.add_task("Files", total=total_count, completed=completed_count)
            yield lambda: progress.advance(task_id)

    @contextmanager
    def track_video(self) -> Generator[Callable[[float], None]]:
        with console.status("", spinner="line") as status:
            yield lambda seconds: status.update(f"{seconds:.0f} s of video")


def open_client(
    url: str | None, api_key: str | None, ca_path: Path | None
) -> AbstractAsyncContextManager[AsyncClient | None]:
    """Return a context that yields a client for `url`, or None if the models run locally."""
    return AsyncClient(url, api_key, ca=ca_path) if url else nullcontext()


async def run_job(job: Job, flatten: Flattener) -> int:
    """Write the results of `job` to --out or standard output. Return the failed source count."""
    runner, plan = JobRunner(job, TerminalReporter()), job.plan
    output_path = plan.config.output_path
    if output_path and not plan.is_live:
        return await runner.write_results(output_path, flatten)
    with open_result_writer(output_path, flatten, plan.is_live, plan.guard) as write_result:
        return await runner.stream_results(write_result)


def run_and_exit(coroutine: Coroutine[Any, Any, int]) -> NoReturn:
    """Run `coroutine`, which returns a failed source count, and exit with the matching status."""
    try:
        raise typer.Exit(1 if asyncio.run(coroutine) else 0)
    except InvalidSourceError as error:
        raise typer.BadParameter(str(error)) from None
    except SortlineError as error:
        if error.status not in TEMPORARY_STATUSES or error.code in PERMANENT_CODES:
            raise
        console.print(f"Error: {error}")
        raise typer.Exit(EX_TEMPFAIL) from None
