import io
import re
import zipfile

import openpyxl
import pytest
import xlsxwriter

from sortline.inference.tasks.feature_parser import FeatureParser
from sortline.inputs.tables import read_table
from sortline_training.datasets.composition import RIG
from sortline_training.datasets.cotton import METER
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.datasets.tabular import read_tabular_dataset
from tests.regressors import READING

NAMES = ["temperature_c", "humidity_pct", "paper_share"]
PARSER = FeatureParser([*METER.fields[:2], RIG.targets[0]])


def create_formatted_workbook(*rows, header=NAMES):
    """Return a workbook. Each cell is a value, or a tuple of a value and its number format."""
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row_number, row in enumerate([header, *rows], 2):
        for column_number, cell in enumerate(row, 2):
            value, number_format = cell if isinstance(cell, tuple) else (cell, "General")
            workbook.active.cell(row_number, column_number, value).number_format = number_format
    workbook.save(file)
    return file.getvalue()


def create_formula_workbook():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        sheet, percent_format = (
            workbook.add_worksheet(),
            workbook.add_format({"num_format": "0.0%"}),
        )
        sheet.write_row(0, 0, NAMES)
        sheet.write(1, 0, 20.5)
        sheet.write_formula(1, 1, "=IF(A2>0,0.07125,0)", percent_format, 0.07125)
        sheet.write(1, 2, 0.123, percent_format)
        sheet.write_blank(2, 1, None, percent_format)
    return file.getvalue()


def convert_to_dotnet_style(data):
    """Add a namespace prefix to each tag and remove cell references, as .NET libraries do."""
    source, file = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    with zipfile.ZipFile(file, "w") as output:
        for name in source.namelist():
            xml = source.read(name)
            if re.search("sheet1.xml|styles.xml", name):
                xml = re.sub(rb"(</?)(?=\w)", rb"\1x:", xml).replace(b"xmlns=", b"xmlns:x=")
            output.writestr(name, re.sub(rb' r="[A-Z]\d"', b"", xml))
    return file.getvalue()


def parse_file(data):
    return PARSER.parse_table(read_table(data, PARSER.headings))


@pytest.mark.parametrize(
    "data",
    [
        *(
            create_formatted_workbook([20.5, (0.07125, number_format), (0.123, number_format)])
            for number_format in ["0%", "0.00%", '0.0\\ %_);[Red]-0.0%;"-"', '"RH "0%']
        ),
        *(
            create_formatted_workbook([20.5, (7.125, number_format), 0.123])
            for number_format in ['0"%"', "0\\%", "0_%"]
        ),
        create_formatted_workbook(["20,5", (0.07125, "0%"), ("12,3 %", "0%")]),
        create_formula_workbook(),
        convert_to_dotnet_style(create_formula_workbook()),
        f"{','.join(NAMES)}\n20.5,7.125%,12.3%".encode(),
        f"{';'.join(NAMES)}\n20,5;7,125 %;12,3％".encode(),
    ],
    ids=range(12),
)
def test_percentage_is_parsed_in_column_unit(data):
    features = parse_file(data)
    assert (features.values.tolist(), features.errors) == ([[20.5, 7.125, 0.123]], {})


def test_percentage_is_rejected_in_temperature_column():
    (error,) = parse_file(create_formatted_workbook([(0.2, "0%"), 65, 0.35])).errors.values()
    assert error.message == "temperature_c is '20%', not a finite number."


def test_training_samples_are_equal_with_and_without_percent_format(tmp_path):
    def read_samples(create_cell):
        rows = [
            [
                *(READING | {"humidity_pct": create_cell(40 + index)}).values(),
                create_cell(5 + index / 8),
            ]
            for index in range(40)
        ]
        (tmp_path / "gin.xlsx").write_bytes(
            create_formatted_workbook(*rows, header=[*READING, "regain_pct"])
        )
        return read_tabular_dataset(tmp_path / "gin.xlsx", ReadOptions(), METER)

    assert read_samples(lambda value: (value / 100, "0.0%")) == read_samples(float)
