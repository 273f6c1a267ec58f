"""The throughput chart, with one bar panel per workload."""

import math
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.peers.pipelines import Json
from benchmarks.tables import format_number, format_server_title

ROLE_COLOURS = {"sortline": "#1b7f4b", "like_for_like": "#8fc7a6", "peer": "#a3a9b1"}


def draw_chart(results: Sequence[Json], path: Path) -> None:
    """Save a bar chart of the `results` of compared workloads to `path`."""
    row_count = math.ceil(len(results) / 2)
    figure = Figure((11, 2.4 * row_count + 0.4), layout="constrained")
    figure.suptitle("Requests a second; longer is better")
    for panel_index, result in enumerate(results, 1):
        axes = figure.add_subplot(row_count, 2, panel_index)
        summaries = sorted(result["competitors"], key=lambda summary: summary.get("rate", 0))
        bars = axes.barh(
            [*map(format_server_title, summaries)],
            [summary.get("rate", 0) for summary in summaries],
            color=[ROLE_COLOURS[summary["role"]] for summary in summaries],
        )
        labels = [
            format_number(summary["rate"]) if "rate" in summary else "failed"
            for summary in summaries
        ]
        axes.bar_label(bars, labels, padding=3, fontsize=9)
        axes.set_title(result["title"], loc="left", fontsize=10, fontweight="bold")
        axes.margins(x=0.15)
        axes.set_xticks([])
        axes.tick_params(length=0, labelsize=9)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    # A fixed hash salt and no date make the SVG deterministic.
    with matplotlib.rc_context({"svg.hashsalt": "sortline", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
