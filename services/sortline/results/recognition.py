"""Recognizes Sortline's own output files by their content."""

import csv
import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import orjson
from PIL import Image
from python_calamine import CalamineWorkbook

from sortline.results.flattening import NO_ITEMS_CELL, SOURCE_COLUMNS

MEDIA_COMMENT = "Drawn by Sortline"
CHECKPOINT_PREFIX = b'{"sortline_journal":'
COCO_PREFIX = b'{"info":{"description":"Model-labelled by Sortline '
XLSXWRITER_VERSION = b"<AppVersion>12.0000</AppVersion>"
RANKING_COMMENT = "Ranked by Sortline"
REPORT_FOOTER = r'<footer class="note">.*\sSortline \S+, [\d-]+\s*</footer>\s*</html>\s*\Z'
BOX_CELL = re.compile(r"\d+ \d+ \d+ \d+")
PROBABILITY_CELL = re.compile(r"0\.\d+|1\.0")

# Each JSON Lines record has all the keys of one of these sets.
RECORD_KEYS = (
    {"file", "rules_version", "items"},  # sort
    {"file", "seconds", "items"},  # sort, on a video with no items
    {"file", "model", "version", "trained_on"},  # predict, on images
    {"value", "interval", "unit"},  # predict, on tables
    {"model", "version", "data", "metric"},  # evaluate
    {"file", "error", "code"},
)
# A header has all the columns of one key, and no other columns than those of its value.
SORT_COLUMNS = {
    *(*SOURCE_COLUMNS, "item", "material", "category", "bin", "confidence", "box", "belongs"),
    *("audited_bin", "verdict", "purity", "reasons", "warnings", "error"),
}
PREDICT_COLUMNS = {
    *("file", "taken_at", "seconds", "label", "confidence", "litter", "mixed", "reason"),
    *("warnings", "trained_on", "box", "score", "error"),
}
TABLE_COLUMNS = {
    ("file", "item", "city"): SORT_COLUMNS,
    ("file", "item", "seconds"): SORT_COLUMNS,
    ("file", "error"): {"file", "site", "error"},
    ("file", "label", "confidence"): PREDICT_COLUMNS,
    ("file", "box", "label", "score"): PREDICT_COLUMNS,
    ("data", "measure", "value"): {"data", "measure", "value"},
}
REGRESSION_COLUMNS = ["value", "interval_low", "interval_high", "unit"]


def is_sortline_output(path: Path) -> bool:
    """Return whether `path` contains Sortline output in the format of its suffix."""
    recognize = _RECOGNIZERS.get(path.suffix.lower())
    with suppress(Exception):  # each parser has its own exception types
        return bool(recognize and path.is_file() and recognize(path))
    return False


def _has_result_lines(path: Path) -> bool:
    with path.open("rb") as file:
        for index, line in enumerate(file):
            try:
                keys = orjson.loads(line).keys()
            except ValueError:  # a killed run can leave its last line incomplete
                return not line.endswith(b"\n") and (index > 0 or line.startswith(b'{"file":"'))
            if not any(required <= keys for required in RECORD_KEYS):
                return False
    return True


def _is_result_header(header: Sequence[object]) -> bool:
    columns = [column for column in header if column not in ("trained_on", "error")]
    return columns[-4:] == REGRESSION_COLUMNS or any(
        set(required) <= set(header) <= allowed for required, allowed in TABLE_COLUMNS.items()
    )


def _has_result_csv(path: Path) -> bool:
    with path.open(encoding="utf-8", newline="") as file:
        if file.read(1) != "\ufeff":
            return False
        header = next(rows := csv.reader(file))
        is_regression = set(REGRESSION_COLUMNS) <= set(header)  # other columns are user data
        return _is_result_header(header) and all(
            len(row) == len(header)
            and (is_regression or _is_result_row(dict(zip(header, row, strict=True)), index))
            for index, row in enumerate(rows)
        )


def _is_result_row(row: dict[str, str], index: int) -> bool:
    """Check the cell formats, because a user's table can have the same header as a result."""
    if row.get("error"):
        return True
    if "measure" in row:
        return index > 0 or row["measure"] == "samples"
    if "item" in row:
        return row["item"] == NO_ITEMS_CELL or bool(BOX_CELL.fullmatch(row.get("box", "")))
    probability = row.get("confidence") or row.get("score")
    if probability:
        return bool(PROBABILITY_CELL.fullmatch(probability))
    return "label" in row and not row["label"]


def _has_result_sheets(path: Path) -> bool:
    """Require XlsxWriter's metadata: a workbook saved by another program may have user edits."""
    with zipfile.ZipFile(path) as archive:
        if XLSXWRITER_VERSION not in archive.read("docProps/app.xml"):
            return False
        if f">{RANKING_COMMENT}<".encode() in archive.read("docProps/core.xml"):
            return True
    with CalamineWorkbook.from_path(path) as workbook:
        sheets = (
            workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in workbook.sheet_names
        )
        return all(_is_result_header(row) for sheet in sheets for row in sheet.to_python(nrows=1))


def _has_checkpoint_prefix(path: Path) -> bool:
    with path.open("rb") as file:  # a power failure may have truncated the prefix
        return CHECKPOINT_PREFIX.startswith(file.read(len(CHECKPOINT_PREFIX)))


def _has_coco_prefix(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(COCO_PREFIX)) == COCO_PREFIX


def _has_report_footer(path: Path) -> bool:
    return bool(re.search(REPORT_FOOTER, path.read_text("utf-8")[-2000:], re.S))


def _has_image_comment(path: Path) -> bool:
    with Image.open(path) as image:
        return image.info.get("comment") == MEDIA_COMMENT.encode()


def _has_video_comment(path: Path) -> bool:
    import av

    with av.open(path.absolute()) as container:
        return container.metadata.get("comment") == MEDIA_COMMENT


_RECOGNIZERS: dict[str, Callable[[Path], bool]] = {
    ".jsonl": _has_result_lines,
    ".rows": _has_result_lines,
    ".unfinished": _has_checkpoint_prefix,
    ".csv": _has_result_csv,
    ".xlsx": _has_result_sheets,
    ".json": _has_coco_prefix,
    ".html": _has_report_footer,
    ".htm": _has_report_footer,
    ".jpg": _has_image_comment,
    ".mp4": _has_video_comment,
}
