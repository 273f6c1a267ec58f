import io
import json
import tracemalloc
import zipfile
from unittest.mock import patch

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from sortline.core import limits
from sortline.core.errors import SortlineError
from sortline.inference.tasks.feature_parser import FeatureParser
from sortline.inputs.table_limits import measure_json
from sortline.inputs.tables import build_table_from_objects, read_table
from sortline_training.datasets.cotton import METER
from tests.regressors import HEADER, READING, ROW, create_framed_image, create_workbook

PARSER = FeatureParser(METER.fields)
EXPECTED_VALUES = [20.5, 65, 250e6, 0, 0]
SEMICOLON_HEADER = HEADER.replace(",", ";")
CHINESE_CSV = "温度（℃）,湿度(%),电阻值/Ω,品种,采摘方式\n20.5,65,2.5E+08,短绒棉,手工棉\n"


def parse_file(data, encoding=None):
    data = data.encode() if isinstance(data, str) else data
    return PARSER.parse_table(read_table(data, PARSER.headings, encoding))


@pytest.mark.parametrize(
    "data",
    [
        f"\ufeff{HEADER}\r\n{ROW}\r\n",
        f"{HEADER}\r{ROW}\r",
        f"{HEADER.upper()}\n{ROW.upper()}",
        f"Gin 4, October\n\n{HEADER}\n\n,,,,\n{ROW},,\n \n",
        f"sep=;\n{SEMICOLON_HEADER}\n20,5;65;250.000.000;fine;hand",
        f'{HEADER}\n20.5 °C, 65%, "250,000,000", fine , hand',
        f"{HEADER}\n２０.５,65,250\u202f000\u202f000,0,0.0",
        f"{HEADER}\n{ROW}".replace(",", "\t"),
        "Picking,Bale,Staple,Resistance (ohm),RH,Temperature (°C)\nhand,7,fine,25e7,65,20.5",
        CHINESE_CSV,
        f"[Gin 4]\r\n{HEADER}\r\n{ROW}",
        f"{HEADER}\n°C,%,Ω,long/fine,-\n{ROW}",
        create_workbook([list(READING), ["[℃]", "(%RH)", "ohms"], READING.values()]),
        create_workbook(
            [["Notes"]], [["October"], [], [None, *READING], [None, *READING.values()]]
        ),
    ],
    ids=range(14),
)
def test_table_variants_parse_to_the_same_values(data):
    features = parse_file(data)
    assert (features.values.tolist(), features.errors) == ([EXPECTED_VALUES], {})


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_non_utf8_table_parses_only_when_encoding_is_given(encoding):
    with pytest.raises(SortlineError, match="`charset` or --encoding"):
        parse_file(CHINESE_CSV.encode(encoding))
    assert parse_file(CHINESE_CSV.encode(encoding), encoding).values.tolist() == [EXPECTED_VALUES]


def test_decimal_mark_is_inferred_from_other_cells():
    assert parse_file(f"{SEMICOLON_HEADER}\n20,5;65;250.000;fine;hand").values[0, 2] == 250_000
    assert parse_file(f"{SEMICOLON_HEADER}\n20.5;65;250,000;fine;hand").values[0, 2] == 250_000
    (error,) = parse_file(f"{SEMICOLON_HEADER}\n20;65;250,000;fine;hand").errors.values()
    assert "resistance_ohm is '250,000', whose comma could mark" in error.message


def test_unquoted_decimal_comma_is_a_row_error():
    errors = parse_file(f"{HEADER}\n20,5,65,1,0,0\n{ROW}").errors
    assert list(errors) == [0] and "6 cells, and the header only 5" in errors[0].message


def test_json_array_accepts_aliases_and_reports_non_objects():
    aliased_object = {name.replace("humidity_pct", "湿度"): cell for name, cell in READING.items()}
    features = PARSER.parse_table(build_table_from_objects([READING, 7, aliased_object]))
    assert features.values[[0, 2]].tolist() == [EXPECTED_VALUES, EXPECTED_VALUES] and list(
        features.errors
    ) == [1]


def create_padded_workbook():
    file = io.BytesIO(create_workbook([list(READING), READING.values()]))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/padding.xml", bytes(limits.MAX_XLSX_BYTES))
    return file.getvalue()


