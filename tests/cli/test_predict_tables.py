import csv
import datetime

import openpyxl

from tests.regressors import (
    BANDS,
    HEADER,
    READING,
    REGAIN,
    ROW,
    create_framed_image,
    create_workbook,
)
from tests.support import parse_json_lines, run_cli


def test_predict_preserves_csv_columns_and_row_order(store_env, tmp_path):
    input_path, output_path = tmp_path / "day.csv", tmp_path / "out.csv"
    out_of_range_row = ROW.replace(",65,", ",99,")
    content = f"包号,{HEADER},value\n009,{out_of_range_row},=1+1\n007,{ROW},-2e3\n"
    input_path.write_bytes(content.encode("gb18030"))
    arguments = "predict", "meter", input_path, "--out", output_path
    assert "--encoding" in run_cli(*arguments, env=store_env, exit_code=1).stderr
    result = run_cli(*arguments, "--encoding", "gb18030", env=store_env, exit_code=1)
    assert "1 of 2 rows have errors" in result.stderr

    header, error_row, valid_row = csv.reader(output_path.read_text("utf-8-sig").splitlines())
    prediction_columns = ["value", "interval_low", "interval_high", "unit", "error"]
    assert header == ["包号", *READING, "value (2)", *prediction_columns]
    assert error_row[:8] == ["009", *out_of_range_row.split(","), "'=1+1", ""]
    assert "humidity_pct" in error_row[-1]
    assert valid_row == ["007", *ROW.split(","), "-2e3", str(REGAIN), "8.505", "9.105", "%", ""]


def test_predict_preserves_xlsx_numbers_and_dates(store_env, tmp_path):
    input_row = [datetime.datetime(2026, 10, 3, 8, 30), 1001, *READING.values()]
    (tmp_path / "day.xlsx").write_bytes(create_workbook([["when", "bale", *READING], input_row]))
    output_path = tmp_path / "output" / "out.xlsx"
    run_cli("predict", "meter", tmp_path, "--out", output_path, env=store_env)
    _, output_row = openpyxl.load_workbook(output_path).active.values
    assert list(output_row) == [*input_row, REGAIN, 8.505, 9.105, "%"]


def test_predict_resolves_image_paths_relative_to_table(store_env, server_options, tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "a.png").write_bytes(create_framed_image((102, 102, 102)))
    rows = [f"200,9,9,9,9,images\\{name}.png" for name in "ab"]
    (tmp_path / "day.csv").write_text("\n".join([",".join(["weight_g", *BANDS]), *rows]))
    for backend_options in (), server_options:
        arguments = "predict", "rig", tmp_path / "day.csv", *backend_options
        valid_row, error_row = parse_json_lines(run_cli(*arguments, env=store_env, exit_code=1))
        assert (valid_row["nm650"], valid_row["value"]) == ("images\\a.png", 0.4)
        assert "error" not in valid_row
        assert error_row["value"] is None and "b.png" in error_row["error"]
