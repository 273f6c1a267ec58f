"""Batch jobs over directories of images, with the small test models."""

import csv
import json
import os
import socket
import subprocess
import time

import pytest
from pycocotools.coco import COCO

from tests.cli.blobs import create_image
from tests.images import encode_image
from tests.support import COMMAND, parse_json_lines, run_cli

LOADS = [["drink-can"], ["drink-can"], ["drink-can", "fruit"], ["dry-cell"]]


@pytest.fixture
def directory(tmp_path):
    """A working directory with five images of one site, and one invalid file."""
    (tmp_path / "images/东门").mkdir(parents=True)
    for index, items in enumerate([*LOADS, []]):
        create_image(*items).save(tmp_path / f"images/东门/{index}.png")
    (tmp_path / "images/=invalid.jpg").write_text("plain text")
    return tmp_path


def test_sort_resumes_after_sigkill_without_lost_or_duplicate_rows(store_env, tmp_path):
    images = [encode_image(create_image(*items)) for items in LOADS]
    names = [f"images/site-{index // 250}/{index:03}.jpg" for index in range(1000)]
    for index, name in enumerate(names):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(images[index % 4][: 700 if index < 4 else None])
    arguments = "sort", "images", "--bin", "recyclable", "--out", "all.jsonl"
    output_path, env = tmp_path / "all.jsonl", os.environ | store_env
    with subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path, env=env) as process:
        while not output_path.exists() or output_path.stat().st_size < 200_000:
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    initial_lines = output_path.read_bytes().splitlines()[:100]
    with output_path.open("ab") as file:
        file.write(b'{"file": "truncated li')

    assert "Resuming" in run_cli(*arguments, cwd=tmp_path, env=store_env, exit_code=1).stderr
    lines = output_path.read_bytes().splitlines()
    rows = [json.loads(line) for line in lines]
    assert [row["file"] for row in rows] == names and lines[:100] == initial_lines
    assert [row["code"] for row in rows if "error" in row] == ["image_truncated"] * 4
    assert sorted(path.name for path in tmp_path.iterdir()) == ["all.jsonl", "images"]

    run_cli("report", "all.jsonl", cwd=tmp_path)
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "<b>996</b>photos" in html and ">249</b>hazardous finds" in html
    assert html.count("data:image/jpeg") >= 23


def test_sort_writes_identical_csv_locally_and_remotely(store_env, server_options, directory):
    arguments = "images", "--city", "上海", "--bin", "湿垃圾", "--out", "day.csv"
    contents = []
    for backend_options in (), server_options:
        options = "--draw", "images/drawings", *backend_options
        run_cli("sort", *arguments, *options, cwd=directory, env=store_env, exit_code=1)
        contents.append((directory / "day.csv").read_bytes())
    assert contents[0] == contents[1] and contents[0].startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(contents[0].decode("utf-8-sig").splitlines()))
    error_row, can_row, *_, empty_row = rows
    assert len(rows) == 7 and empty_row["item"] == "nothing found"
    assert "not an image" in error_row["error"]
    assert (can_row["site"], can_row["bin"], can_row["verdict"]) == ("东门", "可回收物", "fail")


def test_sort_keeps_output_when_server_rejects_or_is_unreachable(server_options, directory):
    (directory / "old.jsonl").write_text("{}")
    arguments = "sort", "images", "--out", "old.jsonl"
    assert "key" in run_cli(*arguments, *server_options[:2], cwd=directory, exit_code=1).stderr
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{non_listening_socket.getsockname()[1]}"
        result = run_cli(*arguments, "--server", url, cwd=directory, exit_code=75)
    assert "No response" in result.stderr
    assert (directory / "old.jsonl").read_text() == "{}"


def test_coco_output_contains_each_image_and_box(store_env, directory):
    output_path = directory / "boxes.json"
    run_cli("sort", directory / "images", "--out", output_path, env=store_env, exit_code=1)
    coco = COCO(output_path)
    assert coco.imgs[3] == {"id": 3, "file_name": "images/东门/2.png", "width": 160, "height": 96}
    boxes = {coco.cats[box["category_id"]]["name"]: box["bbox"] for box in coco.imgToAnns[3]}
    assert boxes["fruit"] == pytest.approx([90, 24, 50, 48], abs=4)
    assert (len(coco.imgs), len(coco.anns), len(coco.dataset["errors"])) == (5, 5, 1)


def test_shards_process_each_file_once(server_options, directory):
    arguments = "predict", "waste-item", directory / "images/东门", *server_options
    results = [run_cli(*arguments, "--shard", shard) for shard in ("0/2", "1/2")]
    rows = [row for result in results for row in parse_json_lines(result)]
    assert sorted(row["file"][-5] for row in rows) == list("01234")
