"""Measures pages and the ranking over simulated inspections, and the cost of recording one.

Usage: python -m benchmarks.inspections DATABASE_URL
"""

import asyncio
import gc
import io
import itertools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Annotated

import httpx2
import typer
from PIL import ExifTags, Image

from benchmarks import inspection_data as data
from benchmarks.inputs import CAMERA_DATASET, create_image
from benchmarks.machine import describe_machine
from sortline.core.access import ANONYMOUS, Principal, Scope
from sortline.database.cursors import PagePosition, format_cursor, parse_cursor
from sortline.database.page_query import build_page_query, get_page_index_name
from sortline.inspections.locations import StorageLocations
from sortline.inspections.service import InspectionService
from sortline.schemas.inspections import InspectionQuery

MONTH = {"since": "2025-06-01", "until": "2025-07-01", "timezone": "Asia/Shanghai"}
EIGHT_MEGAPIXELS = 3264, 2448
ITEM_COUNT = 3
READ_SCOPES = frozenset({Scope.READ})
PRINCIPALS = {
    "every site": ANONYMOUS,
    "two streets": Principal("office", READ_SCOPES, ("长宁区/街道0", "长宁区/街道9")),
    "own records, many": Principal(data.MAIN_KEY, READ_SCOPES, own_records_only=True),
    "own records, old": Principal(data.RETIRED_KEY, READ_SCOPES, own_records_only=True),
}
TABLE_SCAN = re.compile(r"(SCAN|Seq Scan on) inspections\b")


def main(
    database_url: Annotated[str, typer.Argument(help="An empty database, or an earlier run's.")],
    records: Annotated[int, typer.Option(min=1, help="Number of simulated records.")] = 1_000_000,
    rounds: Annotated[int, typer.Option(min=1, help="Repetitions of each request.")] = 5,
    parts: Annotated[str, typer.Option(help="The measurements.")] = "pages,ranking,recording",
) -> None:
    """Print the measurements. Exits with 1 if a query plan uses an unexpected index."""
    print(describe_machine())
    with tempfile.TemporaryDirectory() as directory:
        locations = StorageLocations(database_url, directory)
        asyncio.run(_load_and_measure(locations, records, rounds if "pages" in parts else 0))
        if "ranking" in parts or "recording" in parts:
            with _start_server(locations) as client:
                if "ranking" in parts:
                    measure_ranking(client, rounds)
                if "recording" in parts:
                    measure_recording(client, 4 * rounds)


def generate_queries() -> Iterator[InspectionQuery]:
    """Yield every combination of filters, for the first page and for a deep one."""
    deep_cursor = format_cursor(PagePosition(data.START + data.DURATION * 0.45, "0" * 32))
    for site, verdict, hazardous, period, cursor in itertools.product(
        [None, "长宁区", "长宁区/街道9", data.SITES[0], data.CLOSED_SITE],
        [None, "pass", "fail", "review"],
        [None, False, True],
        [{}, MONTH],
        [None, deep_cursor],
    ):
        filters = {"site": site, "verdict": verdict, "hazardous": hazardous, "cursor": cursor}
        yield InspectionQuery.model_validate(filters | period)


async def measure_pages(service: InspectionService, round_count: int) -> None:
    """Print the time to produce a page's JSON. Exit if a query plan uses an unexpected index."""
    gc.freeze()  # as the server does
    for name, principal in PRINCIPALS.items():
        latencies, cpu_times = [], []
        for query in generate_queries():
            plan = await explain_query(service, query, principal)
            indexes = set(re.findall(r"ix_inspections_\w+", plan))
            if TABLE_SCAN.search(plan) or indexes != {get_page_index_name(query, principal)}:
                print(f"Unexpected plan for {name}, {query!r}:\n{plan}", file=sys.stderr)
                raise typer.Exit(1)
            samples = []
            for _ in range(round_count):
                start_time, start_cpu_time = time.perf_counter(), time.process_time()
                (await service.list_inspections(query, principal)).model_dump_json()
                cpu_time = time.process_time() - start_cpu_time
                samples.append((time.perf_counter() - start_time, cpu_time))
            latencies.append(statistics.median_low(latency for latency, _ in samples))
            cpu_times.append(statistics.median_low(cpu_time for _, cpu_time in samples))
        _print_result(
            f"pages, {name}: {len(latencies)} queries; latency {_format_durations(latencies)}; "
            f"CPU time of this process {_format_durations(cpu_times)}"
        )


