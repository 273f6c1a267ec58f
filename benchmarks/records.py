"""One client's latency for inspections, events and reports, with a small and a large database."""

import asyncio
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from benchmarks import inspection_data, servers
from benchmarks.comparison import RoundConfig
from benchmarks.interfaces import (
    IMAGE_SIZES,
    ROUND_SHARE,
    create_camera_image,
    measure_case,
    measure_command,
    measure_job,
    measure_rest,
)
from benchmarks.load import encode_get, encode_post
from benchmarks.peers.pipelines import Json
from benchmarks.servers import Server
from benchmarks.workloads import SORT_MODELS, Workload
from sortline.inspections.locations import StorageLocations
from sortline.inspections.service import InspectionService

RECORD_COUNTS = 1_000, 25_000
REPORT_PATH = f"/v1/reports/sites?{urlencode(inspection_data.YEAR)}"
READ_PATHS = {
    "A page of inspections": "/v1/inspections",
    "A page of events": "/v1/events",
    "A year's report as JSON": REPORT_PATH,
}
REPORT_FORMATS = "xlsx", "html"


def measure_routes(config: RoundConfig) -> Json:
    """Measure the routes on SQLite, with each of `RECORD_COUNTS` inspections and events."""
    seconds, cases = ROUND_SHARE * config.round_seconds, []
    for record_count, size_title in zip(RECORD_COUNTS, IMAGE_SIZES, strict=True):
        with TemporaryDirectory() as directory:
            locations = StorageLocations(f"sqlite:///{directory}/records.db", directory)
            asyncio.run(_fill_database(locations, record_count))
            options = f"--database={locations.database_url}", f"--evidence={directory}"
            with servers.start_deployment(SORT_MODELS, *options) as (server, gateway):
                benchmark = RouteBenchmark(server, gateway, seconds)
                cases.append(benchmark.measure_recording(size_title, options))
                cases += benchmark.measure_queries(record_count, Path(directory))
    return {"cases": sorted(cases, key=lambda case: case["title"].partition(",")[0])}


class RouteBenchmark:
    """Measures routes for `seconds` each, on a model server and on a gateway with its database."""

    def __init__(self, server: Server, gateway: Server, seconds: float) -> None:
        self._server, self._gateway, self._seconds = server, gateway, seconds

    def measure_recording(self, size_title: str, storage_options: tuple[str, ...]) -> Json:
        """Measure the recording of an audited image of `IMAGE_SIZES[size_title]`."""
        create_body = partial(create_camera_image, IMAGE_SIZES[size_title])
        workload = Workload("", SORT_MODELS, create_body, query={"bin": "recyclable"})
        body, url = create_body(0), self._gateway.url
        # The command records an image once for each site.
        run_job = partial(measure_job, workload, body, "--record")
        return self._measure_request(
            f"Recording an audit, {size_title}",
            encode_post("/v1/inspections?bin=recyclable", body, workload.content_type),
            cli=partial(run_job, "--site=local", *storage_options),
            gateway_cli=partial(run_job, "--site=remote", f"--server={url}"),
        )

    def measure_queries(self, record_count: int, directory: Path) -> list[Json]:
        """Measure the lists and reports. The command reads a log of `record_count` results."""
        suffix = f", {record_count:,} records"
        cases = [
            self._measure_request(title + suffix, encode_get(path))
            for title, path in READ_PATHS.items()
        ]
        log_path = directory / "results.jsonl"
        inspection_data.write_results_log(log_path, record_count)
        for file_format in REPORT_FORMATS:
            output_option = f"--out={directory}/report.{file_format}"
            cases.append(
                self._measure_request(
                    f"A year's report as {file_format}{suffix}",
                    encode_get(f"{REPORT_PATH}&format={file_format}"),
                    cli=partial(measure_command, "report", log_path, output_option),
                )
            )
        return cases

    def _measure_request(self, title: str, request: bytes, **commands: partial[float]) -> Json:
        measurements = {}
        for interface, server in {"rest": self._server, "gateway_rest": self._gateway}.items():
            measurements[interface] = partial(self._measure_warm_request, server, request)
        return measure_case(title, measurements | commands)

    def _measure_warm_request(self, server: Server, request: bytes) -> float:
        measure_rest(
            server, request, 0
        )  # The first request imports modules and opens the database.
        return measure_rest(server, request, self._seconds)


async def _fill_database(locations: StorageLocations, record_count: int) -> None:
    service = InspectionService(locations, get_rule_set=NotImplemented)  # only reviews use it
    try:
        await inspection_data.load_records(service.database, record_count)
        await inspection_data.load_events(service.database, record_count)
    finally:
        await service.close()
