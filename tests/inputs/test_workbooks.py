import io
import zipfile

import openpyxl
import pytest

from sortline.core import limits
from sortline.core.errors import SortlineError
from sortline.inference.tasks.feature_parser import FeatureParser
from sortline.inputs.tables import read_table
from sortline_training.datasets.cotton import METER
from tests.regressors import READING, create_workbook

PARSER = FeatureParser(METER.fields)
HEADER, ROW = list(READING), list(READING.values())


def read_workbook(*sheets, merged_ranges=(), hidden_index=None):
    workbook, file = openpyxl.load_workbook(io.BytesIO(create_workbook(*sheets))), io.BytesIO()
    for index, sheet in enumerate(workbook):
        sheet.title = f"Day {index + 1}"
        sheet.sheet_state = "hidden" if index == hidden_index else "visible"
    for cell_range in merged_ranges:
        workbook.worksheets[0].merge_cells(cell_range)
    workbook.save(file)
    return read_table(file.getvalue(), PARSER.headings)


def test_visible_sheets_with_required_columns_are_concatenated():
    table = read_workbook(
        [HEADER, ROW, [21, *ROW[1:]]],
        [["Notes"], ["温度", "was measured at noon"]],
        [["May"], ["bale", "picking", "品种", "电阻值(MΩ)", "RH", "温度"], [7, 1, 1, 300, 60, 22]],
        [HEADER, [23, *ROW[1:]]],
        [HEADER],
        hidden_index=3,
    )
    features = PARSER.parse_table(table)
    assert features.errors == {}
    assert features.values.tolist() == [
        [20.5, 65, 250e6, 0, 0],
        [21, 65, 250e6, 0, 0],
        [22, 60, 300e6, 1, 1],
    ]
    assert table.get_column(frozenset({"bale"})) == ["", "", 7]
    assert table.format_row_location(2) == "sheet Day 3, row 3"


def test_single_data_sheet_gets_no_sheet_column():
    assert read_workbook([HEADER], [HEADER, ROW]).header == HEADER


def test_workbook_is_rejected_when_a_data_sheet_lacks_a_column():
    with pytest.raises(SortlineError, match="Sheet 'Day 2' has no column for picking"):
        read_workbook([HEADER, ROW], [HEADER[:4], ROW[:4]])


def test_row_limit_applies_to_sum_of_sheets(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 4)
    assert len(read_workbook(*[[HEADER, ROW, ROW]] * 2).row_numbers) == 4
    with pytest.raises(SortlineError, match="more than 4 rows"):
        read_workbook(*[[HEADER, ROW, ROW]] * 3)


def test_vertically_merged_value_fills_only_its_range():
    rows = [HEADER, [20, 65, 1e8, "long", "machine"], *[[21, 65, 1e8]] * 2, ROW]
    offset_rows = [[], *([None, *row] for row in rows)]
    features = PARSER.parse_table(read_workbook(offset_rows, merged_ranges=["E3:E5", "F3:F4"]))
    assert features.values[[0, 1, 3], 3:].tolist() == [[1, 1], [1, 1], [0, 0]]
    assert {row: error.message for row, error in features.errors.items()} == {
        2: "picking is missing."
    }


def test_horizontally_merged_value_does_not_fill_other_columns():
    table = read_workbook([HEADER, [35, None, *ROW[2:]]], merged_ranges=["A2:B2"])
    assert PARSER.parse_table(table).errors[0].message == "humidity_pct is missing."


def test_record_merged_over_two_rows_is_not_duplicated():
    merged_ranges = [f"{column}2:{column}3" for column in "ABCDE"]
    assert read_workbook([HEADER, ROW, [], ROW], merged_ranges=merged_ranges).row_numbers == [2, 4]


@pytest.mark.parametrize(
    ("header_rows", "merged_ranges"),
    [
        ([["Air", None, *HEADER[2:]], HEADER[:2]], ["A1:B1", "C1:C2", "D1:D2", "E1:E2"]),
        ([HEADER, ["°C", "%"]], ["C1:C2", "D1:D2", "E1:E2"]),
        ([[*HEADER, "Bale"], [*[None] * 5, "ID"]], [f"{column}1:{column}2" for column in "ABCDE"]),
    ],
)
def test_header_merged_over_two_rows_is_parsed(header_rows, merged_ranges):
    features = PARSER.parse_table(read_workbook([*header_rows, ROW], merged_ranges=merged_ranges))
    assert (features.values.tolist(), features.errors) == ([[20.5, 65, 250e6, 0, 0]], {})


@pytest.mark.parametrize(
    "row_xml",
    [
        '<row><c s="0" r="XFD900000"><v>1</v></c></row>',
        "<row><c r='xfd900000'><v>1</v></c></row>",
        f'<row r="900000">{"<c/>" * 9000}<c><v>1</v></c></row>',
    ],
    ids=["attribute order", "lower case", "implicit column"],
)
def test_distant_cell_is_rejected_in_any_xml_form(row_xml):
    source, file = zipfile.ZipFile(io.BytesIO(create_workbook([HEADER, ROW]))), io.BytesIO()
    with zipfile.ZipFile(file, "w") as output:
        for name in source.namelist():
            xml = source.read(name).replace(b"</sheetData>", f"{row_xml}</sheetData>".encode())
            output.writestr(name, xml)
    with pytest.raises(SortlineError, match="spans more than 5,000,000 cells"):
        read_table(file.getvalue(), PARSER.headings)
