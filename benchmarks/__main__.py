"""The `python -m benchmarks` command."""

import logging
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from benchmarks import (
    compare,
    gateway,
    gpu,
    interfaces,
    latency,
    overload,
    records,
    report,
    servers,
)
from benchmarks.comparison import RoundConfig
from benchmarks.machine import describe_machine, describe_processor
from benchmarks.peer_setup import PEERS
from benchmarks.peers.pipelines import Json
from benchmarks.prerequisites import IMPORTED_STORE, is_self_contained, prepare_environment
from benchmarks.workloads import SUITES

log = logging.getLogger("benchmarks")

# The steps of the table of targets come first, so that an interrupted run has them.
DEFAULT_PARTS = [
    *("compare/sort", "compare/detector", "compare/tables", "overload"),
    *("compare/aggregate", "compare/water", "latency", "records", "interfaces"),
    *("gateway", "cache", "compare/one-row"),
]

Steps = dict[str, Callable[[RoundConfig], Json]]


def main(
    parts: Annotated[
        list[str] | None,
        typer.Argument(
            help="compare, overload, latency, records, interfaces, gateway, cache, gpu or yolov4; "
            "with --baseline, audit or baseline; one step, such as compare/sort; or report, which "
            "only regenerates the page.",
            show_default="all but gpu and yolov4",
        ),
    ] = None,
    peer: Annotated[
        list[str] | None, typer.Option(help=f"Run only these peers: {', '.join(PEERS)}.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, help="Minimum duration of each round.")] = 1,
    rounds: Annotated[int, typer.Option(min=1, help="Number of rounds per server.")] = 3,
    device: Annotated[
        Literal["cuda", "cpu"], typer.Option(help="Device of the gpu and yolov4 parts.")
    ] = "cuda",
    out: Annotated[
        Path, typer.Option(help="Output directory for performance.md, its chart and its results.")
    ] = servers.ROOT / "docs",
    baseline: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="Interpreter of another Sortline checkout, for the audit and baseline parts.",
        ),
    ] = None,
) -> None:
    """Benchmark Sortline. Exits with 1 if a step fails or a response is incorrect."""
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    peer_names = peer or list(PEERS)
    if unknown_peers := set(peer_names) - PEERS.keys():
        raise typer.BadParameter(f"Unknown peer {min(unknown_peers)}. Choose from {list(PEERS)}.")
    if parts == ["report"]:
        return report.write_report(report.read_results(out), out)
    steps, default_parts = _build_steps(peer_names, device), DEFAULT_PARTS
    if baseline:
        # Not resolve(): the interpreter of a virtual environment is a symlink.
        steps |= _build_baseline_steps(baseline.absolute())
        default_parts = ["audit", *DEFAULT_PARTS[:4], "baseline", *DEFAULT_PARTS[4:]]
    steps = _select_steps(steps, parts or default_parts)
    if servers.ISOLATED_VARIABLE not in os.environ:
        prepare_environment(steps, peer_names)
        if not is_self_contained(steps):
            servers.enter_network_namespace()

    # As KeyboardInterrupt, SIGTERM unwinds the context managers that stop the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as directory:
        tempfile.tempdir, store_directory = directory, Path(directory, "store")
        os.environ["SORTLINE_STORE"] = str(store_directory)
        store_directory.mkdir()
        if "interfaces/imported" in steps:
            shutil.copytree(IMPORTED_STORE, store_directory, dirs_exist_ok=True)
        errors = _run_steps(steps, RoundConfig(seconds, rounds), out)
    sys.exit("\n".join(errors) or 0)


def _build_steps(peer_names: list[str], device: str) -> Steps:
    steps: Steps = {
        "latency": latency.measure_single_client,
        "records": records.measure_routes,
        "cache": gateway.measure_cache_latency,
        "yolov4": partial(gpu.compare_yolov4, device),
    }
    for name, workloads in SUITES.items():
        steps[f"compare/{name}"] = partial(compare.compare_with_peers, workloads, peer_names)
    for name, scenario in overload.SCENARIOS.items():
        steps[f"overload/{name}"] = partial(overload.measure_overload, *scenario)
    for name, workloads in interfaces.SUITES.items():
        steps[f"interfaces/{name}"] = partial(interfaces.measure_workloads, workloads)
    for name, workloads in gateway.SUITES.items():
        steps[f"gateway/{name}"] = partial(gateway.measure_throughput, workloads)
    for name, workload in gpu.WORKLOADS.items():
        steps[f"gpu/{name}"] = partial(gpu.compare_on_device, workload, device)
    return steps


def _build_baseline_steps(baseline_python: Path) -> Steps:
    return {
        name: partial(compare.compare_with_baseline, workloads, baseline_python)
        for name, workloads in compare.BASELINE_SUITES.items()
    }


def _select_steps(steps: Steps, parts: list[str]) -> Steps:
    selected_steps = {}
    for part in parts:
        if not (names := [name for name in steps if part in (name, name.partition("/")[0])]):
            raise typer.BadParameter(f"Unknown step {part}. Choose from {', '.join(steps)}.")
        selected_steps |= {name: steps[name] for name in names}
    return selected_steps


def _run_steps(steps: Steps, config: RoundConfig, output_directory: Path) -> list[str]:
    """Run `steps`, rewrite the report after each, and return their errors."""
    results, errors = report.read_results(output_directory), []
    run_metadata = {
        "machine": describe_machine(),
        "processor": describe_processor(),
        "seconds": config.round_seconds,
        "rounds": config.round_count,
    }
    for name, run_step in steps.items():
        log.info("%s", name)
        start_time = time.monotonic()
        try:
            result = run_step(config)
        except Exception as error:
            log.exception("%s failed", name)
            result = {"failure": str(error)}
        results[name] = run_metadata | result
        errors += [f"{name}: {error}" for error in report.list_errors(result)]
        report.write_report(results, output_directory, redraw_chart=name.startswith("compare/"))
        log.info("  finished in %.0f s", time.monotonic() - start_time)
    log.info("Wrote %s", output_directory / report.PAGE_FILE)
    return errors


if __name__ == "__main__":
    typer.run(main)
