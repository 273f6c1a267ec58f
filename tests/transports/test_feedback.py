import base64
import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from sortline.core.errors import SortlineError
from sortline.sorting.feedback import FeedbackStore, resolve_storage_url
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.datasets.item_images import read_item_dataset
from sortline_training.datasets.remote import resolve_data_path
from tests.images import (
    BATTERY_BOX,
    CAN_BOX,
    draw_scene,
    encode_can_image,
    encode_image,
    encode_with_orientation,
)
from tests.support import start_server

FORMAT_1 = Path(__file__).with_name("feedback-format-1")
SMALL_MODEL_OPTIONS = "--model", "cotton-moisture"


def read_training_labels(directory, **options):
    """Return the sorted (label, box) pairs that training reads from `directory`."""
    dataset = read_item_dataset(directory, ReadOptions(**options))
    rows = [row for image in dataset.train for row in image.ground_truth.astype(int).tolist()]
    return sorted((dataset.classes[row[4]], tuple(row[:4])) for row in rows)


@pytest.fixture(scope="module")
def server_and_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("feedback") / "纠正 [1]"
    with start_server(*SMALL_MODEL_OPTIONS, "--feedback", directory) as client:
        yield client, directory


@pytest.fixture
def client(server_and_directory):
    shutil.rmtree(server_and_directory[1], ignore_errors=True)
    return server_and_directory[0]


@pytest.fixture
def directory(server_and_directory):
    return server_and_directory[1]


def test_feedback_accepts_every_body_format_and_latest_correction_wins(client, directory):
    image = encode_with_orientation(draw_scene(), 6)
    responses = [
        client.post("/v1/feedback?item=易拉罐&box=40,40,260,340&site=gate", content=image),
        client.post(
            "/v1/feedback",
            files={"image": image},
            data={"item": "Lighter", "box": "281,70,550,300"},
        ),
        client.post(
            "/v1/feedback",
            json={"image": base64.b64encode(image).decode(), "item": "hand", "box": BATTERY_BOX},
        ),
    ]
    assert [response.json()["item"] for response in responses] == ["drink-can", "lighter", "hand"]
    assert responses[0].json()["site"] == "gate"
    assert {path.stem for path in directory.glob("corrections/*")} == {
        response.json()["id"] for response in responses
    }
    assert len(list(directory.glob("photos/*"))) == 1
    assert read_training_labels(directory) == [("drink-can", CAN_BOX), ("hand", BATTERY_BOX)]


def test_concurrent_corrections_are_all_stored(client, directory):
    def post_correction(index):
        return client.post(
            f"/v1/feedback?item=foil&box={9 * index},0,{9 * index + 9},9",
            content=encode_can_image(),
        )

    with ThreadPoolExecutor(8) as pool:
        assert {response.status_code for response in pool.map(post_correction, range(20))} == {200}
    assert len(read_training_labels(directory)) == 20


