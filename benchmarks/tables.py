"""Markdown formatting of benchmark results, apart from the table of targets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from benchmarks.peers.pipelines import Json

INTERFACE_TITLES = {
    "rest": "REST",
    "grpc": "gRPC",
    "cli": "Command",
    "gateway_rest": "Gateway, REST",
    "gateway_grpc": "Gateway, gRPC",
    "gateway_cli": "Gateway, command",
}
NO_GPU_NOTICE = "**It has not been run on a GPU**, so there is no figure for CUDA."

Results = dict[str, Json]  # By step name.


def format_blocks(results: Results) -> dict[str, str]:
    """Return the Markdown of each block of the page. Failed steps are listed in `hardware`."""
    comparisons = select_workloads(results, "compare")
    return {
        "hardware": _format_hardware(results),
        "peers": _format_peer_table(comparisons),
        "servers": _format_server_table(comparisons),
        "audit": "".join(map(_format_audit_table, select_workloads(results, "audit"))),
        "baseline": _format_pair_table(select_workloads(results, "baseline")),
        "gateway": _format_pair_table(select_workloads(results, "gateway")),
        "cache": "".join(map(_format_cache_table, select_steps(results, "cache"))),
        "overload": _format_overload_table(select_steps(results, "overload")),
        "latency": "".join(map(_format_latency_section, select_steps(results, "latency"))),
        "interfaces": _format_interface_table(select_steps(results, "interfaces")),
        "records": _format_interface_table(select_steps(results, "records")),
        "gpu": _format_server_table(select_gpu_workloads(results)) or NO_GPU_NOTICE,
    }


def select_steps(results: Results, part: str) -> list[Json]:
    """Return the results of the successful steps that are named `part` or `part/...`."""
    return [
        result
        for name, result in results.items()
        if name.partition("/")[0] == part and "failure" not in result
    ]


def select_workloads(results: Results, part: str) -> list[Json]:
    """Return the workloads of the steps of `part`, each with the fields of its step."""
    steps = select_steps(results, part)
    return [step | workload for step in steps for workload in step["workloads"]]


def select_gpu_workloads(results: Results) -> list[Json]:
    """Return the workloads that were measured on CUDA."""
    workloads = select_workloads(results, "gpu") + select_workloads(results, "yolov4")
    return [workload for workload in workloads if workload["device"] == "cuda"]


def find_fastest(workload: Json, role: str) -> Json | None:
    """Return the summary of the fastest competitor with `role`, or None if none succeeded."""
    summaries = [entry for entry in workload["competitors"] if entry["role"] == role]
    summaries = [summary for summary in summaries if "failure" not in summary]
    return max(summaries, key=lambda summary: summary["rate"], default=None)


def compute_speedup(workload: Json, role: str) -> float | None:
    """Return Sortline's rate over that of the fastest competitor with `role`, if both ran."""
    sortline, peer = find_fastest(workload, "sortline"), find_fastest(workload, role)
    return sortline["rate"] / peer["rate"] if sortline and peer else None


def get_floor_ms(workload: Json) -> Json | None:
    """Return the CPU milliseconds of decoding and of the graphs in the first like-for-like peer."""
    return next(
        (entry["stage_ms"] for entry in workload["competitors"] if "stage_ms" in entry), None
    )


def compute_floor_ratio(workload: Json) -> float | None:
    """Return Sortline's CPU time over that of decoding and the graphs alone, if both are known."""
    sortline, floor_ms = find_fastest(workload, "sortline"), get_floor_ms(workload)
    return sortline["cpu_ms"] / sum(floor_ms.values()) if sortline and floor_ms else None


def format_number(value: float) -> str:
    """Format `value` with at least two significant digits and no exponent."""
    return f"{value:,.{0 if value >= 20 else 1 if value >= 2 else 2 if value >= 0.2 else 3}f}"


