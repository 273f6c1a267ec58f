"""Converts between results for images and table rows, with one row per item or detection."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from sortline.inputs.cells import format_cell, parse_numbers
from sortline.results.tables import Row

SOURCE_COLUMNS = (
    "file", "site", "taken_at", "modified_at", "city", "seconds", "track", "inspection_id",
)  # fmt: skip
PREDICTION_COLUMNS = (
    "file", "taken_at", "seconds", "label", "confidence", "litter", "mixed", "reason", "error",
)  # fmt: skip
NO_ITEMS_CELL = "nothing found"
UNKNOWN_CATEGORY_CELL = "unsure"


def flatten_sort_result(result: Row) -> Iterator[Row]:
    """Yield a row per item, or a single row if `result` is an error or has no items."""
    source_cells = {column: result[column] for column in SOURCE_COLUMNS if column in result}
    if "error" in result:
        yield source_cells | {"error": result["error"]}
        return
    shared_cells = {"belongs": result["belongs"]} if "belongs" in result else {}
    if audit := result.get("audit"):
        shared_cells = {
            "audited_bin": audit["bin"],
            "verdict": audit["verdict"],
            "purity": audit["purity"],
            "reasons": " ".join(audit["reasons"]),
        }
    elif warnings := result.get("warnings", []) + ["truncated"] * result.get("truncated", False):
        shared_cells["warnings"] = " ".join(warnings)
    for item_cells in [*map(_flatten_item, result["items"])] or [{"item": NO_ITEMS_CELL}]:
        yield source_cells | item_cells | shared_cells


def flatten_image_prediction(result: Row) -> Iterator[Row]:
    """Yield a row per detection, or a single row for any other result of `sortline predict`."""
    row = {column: result[column] for column in PREDICTION_COLUMNS if column in result}
    if warnings := result.get("warnings"):
        row["warnings"] = " ".join(warnings)
    if result.get("trained_on") == "simulated":
        row["trained_on"] = "simulated"
    if result.get("detections") == []:
        row |= dict.fromkeys(("box", "label", "score"))
    for detection in result.get("detections") or [{}]:
        box_cell = {"box": " ".join(map(str, detection["box"]))} if detection else {}
        yield row | detection | box_cell


def unflatten_sort_results(rows: Iterable[Row]) -> Iterator[Row]:
    """Rebuild results from `rows`, in which the rows of one result must be consecutive.

    The fields that a table does not store, such as an item's ID and advice, are left empty.
    """
    text_rows = (
        {column: text for column, cell in row.items() if (text := _unescape_cell(cell))}
        for row in rows
    )
    groups = groupby(text_rows, lambda row: (row.get("file"), row.get("track"), "error" in row))
    for _, group in groups:
        first_row, *_ = result_rows = list(group)
        result: Row = {
            column: first_row[column]
            for column in (*SOURCE_COLUMNS, "error")
            if column in first_row
        }
        items = [_parse_item(row) for row in result_rows if row.get("item") != NO_ITEMS_CELL]
        if "item" in first_row:
            result["items"] = items
        if "verdict" in first_row:
            result["audit"] = {
                "bin": first_row.get("audited_bin"),
                "verdict": first_row["verdict"],
                "purity": _parse_ratio(first_row.get("purity")),
                "wrong_items": [],
                "hazardous": any(item["category"] == "hazardous" for item in items),
                "reasons": first_row.get("reasons", "").split(),
            }
        yield result


def _flatten_item(item: Row) -> Row:
    return {
        "item": f"{item['name']['en']} {item['name']['zh']}",
        "material": item["material"],
        "category": item["category"] or UNKNOWN_CATEGORY_CELL,
        "bin": item["bin_name"] and item["bin_name"]["zh"],
        "confidence": round(item["confidence"], 2),
        "box": " ".join(map(str, item["box"])),
    }


def _parse_item(row: Row) -> Row:
    name = row.get("item", "")
    match = re.fullmatch(r"(?P<en>.+?) (?P<zh>\S*[\u4e00-\u9fff].*)", name)
    return {
        "item": "",
        "name": match.groupdict() if match else {"en": name, "zh": name},
        "material": row.get("material"),
        "category": None if row.get("category") == UNKNOWN_CATEGORY_CELL else row.get("category"),
        "bin_name": None,
        "advice": {"en": "", "zh": ""},
        "confidence": _parse_ratio(row.get("confidence")),
        "box": row.get("box", "").split(),
    }


def _parse_ratio(text: str | None) -> float | str | None:
    """Convert a cell that a spreadsheet formatted as a percentage. Pydantic parses any other."""
    return float(parse_numbers([text], None, ())[0]) if text and text.endswith("%") else text


def _unescape_cell(cell: object) -> str:
    """Return `cell` as text, without the apostrophe that `write_csv` adds to escape a formula."""
    return re.sub(r"^'(?=\s*[=+@-])", "", format_cell(cell))
