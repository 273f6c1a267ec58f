"""Sortline's throughput beside its peers', and beside that of another checkout."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.comparison import Comparison, RoundConfig
from benchmarks.peers.pipelines import Json
from benchmarks.workloads import (
    DETECTOR_1080P,
    JSON_ROWS,
    ONE_ROW,
    SORT_3_ITEMS,
    SORT_BELT,
    Workload,
)

# They run on Python 3.14, so they can import Sortline. A mosec worker has one request in progress
# at a time, so its stage timings are those of that request.
LIKE_FOR_LIKE_PEERS = ("mosec", "fastapi")

# The checkouts may have different default versions, so both serve one that every release ships.
PINNED_VERSION = "builtin-1"
BASELINE_SUITES = {
    "audit": [
        replace(
            SORT_BELT,
            title="An audit of a belt frame",
            input_count=8,
            max_round_count=1,
            query={"bin": "recyclable"},
        )
    ],
    "baseline/detector": [replace(DETECTOR_1080P, pinned_version=PINNED_VERSION)],
    "baseline/sort": [replace(SORT_3_ITEMS, pinned_version=PINNED_VERSION)],
    "baseline/tables": [JSON_ROWS],
    "baseline/one-row": [ONE_ROW],
}


def compare_with_peers(
    workloads: Sequence[Workload], peer_names: Sequence[str], config: RoundConfig
) -> Json:
    """Measure `workloads` on Sortline and on the peers. Images are also measured like for like."""
    with Comparison(workloads, config) as comparison:
        comparison.add_sortline("Sortline")
        if workloads[0].task != "regress":
            job = workloads[0].build_job(is_like_for_like=True)
            for name in filter(peer_names.__contains__, LIKE_FOR_LIKE_PEERS):
                comparison.add_peer(name, job)
        job = workloads[0].build_job()
        for name in peer_names:
            comparison.add_peer(name, job)
        return comparison.measure_workloads()


def compare_with_baseline(
    workloads: Sequence[Workload], baseline_python: Path, config: RoundConfig
) -> Json:
    """Measure `workloads` on the checkout of `baseline_python` and on this one, in that order."""
    with Comparison(workloads, config) as comparison:
        comparison.add_sortline("Baseline", python=baseline_python)
        comparison.add_sortline("Current")
        return comparison.measure_workloads()