def format_ratio(ratio: float | None) -> str:
    """Format `ratio` as a multiple, or None as an empty cell."""
    return "" if ratio is None else f"{ratio:.2f}×"


def format_server_title(summary: Json) -> str:
    """Return the title of a competitor's `summary`, with its role if the title is ambiguous."""
    return summary["title"] + (", like for like" if summary["role"] == "like_for_like" else "")


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table, or an empty string without `rows`. Short rows are padded."""
    lines = []
    for row in rows:
        cells = [str(cell).replace("|", r"\|") for cell in row] + [""] * (len(header) - len(row))
        lines.append(f"| {' | '.join(cells)} |")
    delimiter_line = "|---" * len(header) + "|"
    return "\n".join([f"| {' | '.join(header)} |", delimiter_line, *lines]) if lines else ""


def _format_hardware(results: Results) -> str:
    steps_by_setup = defaultdict(list)
    for name, result in results.items():
        rounds = f"{result['rounds']} rounds of at least {result['seconds']:g} s"
        steps_by_setup[f"Measured on {result['machine']}, in {rounds}"].append(f"`{name}`")
    paragraphs = [
        f"{setup}: {', '.join(names)}." if len(steps_by_setup) > 1 else f"{setup}."
        for setup, names in steps_by_setup.items()
    ]
    paragraphs += [
        f"**`{name}` failed**: {result['failure']}."
        for name, result in results.items()
        if "failure" in result
    ]
    return "\n\n".join(paragraphs)


def _format_percentiles(percentiles: Json) -> str:
    return f"{format_number(percentiles['p50'])}, {format_number(percentiles['p99'])}"


def _format_rate_range(summary: Json) -> str:
    low, high = min(summary["rates"]), max(summary["rates"])
    return f"{format_number(summary['rate'])} ({format_number(low)}–{format_number(high)})"


def _format_peer_table(workloads: Sequence[Json]) -> str:
    rows = []
    for workload in workloads:
        sortline = find_fastest(workload, "sortline")
        row = [workload["title"], format_number(sortline["rate"]) if sortline else "failed"]
        for role in "peer", "like_for_like":
            peer = find_fastest(workload, role)
            row.append(f"{format_number(peer['rate'])}, {peer['title']}" if peer else "")
            row.append(format_ratio(compute_speedup(workload, role)))
        if sortline and (floor_ms := get_floor_ms(workload)):
            row.append(" + ".join(map(format_number, floor_ms.values())))
            floor_ratio = format_ratio(compute_floor_ratio(workload))
            row.append(f"{format_number(sortline['cpu_ms'])} ({floor_ratio})")
        rows.append(row)
    header = ["Requests/s", "Sortline", "Best peer", "Ratio", "Best like for like", "Ratio"]
    return format_table([*header, "Decode + graph, CPU ms", "Sortline, CPU ms"], rows)


def _format_server_table(workloads: Sequence[Json]) -> str:
    rows = []
    for workload in workloads:
        for index, summary in enumerate(workload["competitors"]):
            title = f"{workload['title']} ({format_number(workload['bytes'] / 1000)} kB)"
            row = ["" if index else title, format_server_title(summary)]
            if "failure" in summary:
                row.append(f"Failed: `{summary['failure']}`")
            else:
                row += [_format_rate_range(summary), _format_percentiles(summary["latency"])]
                row += [format_number(summary[key]) for key in ("cpu_ms", "megabytes")]
                row.append(f"{summary['item_count']:.1f}" if summary["item_count"] else "")
                row.append(f"{summary['agreed']} of {summary['checked']}")
            rows.append(row)
    header = ["Work", "Server", "Requests/s (range)", "p50, p99 ms", "CPU ms", "MB", "Items"]
    versions = dict.fromkeys(
        f"{name} `{version}`" for entry in workloads for name, version in entry["versions"].items()
    )
    table = format_table([*header, "Responses agreed"], rows)
    return table and f"{table}\n\nVersions: {', '.join(versions)}."


def _format_audit_table(workload: Json) -> str:
    rows = [
        [summary["title"], "failed"]
        if "failure" in summary
        else [
            summary["title"],
            f"{summary['item_count']:.1f}",
            format_number(summary["cpu_ms"]),
            format_number(summary["cpu_ms"] / summary["item_count"]),
        ]
        for summary in workload["competitors"]
    ]
    return format_table(["", "Listed items a frame", "CPU ms a frame", "CPU ms an item"], rows)


def _format_pair_table(workloads: Sequence[Json]) -> str:
    """Compare the second competitor of each of `workloads` with the first."""
    if not workloads:
        return ""
    rows = []
    for workload in workloads:
        first, second = pair = workload["competitors"]
        row = [workload["title"]]
        if "failure" in first or "failure" in second:
            row.append("failed")
        else:
            row += [*map(_format_rate_range, pair), f"{second['rate'] / first['rate']:.0%}"]
            for key in "cpu_ms", "megabytes":
                row.append(" to ".join(format_number(summary[key]) for summary in pair))
        rows.append(row)
    titles = [summary["title"] for summary in workloads[0]["competitors"]]
    return format_table(["Requests/s (range)", *titles, "Ratio", "CPU ms", "MB"], rows)


def _format_cache_table(result: Json) -> str:
    direct, rows = result["scenarios"][0], []
    for scenario in result["scenarios"]:
        kind, cache = scenario["kind"], scenario["cache"]
        title = f"A {kind}, with the cache in {cache}" if cache else "Direct"
        added_ms = f"{scenario['p50'] - direct['p50']:+.1f}" if kind == "miss" else ""
        rows.append([title, _format_percentiles(scenario), added_ms, f"{scenario['count']:,}"])
    return format_table(["One connection", "p50, p99 ms", "Added at p50, ms", "Requests"], rows)


def _format_overload_table(results: Sequence[Json]) -> str:
    rows = [
        [
            result["title"],
            *(format_number(result[key]) for key in ("peak", "offered", "goodput")),
            _format_percentiles(result["rejection"]),
            ", ".join(map(format_number, result["megabytes"])),
        ]
        for result in results
    ]
    header = ["Requests/s", "Peak", "Sent", "With status 200", "A 503: p50, p99 ms", "MB"]
    return format_table(header, rows)


def _format_latency_section(result: Json) -> str:
    rows = [
        [
            f"`{route['route']}`",
            _format_percentiles(route),
            f"{route['item_count']:.1f}",
            route["count"],
        ]
        for route in result["routes"]
    ]
    return (
        f"The server is ready in {result['ready_seconds']:.1f} s and then holds "
        f"{format_number(result['megabytes'])} MB. Its peak, start-up included, is "
        f"{format_number(result['peak_megabytes'])} MB. "
        f"The photos average {format_number(result['bytes'] / 1000)} kB.\n\n"
    ) + format_table(["Route", "p50, p99 ms", "Items", "Requests"], rows)


def _format_interface_table(results: Sequence[Json]) -> str:
    """Return a column for each interface that any case has. An empty cell has no such route."""
    cases = [case for result in results for case in result["cases"]]
    interfaces = [
        key for key in INTERFACE_TITLES if any(key in case["latencies_ms"] for case in cases)
    ]
    header, rows = ["Milliseconds", *map(INTERFACE_TITLES.get, interfaces)], []
    for case in cases:
        cells = {
            interface: format_number(milliseconds) if milliseconds else "failed"
            for interface, milliseconds in case["latencies_ms"].items()
        }
        rows.append([case["title"], *(cells.get(interface, "") for interface in interfaces)])
        if "megabytes" in case:
            rows[-1].append(f"{max(case['megabytes'], 0):.0f}")
    has_memory = any("megabytes" in case for case in cases)
    return format_table([*header, "Added MB"] if has_memory else header, rows)
