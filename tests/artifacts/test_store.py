import asyncio
import io
import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from sortline.artifacts.store import ModelStore
from sortline.core.errors import SortlineError
from sortline.core.storage import ObjectStorage
from sortline.inference.local_model import LocalModel
from sortline.inference.requests import InferenceRequest
from sortline.schemas.inference import InferenceOptions
from tests.artifacts.tiny import FORMAT_1_DIRECTORY, publish_tiny_version
from tests.support import ROOT, parse_json_lines, run_cli


def capture_error(action, *arguments, **keywords):
    with pytest.raises(SortlineError) as error_info:
        action(*arguments, **keywords)
    return error_info.value


def test_format_1_store_opens_and_predicts():
    image_file = io.BytesIO()
    Image.new("RGB", (400, 200), (204, 204, 204)).save(image_file, "PNG")
    model = LocalModel(ModelStore(str(FORMAT_1_DIRECTORY)).open("tiny"))
    response = asyncio.run(
        model.predict(InferenceRequest(image_file.getvalue(), InferenceOptions()))
    )
    (detection,) = response.detections
    assert (response.version, detection.label, detection.score) == ("1", "waste", 0.8)
    assert list(detection.box) == [100, 50, 300, 150]


def test_versions_are_sequential_and_immutable(url):
    store = ModelStore(url)
    for number in range(1, 11):
        assert publish_tiny_version(store, f"card {number}").manifest.version == str(number)
    assert store.list_versions("tiny") == [str(number) for number in range(1, 11)]
    assert (
        capture_error(publish_tiny_version, store, "another", version="2").code == "version_exists"
    )
    assert ModelStore(url).open("tiny", "2").read("card.md") == b"card 2"


def test_rollback_restores_defaults_in_reverse_order(url):
    store = ModelStore(url)
    for _ in range(3):
        publish_tiny_version(store)
    assert capture_error(store.open, "tiny").code == "not_calibrated"
    for version in "1", "3", "3", "2":
        store.set_default("tiny", version)
    assert [store.roll_back("tiny"), store.roll_back("tiny")] == ["3", "1"]
    assert capture_error(store.roll_back, "tiny").code == "nothing_to_roll_back"
    assert ModelStore(url).open("tiny").manifest.version == "1"


def test_rollback_skips_deleted_version_and_rejects_corrupt_version(tmp_path):
    store = ModelStore(str(tmp_path))
    for _ in range(4):
        store.set_default("tiny", publish_tiny_version(store).manifest.version)
    shutil.rmtree(tmp_path / "tiny/3")
    (tmp_path / "tiny/1/model.onnx").write_bytes(b"")
    assert store.roll_back("tiny") == "2"
    assert capture_error(store.roll_back, "tiny").code == "corrupt_model"
    assert store.get_default_version("tiny") == "2"


def test_set_default_rejects_simulated_version(tmp_path):
    store = ModelStore(str(tmp_path))
    publish_tiny_version(store, version="demo", trained_on="simulated")
    assert capture_error(store.set_default, "tiny", "demo").code == "simulated_version"
    assert "version=demo" in str(capture_error(store.open, "tiny"))


def test_concurrent_publishers_get_distinct_versions(url):
    publish_tiny_version(ModelStore(url))
    barrier = threading.Barrier(6)

    def publish_after_barrier(publisher_index):
        barrier.wait()
        return publish_tiny_version(ModelStore(url), f"by {publisher_index}").manifest.version

    with ThreadPoolExecutor(6) as pool:
        versions = list(pool.map(publish_after_barrier, range(6)))
    assert sorted(versions) == list("234567")
    for publisher_index, version in enumerate(versions):
        assert (
            ModelStore(url).open("tiny", version).read("card.md")
            == f"by {publisher_index}".encode()
        )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_store_stays_consistent_when_publisher_is_killed(url):
    step = 6 if url.startswith("s3:") else 1
    command = [sys.executable, "-m", "tests.artifacts.interrupted_publish", url, str(step)]
    states = set()
    for index in range(int(subprocess.check_output(command, cwd=ROOT))):
        store = ModelStore(f"{url}/{index}")
        versions = store.list_versions("tiny")
        states.add((*versions, store.open("tiny").manifest.version))
        for version in versions:
            store.open("tiny", version).check_promotable()
        assert publish_tiny_version(store).manifest.version not in versions
    assert states == {("1", "1"), ("1", "2", "1"), ("1", "2", "2")}


