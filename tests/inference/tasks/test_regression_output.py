import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sortline.inference.tasks.regression_output import OutputFormat, RegressionOutput, RowError
from sortline.inference.tasks.rounding import CACHE_SIZE, OutputRounder

# Steps that collide in the JSON cache, and whose encodings differ in length.
STEPS = st.builds(
    lambda offset, multiple: offset + multiple * CACHE_SIZE,
    st.integers(-2, 2),
    st.integers(-9, 9) | st.integers(-(10**9), 10**9),
)


def create_output_format(*limits):
    fields = {"model": "100%", "version": "1", "trained_on": "real"}
    return OutputFormat(OutputRounder("%", limits, 0.345), fields)


def test_json_row_has_value_and_interval_or_error():
    errors = {1: RowError("invalid_row", "Contains %s.")}
    output = RegressionOutput(create_output_format(0, 100), np.array([7000, 1]), errors)
    valid_row, invalid_row = json.loads(output.to_json())["predictions"]
    assert valid_row == {"value": 7, "interval": [6.655, 7.345], "unit": "%"}
    assert (invalid_row["value"], invalid_row["error"]) == (None, "Contains %s.")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.tuples(STEPS, st.booleans()), min_size=1), max_size=5))
def test_json_matches_predictions_for_any_cache_state(tables):
    output_format, error = create_output_format(-1e30, 1e30), RowError("invalid_row", "Invalid.")
    for rows in tables * 2:
        errors = {index: error for index, (_, has_error) in enumerate(rows) if has_error}
        output = RegressionOutput(output_format, np.array([step for step, _ in rows]), errors)
        expected = output.to_predictions().model_dump_json()
        assert json.loads(output.to_json()) == json.loads(expected)


def test_value_and_interval_are_clipped_to_limits():
    intervals = OutputRounder("", (0, 1), 0.3).compute_intervals(np.array([-50, 100, 2000]))
    assert intervals.tolist() == [[0, 0, 0.3], [0.1, 0, 0.4], [1, 0.7, 1]]
