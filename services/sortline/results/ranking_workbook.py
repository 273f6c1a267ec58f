"""Renders a ranking as an Excel workbook, formatted for printing."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from typing import Any

from sortline.results.ranking_text import RankingText
from sortline.results.recognition import RANKING_COMMENT
from sortline.results.tables import add_text_safe_sheet, measure_width
from sortline.schemas.reports import InspectionCounts, Language, SiteReport

type KeyCell = str | int | date | None

A4_PAPER = 9
LINE_HEIGHT_POINTS = 15
MIN_COLUMN_WIDTH, MAX_COLUMN_WIDTH = 9, 48
NUMBER_FORMATS = {str: "@", int: "#,##0", float: "0.00%", date: "yyyy-mm-dd", timedelta: "[h]:mm"}
STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 16},
    "note": {"font_size": 10, "font_color": "#4A5552"},
    "heading": {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F5C45", "align": "center"},
    "cell": {"border": 1, "border_color": "#C9D1CE"},
    "total": {"border": 1, "border_color": "#C9D1CE", "bold": True, "bg_color": "#E8EFEC"},
}


@dataclass
class RankingTable:
    """One sheet. Each row has the cells under `key_columns`, and then its counts.

    Attributes:
        name: The key of its title in `RankingText.labels`, as `key_columns` are of headings.
    """

    name: str
    key_columns: Sequence[str]
    rows: list[tuple[Sequence[KeyCell], InspectionCounts]]


def render_workbook(report: SiteReport, language: Language, excluded_count: int = 0) -> bytes:
    """Return an xlsx file with a sheet each for the sites, the subtotals and the days.

    Args:
        excluded_count: The number of unreadable files and invalid records, which a note states.
    """
    import xlsxwriter

    text = RankingText(report, language)
    notes = [*text.definitions, text.format_generation_time()]
    if excluded_count:
        note = text.translate(
            "Not counted, because they could not be read: {:,} files or lines.",
            "另有 {:,} 个文件或记录无法读取，未计入。",
        )
        notes.append(note.format(excluded_count))
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True}) as workbook:
        workbook.set_properties({"title": text.format_title("sites"), "comments": RANKING_COMMENT})
        for table in _build_tables(report, text):
            SheetWriter(workbook, table, text, report.totals).write_sheet(notes)
    return buffer.getvalue()


def _build_tables(report: SiteReport, text: RankingText) -> list[RankingTable]:
    no_site = text.labels["no_site"]
    sites = RankingTable(
        "sites", ("rank", "site"), [((row.rank, row.site or no_site), row) for row in report.sites]
    )
    subtotals = RankingTable(
        "subtotals",
        ("level", "rank", "area"),
        [((row.level, row.rank, row.site), row) for row in report.subtotals],
    )
    days = RankingTable("days", ("date",), [((row.date,), row) for row in report.days])
    if report.other_days:
        days.rows.insert(0, ((text.labels["other_days"],), report.other_days))
    return [sites, subtotals, days] if report.subtotals else [sites, days]


class SheetWriter:
    """Adds `table` to an XlsxWriter `workbook`, with its title, `totals` and notes."""

    def __init__(
        self, workbook: Any, table: RankingTable, text: RankingText, totals: InspectionCounts
    ) -> None:
        self._workbook, self._table, self._text = workbook, table, text
        self._sheet = add_text_safe_sheet(workbook, text.labels[table.name])
        self._get_format: Callable[[str, type], Any] = cache(self._create_format)
        self._row_index = 0
        self._count_headings = text.get_count_headings(is_ranked="rank" in table.key_columns)
        self._headings = [*map(text.labels.get, table.key_columns), *self._count_headings.values()]
        self._rows = [self._list_cells(*row) for row in table.rows]
        total_keys = [*[None] * (len(table.key_columns) - 1), text.labels["total"]]
        self._total_row = self._list_cells(total_keys, totals)
        self._widths = [
            min(max(MIN_COLUMN_WIDTH, *map(_measure_cell, column)) + 3, MAX_COLUMN_WIDTH)
            for column in zip(self._headings, *self._rows, self._total_row, strict=True)
        ]

    def write_sheet(self, notes: Sequence[str]) -> None:
        """Write every row, with `notes` below the table."""
        self._write_paragraph(self._text.format_title(self._table.name), "title", min_height=30)
        for line in self._text.list_scope_lines():
            self._write_paragraph(line, "note")
        heading_index = self._row_index
        self._write_row(self._headings, "heading")
        for row in self._rows:
            self._write_row(row, "cell")
        self._write_row(self._total_row, "total")
        self._row_index += 1
        for note in notes:
            self._write_paragraph(note, "note")
        self._configure_layout(heading_index)

    def _list_cells(self, key_cells: Sequence[KeyCell], counts: InspectionCounts) -> list[Any]:
        cells = dict(counts) | {"open_seconds": timedelta(seconds=counts.open_seconds)}
        return [*key_cells, *map(cells.get, self._count_headings)]

    def _write_paragraph(self, paragraph: str, style: str, min_height: int = 0) -> None:
        row_index, last_column = self._row_index, len(self._widths) - 1
        cell_format = self._get_format(style, str)
        self._sheet.merge_range(row_index, 0, row_index, last_column, paragraph, cell_format)
        self._finish_row(_count_lines(paragraph, sum(self._widths)), min_height)

    def _write_row(self, cells: Sequence[Any], style: str) -> None:
        for column_index, cell in enumerate(cells):
            cell_format = self._get_format(style, type(cell))
            self._sheet.write(self._row_index, column_index, cell, cell_format)
        self._finish_row(max(map(_count_lines, cells, self._widths, strict=True)))

    def _finish_row(self, line_count: int, min_height: int = 0) -> None:
        """Set the row's height, because Excel does not fit a row to a merged cell."""
        self._sheet.set_row(self._row_index, max(line_count * LINE_HEIGHT_POINTS + 4, min_height))
        self._row_index += 1

    def _create_format(self, style: str, cell_type: type) -> Any:
        properties = {"valign": "vcenter", "text_wrap": cell_type is str}
        number_format = {"num_format": NUMBER_FORMATS.get(cell_type, "General")}
        return self._workbook.add_format(properties | number_format | STYLES[style])

    def _configure_layout(self, heading_index: int) -> None:
        sheet = self._sheet
        for column_index, width in enumerate(self._widths):
            sheet.set_column(column_index, column_index, width)
        sheet.freeze_panes(heading_index + 1, 0)
        sheet.hide_gridlines(2)  # on screen and in print
        sheet.set_paper(A4_PAPER)
        sheet.set_margins(left=0.5, right=0.5)
        sheet.fit_to_pages(1, 0)  # one page wide
        sheet.center_horizontally()
        sheet.repeat_rows(0, heading_index)
        sheet.set_footer(f"&C{self._text.labels['page_number']}")


def _measure_cell(cell: object) -> int:
    return len("100.00%") if isinstance(cell, float | timedelta) else measure_width(cell)


def _count_lines(cell: object, column_width: int) -> int:
    return max(1, math.ceil(_measure_cell(cell) / (column_width - 2)))
