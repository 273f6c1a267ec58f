"""The metrics of all workers, as one worker reports them.

Counters and histograms are in prometheus_client's multiprocess files, which outlive a worker. That
mode supports neither callback gauges, removed series nor `process_*` metrics, so each worker also
publishes a snapshot of those.
"""

import asyncio
import os
import pickle
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from prometheus_client import REGISTRY, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.samples import Sample

SNAPSHOT_INTERVAL_SECONDS = 1
PROCESS_METRIC_PREFIXES = ("process_", "python_")
# For other gauges, the maximum is reported.
GAUGE_AGGREGATIONS: dict[str, Callable[[Iterable[float]], float]] = {
    "process_open_fds": sum,
    "process_max_fds": sum,
    "process_resident_memory_bytes": sum,
    "process_start_time_seconds": min,
    "process_virtual_memory_bytes": sum,
    "sortline_backend_replicas": min,
    "sortline_camera_pending_writes": sum,
    "sortline_camera_up": sum,
    "sortline_cameras": sum,
    "sortline_cameras_file_valid": min,
    "sortline_queue_depth": sum,
    "sortline_redis_up": min,
    "sortline_results_unwritten": sum,
    "sortline_store_up": min,
}


class WorkerMetricsCollector:
    """A Prometheus collector for every worker whose PROMETHEUS_MULTIPROC_DIR is `directory`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        warnings.filterwarnings(
            "ignore", "(Removal|Clearing) of labels", module="prometheus_client"
        )

    async def run(self) -> None:
        """Publish this worker's snapshot periodically, until cancelled."""
        while True:
            self.publish_snapshot()
            await asyncio.sleep(SNAPSHOT_INTERVAL_SECONDS)

    def publish_snapshot(self) -> None:
        """Write this worker's gauges and process metrics for the other workers to read."""
        families = [
            family
            for family in REGISTRY.collect()
            if family.type == "gauge" or family.name.startswith(PROCESS_METRIC_PREFIXES)
        ]
        _write_snapshot(self._directory, os.getpid(), families)

    def collect(self) -> Iterator[Metric]:
        """Yield each metric family, aggregated over the workers."""
        self.publish_snapshot()
        paths = [*self._directory.glob("counter_*.db"), *self._directory.glob("histogram_*.db")]
        yield from MultiProcessCollector.merge(paths)  # type: ignore[no-untyped-call]
        families_by_name = defaultdict[str, list[Metric]](list)
        for path in self._directory.glob("*.snapshot"):
            for family in pickle.loads(path.read_bytes()):
                families_by_name[family.name].append(family)
        yield from map(_merge_families, families_by_name.values())


def remove_worker_gauges(directory: Path, pid: int) -> None:
    """Stop reporting the gauges of the dead worker `pid`. Its counters remain in the totals."""
    with suppress(FileNotFoundError):
        families = pickle.loads((directory / f"{pid}.snapshot").read_bytes())
        _write_snapshot(directory, pid, [family for family in families if family.type != "gauge"])
    for path in directory.glob(f"gauge_*_{pid}.db"):
        path.unlink()


def _write_snapshot(directory: Path, pid: int, families: list[Metric]) -> None:
    partial_path = directory / f"{pid}.partial"
    partial_path.write_bytes(pickle.dumps(families))
    partial_path.replace(partial_path.with_suffix(".snapshot"))


def _merge_families(families: list[Metric]) -> Metric:
    merged = families[0]
    aggregate = GAUGE_AGGREGATIONS.get(merged.name, max) if merged.type == "gauge" else sum
    values_by_series = defaultdict[tuple[str, tuple[tuple[str, str], ...]], list[float]](list)
    for family in families:
        for sample in family.samples:
            values_by_series[sample.name, tuple(sample.labels.items())].append(sample.value)
    merged.samples = [
        Sample(name, dict(labels), aggregate(values))
        for (name, labels), values in values_by_series.items()
    ]
    return merged
