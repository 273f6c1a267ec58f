import csv

import numpy as np
import openpyxl
import pytest
from PIL import Image

from sortline.cli.output import open_result_writer
from sortline.jobs.drawing import assign_drawing_paths
from tests.images import encode_can_image
from tests.support import parse_json_lines, run_cli

RECYCLABLE_COLOUR = (0, 0, 255)


def test_sort_continues_after_invalid_file_and_draws_boxes(weights, tmp_path):
    (tmp_path / "a truncated.jpg").write_bytes(encode_can_image()[:3000])
    (tmp_path / "易拉罐.JPG").write_bytes(encode_can_image())
    (tmp_path / "Thumbs.db").touch()
    arguments = "sort", tmp_path, "--bin", "湿垃圾", "--draw", tmp_path / "drawings"
    result = run_cli(*arguments, exit_code=1, env={"SORTLINE_CITY": "shanghai"})
    error_row, can_row = parse_json_lines(result)
    assert error_row["code"] == "image_truncated"
    assert (can_row["items"][0]["item"], can_row["audit"]["verdict"]) == ("drink-can", "fail")
    pixels = np.asarray(Image.open(tmp_path / "drawings/易拉罐.sorted.jpg")).astype(int)
    assert (np.abs(pixels - RECYCLABLE_COLOUR).sum(2) < 60).sum() > 1000


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--region", "1,2"], "four numbers"),
        (["--out", "results.doc"], ".jsonl, .csv, .xlsx or .json"),
        (["--shard", "4/4", "--out", "old.jsonl"], "from 0 to N-1"),
        (["--city", "atlantis", "--out", "old.jsonl"], "Unknown city 'atlantis'"),
    ],
)
def test_sort_rejects_invalid_option_and_keeps_output(
    store_env, tmp_path, options, expected_message
):
    (tmp_path / "can.jpg").write_bytes(encode_can_image())
    (tmp_path / "old.jsonl").write_text("{}")
    result = run_cli("sort", "can.jpg", *options, exit_code=1, cwd=tmp_path, env=store_env)
    assert expected_message in result.stderr
    assert (tmp_path / "old.jsonl").read_text() == "{}"


def test_sort_lists_supported_inputs_when_given_http_url():
    result = run_cli("sort", "http://camera.invalid/snap.jpg", exit_code=2, env={"COLUMNS": "300"})
    assert "http:// URLs are not supported" in result.stderr and "rtsp://" in result.stderr


def test_drawing_paths_differ_from_each_other_and_from_inputs(tmp_path):
    input_paths = [tmp_path / name for name in ("a/x.jpg", "b/x.jpg", "b/X.png", "x.sorted.jpg")]
    output_paths = assign_drawing_paths(input_paths, tmp_path).values()
    assert len({str(path).lower() for path in (*output_paths, *input_paths)}) == 8


def test_table_output_escapes_formula_in_file_name(tmp_path):
    for name in "out.csv", "out.xlsx":
        with open_result_writer(tmp_path / name, lambda row: [row]) as write_result:
            write_result({"file": "=1+1.jpg", "item": "易拉罐"})
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1] == ["'=1+1.jpg", "易拉罐"]
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1.jpg", "s")


def test_sample_does_not_overwrite_existing_file(tmp_path):
    run_cli("sample", cwd=tmp_path)
    assert Image.open(tmp_path / "sample.jpg").size == (800, 600)
    assert "already exists" in run_cli("sample", exit_code=1, cwd=tmp_path).stderr
