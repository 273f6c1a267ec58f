"""The results file, and the page whose `<!-- bench: NAME -->` blocks are generated from it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks import tables
from benchmarks.peers.pipelines import Json
from benchmarks.servers import ROOT
from benchmarks.tables import Results
from benchmarks.targets import format_target_table

PAGE_FILE, RESULTS_FILE, CHART_FILE = "performance.md", "performance.json", "performance.svg"


def read_results(directory: Path) -> Results:
    """Return the results saved in `directory`, or an empty dict."""
    path = directory / RESULTS_FILE
    return json.loads(path.read_text()) if path.exists() else {}


def write_report(results: Results, output_directory: Path, redraw_chart: bool = True) -> None:
    """Write `results`, the page and its chart. The page in docs/ is the template."""
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / RESULTS_FILE).write_text(json.dumps(results, indent=1) + "\n")
    blocks = tables.format_blocks(results) | {"targets": format_target_table(results)}
    if comparisons := tables.select_workloads(results, "compare"):
        alt_text = "Requests a second, for each server on each kind of work"
        blocks["chart"] = f"![{alt_text}]({CHART_FILE})"
    if comparisons and redraw_chart:
        from benchmarks.chart import draw_chart  # The `gpu` extra has no Matplotlib.

        draw_chart(comparisons, output_directory / CHART_FILE)
    page = re.sub(
        r"(<!-- bench: (\w+) -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}{blocks.get(match[2]) or 'Not measured.'}\n{match[3]}",
        (ROOT / "docs" / PAGE_FILE).read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    (output_directory / PAGE_FILE).write_text(page, encoding="utf-8")


def list_errors(result: Json) -> Iterator[str]:
    """Yield a message for each failure and response mismatch in one step's `result`."""
    if "failure" in result:
        yield result["failure"]
    for workload in result.get("workloads", []):
        for summary in workload["competitors"]:
            subject = f"{workload['title']}: {tables.format_server_title(summary)}"
            if "failure" in summary:
                yield f"{subject} failed: {summary['failure']}"
            elif mismatch_count := summary["checked"] - summary["agreed"]:
                yield f"{subject} had {mismatch_count} unexpected responses of {summary['checked']}"
    for case in result.get("cases", []):
        for interface, milliseconds in case["latencies_ms"].items():
            if not milliseconds:
                yield f"{case['title']} failed over {interface}"