def create_workbook_with_notes(note, row_count, note_count):
    """Return a workbook whose first `note_count` rows refer to `note` as a shared string."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, [*READING, "note"])
        for index in range(row_count):
            sheet.write_row(
                index + 1, 0, [*READING.values(), note if index < note_count else "dry"]
            )
    return file.getvalue()


def test_workbook_with_one_long_shared_string_is_accepted():
    assert (
        len(parse_file(create_workbook_with_notes("湿" * 32_000, 1500, note_count=1)).values)
        == 1500
    )


def test_only_a_unit_row_directly_below_header_is_skipped():
    assert list(parse_file(f"{HEADER}\nn/a,n/a,n/a,fine,hand\n{ROW}").errors) == [0]
    assert list(parse_file(f"{HEADER}\n{ROW}\n°C,%,Ω,,").errors) == [1]


def test_columns_are_the_union_of_object_keys():
    other_object = {"bale": 7} | {name: READING[name] for name in list(READING)[1:]}
    assert build_table_from_objects([READING, other_object]).get_column(frozenset({"bale"})) == [
        None,
        7,
    ]
    assert build_table_from_objects([READING, READING | other_object]).get_column(
        frozenset({"bale"})
    ) == [
        None,
        7,
    ]


@pytest.mark.parametrize(
    ("create_data", "status", "cause"),
    [
        (lambda: "", 400, "empty"),
        (lambda: HEADER, 400, "no rows"),
        (
            lambda: CHINESE_CSV.replace("/Ω", "/mohm"),
            422,
            "no column for resistance_ohm.*ambiguous",
        ),
        (
            lambda: CHINESE_CSV.replace("电阻值/Ω", "resistance_ohm (MΩ)"),
            422,
            "no column for resis",
        ),
        (lambda: f"{HEADER},温度\n{ROW},21", 422, "'temperature_c' and '温度'"),
        (lambda: f'{HEADER},note\n{ROW},"wet\n{ROW},', 400, "row 2.*quotes"),
        (lambda: create_framed_image("red"), 415, "not a table"),
        (lambda: create_workbook([list(READING)])[:900], 400, "corrupt or truncated"),
        (lambda: HEADER + "\n1,1,1,1,1" * (limits.MAX_ROWS + 1), 413, "250,000 rows"),
        (lambda: create_workbook([list(READING), *[[]] * 5000, {"XFD": 1}]), 413, "spans"),
        (
            lambda: create_workbook_with_notes("湿" * 32_000, 1500, note_count=1500),
            413,
            "128 MB of text",
        ),
        (lambda: f"{HEADER}\n°F,%,Ω,,\n{ROW}", 422, "temperature_c in '°F'"),
        (lambda: f"{HEADER}\n°C,%,MΩ,,\n{ROW}", 422, "resistance_ohm in 'MΩ'"),
        (create_padded_workbook, 413, "unpacks to more than 128 MB"),
    ],
)
def test_invalid_table_raises_error_with_cause(create_data, status, cause):
    with pytest.raises(SortlineError, match=cause) as error_info:
        parse_file(create_data())
    assert error_info.value.status == status


@settings(deadline=None)
@given(st.text('0123456789.,;"e-+_ \n\0%nai', max_size=40) | st.text(max_size=40))
def test_arbitrary_row_gives_valid_values_or_an_error(text):
    try:
        features = parse_file(f"{HEADER}\n{text},65,1e8,fine,hand")
    except SortlineError:
        return
    for index, row in enumerate(features.values):
        assert index in features.errors or -50 <= row[0] <= 100


@pytest.mark.parametrize(
    ("temperature", "resistance", "values"),
    [
        ("温度", "电阻值(MΩ)", "20.5,65,250"),
        ("温度(℉)", "电阻（兆欧）", "68.9,65,250"),
        ("Temp [deg F]", "Resistance / kOhm", "68.9,65,250000"),
        ("temperature_K", "resistance_Mohm", "293.65,65,250 MΩ"),
        ("温度", "电阻值 GΩ", "20.5,65,0.25"),
        ("温度", "电阻值(mΩ)", "20.5,65,25e10"),
        ("温度", "电阻值", "°F,%,(MΩ),,\n68.9,65,250"),
        ("温度", "电阻值(MΩ)", "°C,%,MΩ,,\n20.5,65,250"),
    ],
)
def test_unit_in_header_is_converted(temperature, resistance, values):
    features = parse_file(f"{temperature},RH,{resistance},staple,picking\n{values},fine,hand")
    assert (features.values.tolist(), features.errors) == ([pytest.approx(EXPECTED_VALUES)], {})


def test_table_keeps_values_in_stated_unit():
    data = CHINESE_CSV.replace("/Ω", "/MΩ").replace("2.5E+08", "250").encode()
    assert read_table(data, PARSER.headings).columns[2] == ["250"]


def test_column_in_base_unit_takes_precedence_over_converted_column():
    assert parse_file(f"{HEADER},电阻(GΩ)\n{ROW},0.3").values.tolist() == [EXPECTED_VALUES]


def create_split_json():
    return json.dumps({"columns": list(READING), "data": [list(READING.values())] * 20_000})


@pytest.mark.parametrize(
    ("create_data", "status", "cause"),
    [
        (create_split_json, 422, 'orient="records"'),
        (lambda: json.dumps([{"bale": "A17"}] * 30_000), 413, "25,000 rows"),
        (lambda: f"[[{'11,' * 600_000}11]]", 413, "500,000 cells"),
        (lambda: f"[[{'[],' * 110_000}[]]]", 413, "100,000 arrays and objects"),
        (lambda: HEADER + "\n11,11,11,11,11" * 26_000, 413, "25,000 rows"),
        (lambda: HEADER + ",x" * 995 + f"\n{'11,' * 999}11" * 501, 413, "500,000 cells"),
        (lambda: f"{HEADER}\n" + '11,"\n",' * 200_000, 413, "characters in one row"),
    ],
)
def test_oversized_table_is_rejected_before_expansion(monkeypatch, create_data, status, cause):
    for name in "MAX_ROWS", "MAX_CELLS", "MAX_JSON_CONTAINERS", "MAX_CSV_ROW_CHARACTERS":
        monkeypatch.setattr(limits, name, getattr(limits, name) // 10)
    data = create_data().encode()
    tracemalloc.start()
    try:
        with pytest.raises(SortlineError, match=cause) as error_info:
            parse_file(data)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert error_info.value.status == status
    assert peak_bytes < 2 * len(data) + 2**21


JSON_STRINGS = st.text('"\\,[]{}a', max_size=6)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.dictionaries(JSON_STRINGS, JSON_STRINGS, min_size=1), min_size=1),
    st.integers(1, 50),
)
def test_measure_json_ignores_punctuation_in_strings(objects, window_bytes):
    expected = len(objects), sum(map(len, objects)), len(objects) + 1
    with patch("sortline.inputs.table_limits.JSON_WINDOW_BYTES", window_bytes):
        assert measure_json(json.dumps(objects).encode(), 0) == expected
