import json
import os
import shutil
import subprocess
from datetime import UTC, datetime

import pytest
from PIL import ExifTags, Image

from sortline.client import Client
from tests.cli.blobs import create_image
from tests.support import COMMAND, parse_json_lines, run_cli, start_server, wait_until

KEYS = """keys:
  - {name: office, key: office-key, scopes: [infer, record, read]}
  - {name: east, key: east-key, scopes: [infer, record], sites: [东门]}
"""


@pytest.fixture
def database_option(tmp_path):
    return f"--database=sqlite:///{tmp_path}/sortline.db"


@pytest.fixture
def client(store_env, tmp_path, database_option):
    (tmp_path / "keys.yaml").write_text(KEYS, "utf-8")
    options = "--model=waste-detector", "--model=waste-item", database_option
    with (
        start_server(*options, "--api-keys-file", tmp_path / "keys.yaml", env=store_env) as server,
        Client(str(server.base_url), "office-key") as client,
    ):
        yield client


@pytest.fixture(params=["local", "server"])
def arguments(request, client, database_option):
    """The arguments of a command that records in the database of `client`."""
    server_options = "--server", client.url, "--api-key=office-key"
    options = server_options if request.param == "server" else [database_option]
    return "sort", "--record", "--bin=kitchen", *options


def save_images(directory):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2026:05:01 07:30:00"
    for site in "东门", "west":
        (directory / site).mkdir(parents=True)
    create_image("dry-cell").save(directory / "东门/a.jpg", exif=exif)
    create_image("fruit").save(directory / "west/b.jpg")


def test_repeated_run_records_nothing_twice(client, arguments, store_env, tmp_path):
    save_images(tmp_path / "images")
    (tmp_path / "images/west/damaged.jpg").write_bytes(b"not an image")
    options = {"env": store_env | {"TZ": "Asia/Shanghai"}, "cwd": tmp_path}
    rows = parse_json_lines(run_cli(*arguments, "images", exit_code=1, **options))
    inspections = {inspection.site: inspection for inspection in client.iterate_inspections()}
    assert {row["site"]: row["inspection_id"] for row in rows if "error" not in row} == {
        site: inspection.id for site, inspection in inspections.items()
    }
    assert (inspections["东门"].verdict, inspections["west"].verdict) == ("fail", "pass")
    assert inspections["东门"].taken_at == datetime(2026, 4, 30, 23, 30, tzinfo=UTC)
    assert client.get_inspection_image(inspections["west"].id)

    shutil.move(tmp_path / "images", tmp_path / "moved")
    (tmp_path / "moved/west/damaged.jpg").unlink()
    os.utime(tmp_path / "moved/west/b.jpg", (1e9, 1e9))
    result = run_cli(*arguments, "moved", **options)
    assert "b.jpg: Already recorded" in result.stderr
    actual_ids = {row["site"]: row.get("inspection_id") for row in parse_json_lines(result)}
    assert actual_ids == {"东门": inspections["东门"].id, "west": None}
    assert list(client.iterate_inspections()) == list(inspections.values())


def test_resumed_run_records_each_image_once_after_sigkill(client, arguments, store_env, tmp_path):
    image_count, output_path = 60, tmp_path / "results.jsonl"
    (tmp_path / "images").mkdir()
    for index in range(image_count):
        create_image("fruit", size=(100 + index, 96)).save(tmp_path / f"images/{index}.jpg")
    arguments = *arguments, str(tmp_path / "images"), f"--out={output_path}"
    with subprocess.Popen([*COMMAND, *arguments], env=os.environ | store_env) as process:
        wait_until(lambda: output_path.exists() and output_path.stat().st_size)
        process.kill()
    run_cli(*arguments, env=store_env)
    rows = map(json.loads, output_path.read_text("utf-8").splitlines())
    stored_ids = [inspection.id for inspection in client.iterate_inspections()]
    assert sorted(row["inspection_id"] for row in rows) == sorted(stored_ids)
    assert len(stored_ids) == image_count


def test_site_outside_key_sites_fails_only_its_images(client, tmp_path):
    save_images(tmp_path / "images")
    options = "--server", client.url, "--api-key=east-key"
    result = run_cli("sort", "--record", tmp_path / "images", *options, exit_code=1)
    assert [row.get("code") for row in parse_json_lines(result)] == ["forbidden_site", None]
    assert client.list_sites() == ["东门"]


@pytest.mark.parametrize(
    ("file_name", "options", "expected_message"),
    [("a.mp4", [], "only images"), ("a.jpg", ["--database=off"], "--database URL")],
)
def test_record_is_rejected_for_video_or_without_database(
    store_env, tmp_path, database_option, file_name, options, expected_message
):
    (tmp_path / file_name).touch()
    arguments = "sort", "--record", tmp_path / file_name, database_option, *options
    assert expected_message in run_cli(*arguments, env=store_env, exit_code=1).stderr