@pytest.mark.parametrize(
    ("file", "content", "code"),
    [
        ("1/model.onnx", b"other weights", "corrupt_model"),
        ("1/manifest.json", b'{"format": 1, "name": "ti', "corrupt_model"),
        ("1/manifest.json", b"[]", "corrupt_model"),
        ("1/manifest.json", b'{"format": 3}', "newer_format"),
        ("default.json", b"", "corrupt_model"),
        ("default.json", b'{"version": "../1", "previous": []}', "corrupt_model"),
    ],
)
def test_corrupt_file_raises_error_with_its_path(url, file, content, code):
    store = ModelStore(url)
    store.set_default("tiny", publish_tiny_version(store).manifest.version)
    ObjectStorage(url).write(f"tiny/{file}", content)
    error = capture_error(lambda: LocalModel(store.open("tiny")))
    assert error.code == code
    assert f"tiny/{file}" in str(error)


@pytest.mark.parametrize("name", ["..", "../outside/tiny", "tiny/1", "..\\tiny", "/tiny", "tiny\n"])
def test_names_with_path_segments_are_rejected(tmp_path, name):
    store, outside_store = (
        ModelStore(str(tmp_path / "store")),
        ModelStore(str(tmp_path / "outside")),
    )
    for model_store in store, outside_store:
        model_store.set_default("tiny", publish_tiny_version(model_store).manifest.version)
    initial_paths = sorted(tmp_path.rglob("*"))
    assert store.get_default_version(name) is None
    assert capture_error(store.open, name).status == 404
    assert capture_error(store.roll_back, name).status == 404
    assert capture_error(store.set_default, "tiny", name).status == 404
    assert capture_error(store.open, "tiny", "../../outside/tiny/1").status == 404
    assert capture_error(publish_tiny_version, store, name=name).status == 422
    assert capture_error(publish_tiny_version, store, version=name).status == 422
    assert sorted(tmp_path.rglob("*")) == initial_paths


def test_copied_version_takes_name_and_version_from_its_path(tmp_path):
    shutil.copytree(FORMAT_1_DIRECTORY / "tiny/1", tmp_path / "gate-2/7")
    store = ModelStore(str(tmp_path))
    store.set_default("gate-2", "7")
    manifest = store.open("gate-2").manifest
    assert (manifest.name, manifest.version) == ("gate-2", "7")


def test_publish_fails_when_store_path_is_a_file(tmp_path):
    (tmp_path / "file").touch()
    assert (
        capture_error(publish_tiny_version, ModelStore(str(tmp_path / "file"))).code
        == "store_unavailable"
    )


def test_models_commands_list_valid_versions_and_report_corrupt_manifest(tmp_path):
    store = ModelStore(str(tmp_path))
    for card in "第一", "second", "third":
        store.set_default("tiny", publish_tiny_version(store, card).manifest.version)
    (tmp_path / "tiny/3/manifest.json").write_text("{")

    def run_models_command(*arguments, exit_code=0):
        return run_cli("models", *arguments, "--store", tmp_path, exit_code=exit_code)

    assert "is now 2" in run_models_command("rollback", "tiny").stdout
    list_result = run_models_command("list", exit_code=1)
    assert "tiny/3/manifest.json" in list_result.stderr
    rows = [
        (row["version"], row["default"])
        for row in parse_json_lines(list_result)
        if row["model"] == "tiny"
    ]
    assert rows == [("1", False), ("2", True)]
    assert run_models_command("show", "tiny", "--version", "1").stdout == "第一\n"
    assert json.loads(run_models_command("show", "tiny", "--manifest").stdout)["version"] == "2"