@pytest.mark.parametrize(
    ("query", "image", "code", "expected_text"),
    [
        ("", encode_can_image(), "invalid_parameter", "item"),
        ("item=used batteries", encode_can_image(), "unknown_item", "dry-battery"),
        ("item=../../x", encode_can_image(), "unknown_item", "/v1/items"),
        ("item=foil&colour=red", encode_can_image(), "invalid_parameter", "colour"),
        ("item=foil&box=900,900,950,950", encode_can_image(), "box_outside_image", "220×300"),
        ("item=foil", encode_can_image()[:-2000], "image_truncated", "complete file"),
        ("item=foil", b"words", "not_an_image", "JPEG"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_correction_is_rejected_and_writes_no_file(
    client, directory, query, image, code, expected_text
):
    error_body = client.post(f"/v1/feedback?{query}", content=image).json()
    assert error_body["code"] == code
    assert expected_text in error_body["error"]
    assert not directory.exists()


def test_feedback_returns_503_when_write_fails(client, directory):
    directory.mkdir()
    (directory / "corrections").write_text("a file where a directory is expected")
    response = client.post("/v1/feedback?item=foil", content=encode_can_image())
    assert (response.status_code, response.json()["code"]) == (503, "feedback_unavailable")
    assert directory.name not in response.text
    assert directory.name in client.log()


@pytest.mark.parametrize(
    "free_space", [{"f_bavail": 2**18}, {"f_favail": 9_999}], ids=["1 GiB", "few inodes"]
)
def test_store_raises_507_and_preserves_files_when_disk_is_nearly_full(
    tmp_path, monkeypatch, free_space
):
    ample_space = {"f_blocks": 2**28, "f_bavail": 2**19, "f_files": 10**7, "f_favail": 10**4}
    disk_stats = SimpleNamespace(f_frsize=4096, f_bfree=0, **ample_space)
    monkeypatch.setattr(os, "statvfs", lambda _: disk_stats)
    store = FeedbackStore(str(tmp_path / "not/yet/there"))
    store.add_correction(encode_can_image(), None, "foil")
    initial_paths = set(tmp_path.rglob("*"))
    vars(disk_stats).update(free_space)
    with pytest.raises(SortlineError, match="nearly full") as raised:
        store.add_correction(encode_image(draw_scene()), None, "foil")
    assert (raised.value.status, raised.value.code) == (507, "feedback_full")
    assert set(tmp_path.rglob("*")) == initial_paths
    vars(disk_stats).update(ample_space)
    store.add_correction(encode_image(draw_scene()), None, "foil")
    assert len(read_training_labels(tmp_path / "not/yet/there")) == 2


def test_feedback_returns_409_in_pod_when_no_storage_is_configured(tmp_path):
    pod_env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "XDG_DATA_HOME": str(tmp_path)}
    with start_server(*SMALL_MODEL_OPTIONS, env=pod_env) as client:
        response = client.post("/v1/feedback?item=foil", content=encode_can_image())
        assert (response.status_code, response.json()["code"]) == (409, "feedback_off")
        assert client.get("/v1/feedback").json()["accepting"] is False
    assert not any(tmp_path.iterdir())


def test_storage_url_defaults_to_data_directory_outside_containers(tmp_path, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    assert Path(resolve_storage_url(None, tmp_path)).parts[-2:] == ("sortline", "feedback")
    assert (
        resolve_storage_url("off", tmp_path) is resolve_storage_url("memory://x", tmp_path) is None
    )
    (tmp_path / ".dockerenv").touch()
    assert resolve_storage_url(None, tmp_path) is None
    assert resolve_storage_url("/volume", tmp_path) == "/volume"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fsync a directory")
def test_store_fsyncs_every_file_and_new_directory(tmp_path, monkeypatch):
    synced_inodes, fsync = set(), os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda file: (fsync(file), synced_inodes.add(os.fstat(file).st_ino))
    )
    FeedbackStore(str(tmp_path / "new/directory")).add_correction(encode_can_image(), None, "foil")
    assert synced_inodes == {path.stat().st_ino for path in (tmp_path, *tmp_path.rglob("*"))}


def test_training_reads_current_bucket_contents(s3_url, tmp_path, monkeypatch):
    import fsspec

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    store = FeedbackStore(s3_url)
    store.add_correction(encode_image(draw_scene()), CAN_BOX, "drink-can")
    wrong_correction = store.add_correction(encode_image(draw_scene()), BATTERY_BOX, "foil")
    assert read_training_labels(resolve_data_path(s3_url)) == [
        ("drink-can", CAN_BOX),
        ("foil", BATTERY_BOX),
    ]
    fsspec.filesystem("s3").rm_file(f"{s3_url}/corrections/{wrong_correction.id}.json")
    assert read_training_labels(resolve_data_path(s3_url)) == [("drink-can", CAN_BOX)]


def test_format_1_corrections_are_readable():
    assert read_training_labels(FORMAT_1) == [
        ("drink-can", (8, 8, 52, 68)),
        ("dry-battery", (56, 14, 110, 60)),
    ]


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [({"format": 2}, "newer Sortline"), ({"photo": "../secret.jpg"}, "photo"), (None, "Expecting")],
)
def test_error_names_record_file_when_it_is_unreadable(tmp_path, change, expected_message):
    directory = shutil.copytree(FORMAT_1, tmp_path / "feedback")
    record = min(directory.glob("corrections/*"))
    record.write_text(json.dumps(json.loads(record.read_bytes()) | change) if change else "{")
    with pytest.raises(SortlineError, match=f"{record.name}: .*{expected_message}"):
        read_training_labels(directory)
    assert len(read_training_labels(directory, skip_bad=True)) == 1
