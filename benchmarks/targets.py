"""The table of speed targets, with each one's measurement, status and processor."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks import tables
from benchmarks.peers.pipelines import Json
from benchmarks.tables import Results, compute_speedup, format_number, format_ratio

MAX_AUDIT_CPU_RATIO = 0.5
MAX_FLOOR_RATIO = 1.1
MIN_OVERLOAD_GOODPUT_SHARE, MAX_REJECTION_MS = 0.9, 100


class TargetRow(NamedTuple):
    """One measurement against its target. `result` has the title and processor."""

    result: Json
    target: str
    measurement: str
    is_met: bool


def format_target_table(results: Results) -> str:
    """Return the Markdown table of every target that `results` has a measurement for."""
    rows = [
        [
            result["title"],
            target,
            measurement,
            "met" if is_met else "**missed**",
            result["processor"],
        ]
        for result, target, measurement, is_met in _generate_rows(results)
    ]
    if rows and not tables.select_gpu_workloads(results):
        rows.append(["On a GPU: the detector and /v1/sort", "3× FastAPI", "not measured"])
    return tables.format_table(["Work", "Target", "Measured", "", "Processor"], rows)


def _generate_rows(results: Results) -> Iterator[TargetRow]:
    yield from map(_evaluate_audit, tables.select_workloads(results, "audit"))
    comparisons = tables.select_workloads(results, "compare")
    yield from (_evaluate_speedup(workload) for workload in comparisons if workload["target"])
    yield from map(_evaluate_like_for_like, filter(tables.get_floor_ms, comparisons))
    yield from map(_evaluate_overload, tables.select_steps(results, "overload"))
    yield from map(_evaluate_speedup, tables.select_gpu_workloads(results))


def _evaluate_audit(workload: Json) -> TargetRow:
    target = f"{MAX_AUDIT_CPU_RATIO}× the baseline's CPU time for each listed item"
    if not all(summary.get("item_count") for summary in workload["competitors"]):
        return TargetRow(workload, target, "failed", False)
    baseline_ms, current_ms = (
        summary["cpu_ms"] / summary["item_count"] for summary in workload["competitors"]
    )
    ratio = current_ms / baseline_ms
    return TargetRow(workload, target, format_ratio(ratio), ratio <= MAX_AUDIT_CPU_RATIO)


def _evaluate_speedup(workload: Json) -> TargetRow:
    speedup, target = compute_speedup(workload, "peer"), workload["target"]
    measurement = format_ratio(speedup) or "failed"
    return TargetRow(workload, f"{target:g}× the best peer", measurement, (speedup or 0) >= target)


def _evaluate_like_for_like(workload: Json) -> TargetRow:
    target = f"1× like for like; {MAX_FLOOR_RATIO}× decode + graph"
    speedup = compute_speedup(workload, "like_for_like")
    floor_ratio = tables.compute_floor_ratio(workload)
    if not (speedup and floor_ratio):
        return TargetRow(workload, target, "failed", False)
    measurement = f"{format_ratio(speedup)}; {format_ratio(floor_ratio)}"
    return TargetRow(workload, target, measurement, speedup >= 1 and floor_ratio <= MAX_FLOOR_RATIO)


def _evaluate_overload(result: Json) -> TargetRow:
    goodput_share, rejection_ms = result["goodput"] / result["peak"], result["rejection"]["p99"]
    return TargetRow(
        result | {"title": f"Ten times capacity: {result['title']}"},
        f"{MIN_OVERLOAD_GOODPUT_SHARE:.0%} of the peak; a 503's p99 under {MAX_REJECTION_MS} ms",
        f"{goodput_share:.0%}; {format_number(rejection_ms)} ms",
        goodput_share >= MIN_OVERLOAD_GOODPUT_SHARE and rejection_ms < MAX_REJECTION_MS,
    )
