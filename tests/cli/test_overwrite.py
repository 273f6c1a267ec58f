"""The overwrite policy, through each command that writes a file."""

import os

import openpyxl
import pytest
from typer.testing import CliRunner

from sortline.cli.main import create_cli
from sortline.core.errors import SortlineError
from sortline.results.recognition import is_sortline_output
from tests.belts import save_video
from tests.cli.blobs import create_image
from tests.images import encode_image
from tests.regressors import HEADER, ROW, create_workbook

USER_CONTENT = {
    ".csv": "\ufefffile,item,notes\r\na.png,can,checked\r\n".encode(),
    ".jsonl": b'{"file": "a.png", "items": []}\n',
    ".json": b'{"info": {}, "images": []}',
    ".xlsx": create_workbook([["file", "item", "city"], ["a.png", "can", "beijing"]]),
    ".html": b"<p>Notes on Sortline</p>",
    ".jpg": encode_image(create_image()),
    ".mp4": b"a recording",
}
# Each command, and the file that it writes.
COMMANDS = [
    *(
        (f"sort a.png --bin other --out o{suffix}", f"o{suffix}")
        for suffix in (".jsonl", ".csv", ".xlsx", ".json")
    ),
    *(
        (f"predict meter in.csv --out o{suffix}", f"o{suffix}")
        for suffix in (".jsonl", ".csv", ".xlsx")
    ),
    *((f"predict waste-item a.png --out o{suffix}", f"o{suffix}") for suffix in (".jsonl", ".csv")),
    ("predict waste-detector a.png --out o.csv", "o.csv"),
    ("predict waste-detector empty.png --out o.csv", "o.csv"),
    ("sort a.mp4 --out o.csv", "o.csv"),
    ("sort a.png --draw .", "a.sorted.jpg"),
    ("sort a.mp4 --draw .", "a.sorted.mp4"),
    ("report day.jsonl", "report.html"),
]


@pytest.fixture
def run_command(store_env, tmp_path, monkeypatch):
    """A function that runs a command in-process, and returns its error code or exit status."""
    monkeypatch.chdir(tmp_path)
    create_image("fruit").save("a.png")
    create_image().save("empty.png")
    save_video(tmp_path / "a.mp4", [create_image("fruit")] * 5, 10)
    (tmp_path / "in.csv").write_text(f"{HEADER}\n{ROW}\n")
    app = create_cli()

    def invoke_cli(command):
        result = CliRunner().invoke(app, command.split(), env=store_env)
        if isinstance(result.exception, SortlineError):
            return result.exception.code
        assert result.exception is None or isinstance(result.exception, SystemExit), result.exc_info
        return result.exit_code

    assert invoke_cli("sort a.png --out day.jsonl") == 0
    return invoke_cli


@pytest.mark.parametrize(("command", "output_name"), COMMANDS)
def test_only_previous_output_is_replaced_and_only_by_results(
    run_command, tmp_path, command, output_name
):
    output_path = tmp_path / output_name
    output_path.write_bytes(USER_CONTENT[output_path.suffix])
    initial_paths = set(tmp_path.iterdir())
    assert run_command(command) == "file_exists"
    assert output_path.read_bytes() == USER_CONTENT[output_path.suffix]
    assert run_command(f"{command} --force") == 0 and is_sortline_output(output_path)

    output_path.chmod(0o600)
    inode = output_path.stat().st_ino
    assert run_command(command) == 0
    assert output_path.stat().st_ino != inode and output_path.stat().st_mode & 0o777 == 0o600

    content = output_path.read_bytes()
    for input_name in "a.png", "empty.png", "a.mp4", "in.csv":
        (tmp_path / input_name).write_text("corrupt")
    (tmp_path / "day.jsonl").write_text('{"file":"a.png","error":"Corrupt.","code":"not_an_image"}')
    assert run_command(command) in ("no_results", 1) and output_path.read_bytes() == content
    assert set(tmp_path.iterdir()) == initial_paths


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("command", "input_name", "output_name"),
    [
        ("predict meter in.csv --out o.csv", "in.csv", "o.csv"),
        ("sort a.png --out o.jsonl", "a.png", "o.jsonl"),
        ("report day.jsonl", "day.jsonl", "report.html"),
        ("report .", "day.jsonl", "report.html"),
        ("evaluate meter --data in.csv --out o.csv", "in.csv", "o.csv"),
    ],
)
def test_linked_input_is_never_overwritten(
    run_command, tmp_path, link, command, input_name, output_name
):
    content = (tmp_path / input_name).read_bytes()
    link(input_name, output_name)
    assert run_command(f"{command} --force") == "invalid_parameter"
    assert (tmp_path / output_name).read_bytes() == content


def test_input_behind_linked_directory_is_never_overwritten(run_command, tmp_path):
    (tmp_path / "link").symlink_to(".")
    assert run_command("predict meter in.csv --out link/in.csv --force") == "invalid_parameter"
    os.link("a.png", "a.sorted.jpg")
    assert run_command("sort a.png --draw link --force") == "invalid_parameter"


@pytest.mark.parametrize("suffix", [".rows", ".unfinished", ".lock", ".tmp"])
def test_user_file_is_kept_when_named_like_checkpoint_file(run_command, tmp_path, suffix):
    (path := tmp_path / f"o.csv{suffix}").write_text("notes")
    run_command("sort a.png --out o.csv")
    assert path.read_text() == "notes"


def test_edited_output_requires_force(run_command, tmp_path):
    for output_name in "o.csv", "o.jsonl", "o.xlsx":
        command = f"sort a.png --out {output_name}"
        assert run_command(command) == 0
        if output_name == "o.xlsx":
            workbook = openpyxl.load_workbook(output_name)
            workbook.active["B2"] = "corrected"
            workbook.save(output_name)
        else:
            with (tmp_path / output_name).open("a") as file:
                file.write("checked on Monday\n")
        assert run_command(command) == "file_exists"


@pytest.mark.parametrize(
    ("command", "output_name"),
    [("sample", "sample.jpg"), ("simulate cotton-moisture o.csv --count 5", "o.csv")],
)
def test_generated_data_replaces_file_only_with_force(run_command, tmp_path, command, output_name):
    (tmp_path / output_name).write_text("notes")
    assert run_command(command) == "file_exists" and (tmp_path / output_name).read_text() == "notes"
    assert run_command(f"{command} --force") == 0 and (tmp_path / output_name).stat().st_size > 100


@pytest.mark.parametrize(
    "text",
    [
        "file,label,confidence\r\na.jpg,glass,high",
        "file,label,confidence\r\na.jpg,glass,",
        "file,item,city\r\na.jpg,can,shanghai",
        "data,measure,value\r\nmonday,weight,12",
        "file,error\r\na.jpg,",
    ],
)
def test_user_table_with_result_header_is_not_recognized_as_output(tmp_path, text):
    (path := tmp_path / "lab.csv").write_text(text, "utf-8-sig", newline="")
    assert not is_sortline_output(path)
