"""Resuming an interrupted run after its inputs, options, rules or models have changed."""

import json
import os
import shutil

import pytest
from typer.testing import CliRunner

from sortline.cli.main import create_cli
from sortline.jobs import sort_job
from tests.cli.blobs import create_image, publish_blob_models
from tests.support import ROOT, start_server, wait_until

RULES = ROOT / "services/sortline/sorting/cities/national.yaml"
SERVER_OPTIONS = "--model=waste-detector", "--model=waste-item", "--cities=town.yaml"


@pytest.fixture
def run_sort(tmp_path, monkeypatch):
    """A function that sorts 20 images in-process, calling `on_last_image` before the last read."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SORTLINE_STORE", str(tmp_path / "store"))
    publish_blob_models(tmp_path / "store")
    shutil.copy(RULES, "town.yaml")
    (tmp_path / "images").mkdir()
    for index in range(20):
        create_image("fruit").save(f"images/{index:02}.bmp")
    read_file = sort_job.read_file

    def run_command(*options, on_last_image=lambda: None):
        def read_with_hook(path):
            if path.name == "19.bmp":
                on_last_image()
            return read_file(path)

        monkeypatch.setattr(sort_job, "read_file", read_with_hook)
        arguments = ["sort", "images", "--city=town", "--cities=town.yaml", "--out=o.jsonl"]
        return CliRunner().invoke(create_cli(), [*arguments, *options])

    return run_command


def raise_interruption():
    raise OSError("simulated interruption")


def change_rules(directory):
    rules = RULES.read_text("utf-8").replace("\nbins:", "\nmin_purity: 0.5\nbins:")
    (directory / "town.yaml").write_text(rules, "utf-8")


def read_rows(directory):
    return [json.loads(line) for line in (directory / "o.jsonl").read_bytes().splitlines()]


def test_replaced_completed_and_deleted_images_are_updated(run_sort, tmp_path):
    replaced_path, completed_path, deleted_path = (
        tmp_path / f"images/0{index}.bmp" for index in range(3)
    )
    completed_path.write_bytes(completed_path.read_bytes()[:500])
    run_sort(on_last_image=raise_interruption)
    status = replaced_path.stat()
    create_image("dry-cell").save(replaced_path)
    os.utime(replaced_path, ns=(status.st_atime_ns, status.st_mtime_ns))
    create_image("drink-can").save(completed_path)
    deleted_path.unlink()

    result = run_sort()
    assert result.exit_code == 0 and "16 of 19 files are done" in result.stderr
    rows = read_rows(tmp_path)
    assert [row["file"] for row in rows] == [
        f"images/{index:02}.bmp" for index in range(20) if index != 2
    ]
    assert [row["items"][0]["item"] for row in rows[:3]] == ["dry-battery", "drink-can", "fruit"]


def test_interrupted_run_keeps_previous_output(run_sort, tmp_path):
    run_sort()
    content = (tmp_path / "o.jsonl").read_bytes()
    run_sort("--bin=other", on_last_image=raise_interruption)
    assert (tmp_path / "o.jsonl").read_bytes() == content
    assert "Resuming" in run_sort("--bin=other").stderr
    assert [row["audit"]["verdict"] for row in read_rows(tmp_path)] == ["fail"] * 20


@pytest.mark.parametrize(
    ("apply_change", "options", "expected_cause"),
    [
        (change_rules, [], "rules_version was"),
        (
            lambda directory: publish_blob_models(directory / "store"),
            [],
            "model waste-detector was '1",
        ),
        (lambda _: None, ["--max-items=1"], "max_items was 30 and is now 1"),
        (lambda _: None, ["--detail=high"], "detail was 'standard' and is now 'high'"),
    ],
)
def test_changed_settings_are_rejected(run_sort, tmp_path, apply_change, options, expected_cause):
    run_sort(on_last_image=raise_interruption)
    apply_change(tmp_path)
    assert expected_cause in str(run_sort(*options).exception)
    result = run_sort(*options, "--force")
    assert result.exit_code == 0 and "Resuming" not in result.stderr


def test_server_changes_are_rejected_between_and_during_runs(run_sort, tmp_path):
    with start_server(*SERVER_OPTIONS) as server:
        server_option = f"--server={server.base_url}"
        run_sort(on_last_image=raise_interruption)
        assert "Resuming" in run_sort(server_option).stderr  # the server has the same models

        def promote_models():
            publish_blob_models(tmp_path / "store")
            wait_until(lambda: server.get("/v1/models/waste-detector").json()["version"] == "2")

        error = run_sort(server_option, on_last_image=promote_models).exception
        assert error.code == "models_changed" and "waste-detector was '1" in str(error)
        assert run_sort(server_option).exception.code == "other_run_unfinished"
    change_rules(tmp_path)
    with start_server(*SERVER_OPTIONS) as server:
        assert "rules_version was" in str(run_sort(f"--server={server.base_url}").exception)
