"""Metadata removal, file permissions and deletion of stored corrections."""

import io
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from sortline.core.access import Principal
from sortline.core.errors import SortlineError
from sortline.core.storage import ObjectStorage
from sortline.inputs.images import SourceImage
from sortline.sorting import stored_image
from sortline.sorting.feedback import FeedbackStore
from tests.images import (
    CAN_BOX,
    ORIENTATION_TRANSPOSES,
    draw_scene,
    encode_can_image,
    encode_image,
    encode_with_orientation,
)
from tests.support import start_server

FORMAT_1 = Path(__file__).with_name("feedback-format-1")
SECRET = "17 Secret Lane"
EAST, WEST = {"x-api-key": "east-key"}, {"x-api-key": "west-key"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    directory = tmp_path_factory.mktemp("feedback") / "new"
    env = {"SORTLINE_API_KEYS": "east:east-key,west:west-key"}
    with start_server("--model=cotton-moisture", "--feedback", directory, env=env) as client:
        client.directory = directory
        yield client


def post_correction(client, image, headers=EAST):
    """Post a correction for `image` and return its stored record."""
    response = client.post(
        "/v1/feedback",
        params={"item": "foil", "box": str(list(CAN_BOX))},
        content=image,
        headers=headers,
    )
    return json.loads((client.directory / f"corrections/{response.json()['id']}.json").read_bytes())


def assert_box_contains_can(image, box):
    actual, expected = (
        SourceImage(data).crop_and_resize([region], (32, 32))[0].astype(int)
        for data, region in ((image, box), (encode_image(draw_scene(), "PNG"), CAN_BOX))
    )
    assert np.abs(actual - expected).mean() < 4


@pytest.mark.parametrize(
    "file_format", ["JPEG", "MPO", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF"]
)
def test_image_is_stored_upright_without_metadata(client, file_format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.ImageDescription] = SECRET
    exif[ExifTags.Base.GPSInfo] = {ExifTags.GPS.GPSLatitude: (31.0, 13.0, 49.0)}
    metadata = {"exif": exif.tobytes(), "xmp": SECRET.encode(), "comment": SECRET.encode()}
    if file_format == "MPO":
        metadata |= {"save_all": True, "append_images": [draw_scene()]}
    pixels = (
        draw_scene() if file_format == "GIF" else draw_scene().transpose(ORIENTATION_TRANSPOSES[6])
    )
    image = encode_image(pixels, file_format, **metadata)
    assert SECRET.encode() in image
    record = post_correction(client, image)
    data = (client.directory / record["photo"]).read_bytes()
    decoded_image = Image.open(io.BytesIO(data))
    assert SECRET.encode() not in data and not decoded_image.getexif()
    assert all(name.startswith("jfif") for name in decoded_image.info)
    assert (decoded_image.size, tuple(record["box"])) == (draw_scene().size, CAN_BOX)
    assert_box_contains_can(data, CAN_BOX)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_box_is_scaled_when_image_is_downscaled(tmp_path, monkeypatch, orientation):
    monkeypatch.setattr(stored_image, "MAX_PIXELS", draw_scene().width * draw_scene().height // 2)
    image = encode_with_orientation(draw_scene(), orientation) + SECRET.encode()
    feedback = FeedbackStore(str(tmp_path)).add_correction(image, CAN_BOX, "foil")
    record = json.loads((tmp_path / f"corrections/{feedback.id}.json").read_bytes())
    assert (feedback.box, record["box"]) == (CAN_BOX, [edge // 2 for edge in CAN_BOX])
    data = (tmp_path / feedback.photo).read_bytes()
    assert SECRET.encode() not in data
    assert_box_contains_can(data, record["box"])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_correction_files_are_readable_only_by_owner(client, tmp_path):
    assert post_correction(client, encode_can_image())["created_by"] == "east"
    for path in client.directory, *client.directory.rglob("*"):
        assert path.stat().st_mode & 0o777 == (0o700 if path.is_dir() else 0o600), path
    format_1_directory = shutil.copytree(FORMAT_1, tmp_path / "earlier")
    FeedbackStore(str(format_1_directory)).add_correction(encode_can_image(), None, "foil")
    assert {path.stat().st_mode & 0o777 for path in format_1_directory.iterdir()} == {0o700}


def test_key_deletes_only_its_corrections_and_last_deletion_removes_image(client):
    image = encode_image(draw_scene().rotate(5))
    first_record = post_correction(client, image)
    second_record = post_correction(client, image, WEST)

    def delete_correction(correction_id, headers):
        return client.delete(f"/v1/feedback/{correction_id}", headers=headers)

    assert delete_correction(first_record["id"], {}).status_code == 401
    assert delete_correction(first_record["id"], WEST).json()["code"] == "unknown_correction"
    assert delete_correction(first_record["id"], EAST).json()["photo_deleted"] is False
    assert (client.directory / first_record["photo"]).exists()
    assert delete_correction(first_record["id"], EAST).status_code == 404
    assert delete_correction(second_record["id"], WEST).json()["photo_deleted"] is True
    assert not (client.directory / first_record["photo"]).exists()
    for correction_id in "..%2F..%2Fx", "%00", "*", "x" * 300:
        assert delete_correction(correction_id, EAST).status_code == 404


def test_bucket_is_empty_after_last_correction_is_deleted(s3_url):
    store = FeedbackStore(s3_url)
    correction_ids = [store.add_correction(encode_can_image(), None, "foil").id for _ in range(2)]
    assert list(map(store.delete_correction, correction_ids)) == [False, True]
    assert ObjectStorage(s3_url).list_files() == []


def test_format_1_corrections_have_no_owner_and_can_be_deleted(tmp_path):
    directory = shutil.copytree(FORMAT_1, tmp_path / "feedback")
    store = FeedbackStore(str(directory))
    correction_ids = [path.stem for path in directory.glob("corrections/*")]
    with pytest.raises(SortlineError, match="no correction"):
        store.delete_correction(correction_ids[0], Principal("east"))
    assert list(map(store.delete_correction, correction_ids)) == [False, True]
    assert not list(directory.glob("*/*"))


@pytest.mark.parametrize("race", ["add during delete", "delete during add"])
def test_image_is_retained_when_replicas_add_and_delete_concurrently(tmp_path, monkeypatch, race):
    store, replica = FeedbackStore(str(tmp_path)), FeedbackStore(str(tmp_path))
    first_record = store.add_correction(encode_can_image(), None, "foil")
    delete_file, write_file = store._storage.delete, store._storage.write

    def add_before_image_is_deleted(path):
        if path == first_record.photo:
            replica.add_correction(encode_can_image(), None, "foil")
        delete_file(path)

    def delete_before_record_is_written(path, data):
        if path.endswith(".json"):
            assert replica.delete_correction(first_record.id)
        write_file(path, data)

    if race == "add during delete":
        monkeypatch.setattr(store._storage, "delete", add_before_image_is_deleted)
        assert not store.delete_correction(first_record.id)
    else:
        monkeypatch.setattr(store._storage, "write", delete_before_record_is_written)
        store.add_correction(encode_can_image(), None, "foil")
    assert (
        len(list(tmp_path.glob("corrections/*"))) == 1 and (tmp_path / first_record.photo).exists()
    )
