"""The fast paths for CSV files and for columns of numbers, against the general ones."""

from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sortline.core.errors import SortlineError
from sortline.inputs import cells, plain_csv, tables

COLUMN_KEYS = {"a": frozenset({"a"}), "b": frozenset({"b"})}
CELLS = st.sampled_from(["1", "2.5", " 3", "x y", "", " ", "\t", "棉", "\x0c", "\0", "4,5", '"6"'])
ROWS = st.lists(CELLS, min_size=2, max_size=2) | st.lists(CELLS, max_size=5)
NUMBER_CELLS = (
    st.text("0123456789.,-e", max_size=8)
    | st.floats().map(str)
    | st.floats()
    | st.integers()
    | st.sampled_from([None, True, "65%", "1_0"])
)


def read_table_or_error(data):
    try:
        table = tables.read_table(data, COLUMN_KEYS)
    except SortlineError as error:
        return str(error)
    return table.header, table.columns, list(table.row_numbers), table.row_errors


def test_plain_file_is_split_into_columns():
    data = "\ufefftitle\r\na;b\r\n1,5; x\r\n2;\r\n\r\n".encode()
    assert plain_csv.split_columns(data, "utf-8", ";", 3, 2) == [["1,5", "2"], ["x", ""]]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.sampled_from(["", "\ufeff", "title\n\n"]),
    st.lists(ROWS, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(0, 2),
    st.integers(1, 20),
)
def test_fast_path_matches_row_reader(prefix, rows, separator, ending, ending_count, block_size):
    text = prefix + ending.join(map(separator.join, [["a", "b"], *rows])) + ending * ending_count
    with patch.object(tables, "split_columns", return_value=None):
        expected = read_table_or_error(text.encode())
    with patch.object(plain_csv, "BLOCK_CHARACTERS", block_size):
        assert read_table_or_error(text.encode()) == expected


@settings(derandomize=True, deadline=None, max_examples=400)
@given(NUMBER_CELLS, st.sampled_from([None, ".", ","]))
def test_number_is_equal_in_regular_and_irregular_chunks(cell, mark):
    values = [cells.parse_numbers([cell, other], mark, ["%"])[0] for other in ("1", "n/a")]
    assert values[0] == values[1] or not np.isfinite(values).any()
