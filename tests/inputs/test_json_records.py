import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sortline.artifacts.store import ModelStore
from sortline.core.errors import SortlineError
from sortline.inference.tasks.feature_parser import FeatureParser
from sortline.inputs.tables import TableFile, read_table
from tests.regressors import READING

PARSER = FeatureParser(ModelStore().open("cotton-moisture", "demo").manifest.spec.fields)
NAMES = st.sampled_from([*READING, "温度", "Staple", "bale", "temperature (°F)", 'a"}', "\\", ""])
CELLS = st.floats() | st.integers() | st.sampled_from([None, True, "长绒棉", "65", "}", [], {}])
CHANGES = st.dictionaries(NAMES, CELLS, max_size=2)


def test_uniform_objects_are_decoded_when_keys_are_aliases():
    row = {"bale": "A7", "温度": 20, **READING, "staple": "长绒棉"}
    del row["temperature_c"]
    values = PARSER._record_reader.read(json.dumps([row, row | {"温度": 21.5}], indent=1).encode())
    assert values.tolist() == [[20, 65, 2.5e8, 1, 0], [21.5, 65, 2.5e8, 1, 0]]


def test_null_and_absent_values_are_decoded_as_nan():
    rows = [READING, READING | {"humidity_pct": None, "staple": None}, {"humidity_pct": 65}]
    is_missing = np.isnan(PARSER._record_reader.read(json.dumps(rows).encode()))
    assert is_missing.tolist() == [[0, 0, 0, 0, 0], [0, 1, 0, 1, 0], [1, 0, 1, 1, 1]]


def test_null_is_filled_from_column_in_another_unit():
    data = json.dumps([READING | {"temperature_c": None, "temperature (°F)": 68}]).encode()
    assert PARSER.parse_file(TableFile(data)).values[0, 0] == 20


def test_long_array_is_split_between_objects_or_falls_back_to_read_table():
    rows = [READING | {"temperature_c": index / 1000, "note": ""} for index in range(5000)]
    assert PARSER._record_reader.read(json.dumps(rows).encode())[:, 0].tolist() == [
        row["temperature_c"] for row in rows
    ]
    data_with_braces = json.dumps(
        [rows[0], *(row | {"note": "},{" * 50} for row in rows[1:])]
    ).encode()
    assert len(PARSER.parse_file(TableFile(data_with_braces)).values) == len(rows)


@settings(deadline=None, max_examples=300)
@given(st.sets(NAMES, max_size=1), CHANGES, st.lists(CHANGES, min_size=1, max_size=3))
def test_fast_path_matches_read_table(dropped_names, shared_changes, row_changes):
    base_row = {name: cell for name, cell in READING.items() if name not in dropped_names}
    rows = [base_row | shared_changes | changes for changes in row_changes]
    data = json.dumps(rows).encode()

    def get_result_or_error_code(parse):
        try:
            features = parse()
        except SortlineError as error:
            return error.code
        return np.delete(features.values, list(features.errors), 0).tolist(), features.errors

    assert get_result_or_error_code(
        lambda: PARSER.parse_file(TableFile(data))
    ) == get_result_or_error_code(lambda: PARSER.parse_table(read_table(data, PARSER.headings)))