async def explain_query(
    service: InspectionService, query: InspectionQuery, principal: Principal
) -> str:
    """Return the database's plan for the page of `query`."""
    async with service.database.begin_read() as connection:
        dialect_name = connection.dialect.name
        prefix = "EXPLAIN QUERY PLAN" if dialect_name == "sqlite" else "EXPLAIN"
        after = parse_cursor(query.cursor) if query.cursor else None
        statement = build_page_query(query, principal, after, dialect_name)
        text = statement.compile(connection.engine, compile_kwargs={"literal_binds": True})
        return "\n".join(row[-1] for row in await connection.exec_driver_sql(f"{prefix} {text}"))


def measure_ranking(client: httpx2.Client, round_count: int) -> None:
    """Print the latency of a month's ranking, as JSON."""
    durations = []
    for _ in range(round_count):
        response = client.get("/v1/reports/sites", params=MONTH).raise_for_status()
        durations.append(response.elapsed.total_seconds())
    record_count = sum(site["inspections"] for site in response.json()["sites"])
    _print_result(f"ranking of {record_count} records: {_format_durations(durations)}")


def measure_recording(client: httpx2.Client, round_count: int) -> None:
    """Print the latency of a sort and of a recording, in alternation, for each EXIF orientation."""
    for name, is_rotated in {"upright": False, "rotated": True}.items():
        durations: dict[str, list[float]] = {"sort": [], "inspections": []}
        for index in range(round_count + 1):
            image = _create_camera_image(index, is_rotated)
            for route in sorted(durations, reverse=index % 2 == 0):
                headers = {"Idempotency-Key": uuid.uuid4().hex}
                response = client.post(f"/v1/{route}?bin=kitchen", content=image, headers=headers)
                durations[route].append(response.raise_for_status().elapsed.total_seconds())
                if location := response.headers.get("location"):
                    client.delete(location).raise_for_status()
        sort_seconds, record_seconds = (
            statistics.mean(values[1:]) for values in durations.values()
        )
        _print_result(
            f"recording, {name} JPEG of {len(image) / 1e6:.1f} MB: "
            f"mean {record_seconds * 1000:.0f} ms, sort {sort_seconds * 1000:.0f} ms, "
            f"{record_seconds / sort_seconds - 1:+.1%}"
        )


async def _load_and_measure(
    locations: StorageLocations, record_count: int, round_count: int
) -> None:
    service = InspectionService(locations, get_rule_set=NotImplemented)  # only reviews use it
    try:
        await data.load_records(service.database, record_count)
        if round_count:
            await measure_pages(service, round_count)
    finally:
        await service.close()


def _create_camera_image(index: int, is_rotated: bool) -> bytes:
    image = Image.open(
        io.BytesIO(create_image(CAMERA_DATASET, EIGHT_MEGAPIXELS, index, ITEM_COUNT))
    )
    exif, output = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6 if is_rotated else 1
    stored_image = image.transpose(Image.Transpose.ROTATE_90) if is_rotated else image
    stored_image.save(output, "JPEG", quality=95, exif=exif)
    return output.getvalue()


@contextmanager
def _start_server(locations: StorageLocations) -> Generator[httpx2.Client]:
    command = [sys.executable, "-m", "sortline", "serve", "--port=0", "--no-cache"]
    command += [
        "--model=waste-detector",
        "--model=waste-item",
        "--evidence",
        locations.evidence_url,
    ]
    env = os.environ | {"SORTLINE_DATABASE": locations.database_url}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            url = next(line.split()[-1] for line in process.stderr if line.startswith("Ready on"))
            with httpx2.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield client
        finally:
            process.kill()


def _format_durations(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds) * 1000:.0f} ms, max {max(seconds) * 1000:.0f} ms"


def _print_result(text: str) -> None:
    print(f"{text} (load average {os.getloadavg()[0]:.1f})", flush=True)


if __name__ == "__main__":
    typer.run(main)
