import pytest
from PIL import ExifTags, Image

from sortline.jobs.sources import (
    InvalidSourceError,
    Source,
    find_media,
    find_tables,
    get_image_time,
    select_shard,
)
from tests.images import encode_image


def create_files(directory, *names):
    for name in names:
        (directory / name).touch()


def test_select_shard_is_balanced_and_independent_of_other_files():
    sources = [Source(f"/mount/{index}.jpg", "image", f"{index}.jpg") for index in range(1000)]
    assert all(200 < len(select_shard(sources, f"{index}/4")) < 300 for index in range(4))
    assert set(select_shard(sources[1:], "2/4")) == set(select_shard(sources, "2/4")) - {sources[0]}


def test_find_media_deduplicates_equivalent_paths(tmp_path):
    create_files(tmp_path, "a.png", "b.png")
    assert len(find_media([str(tmp_path), f"{tmp_path}/../{tmp_path.name}/a.png"])) == 2


def test_find_media_includes_raw_video_streams(tmp_path):
    create_files(tmp_path, "a.mp4", "b.265", "a.sorted.mp4")
    sources = find_media([str(tmp_path)])
    assert [(source.relative_path, source.kind) for source in sources] == [
        ("a.mp4", "video"),
        ("b.265", "video"),
    ]


def test_find_media_logs_skipped_files_except_sidecars(tmp_path, caplog):
    create_files(tmp_path, "a.jpg", "a.txt", "labels.json", "b.dat", "c.DAT", "d")
    assert len(find_media([str(tmp_path)])) == 1
    (message,) = caplog.messages
    assert "Skipped 3 file(s)" in message and "(.dat, none)" in message


@pytest.mark.parametrize("scheme", ["http", "HTTPS", "s3", "rtmp", "ftp", "file"])
@pytest.mark.parametrize(
    ("find_sources", "expected_hint"), [(find_media, "rtsp://"), (find_tables, "CSV or xlsx")]
)
def test_unsupported_url_error_lists_supported_inputs(find_sources, expected_hint, scheme):
    with pytest.raises(InvalidSourceError, match=f"{scheme}:// URLs are not supported") as raised:
        find_sources([f"{scheme}://admin:secret@camera.invalid/snap.jpg?token=secret"])
    assert expected_hint in str(raised.value) and "secret" not in str(raised.value)


def test_get_image_time_uses_exif_and_falls_back_to_modification_time(tmp_path):
    image, exif = Image.new("RGB", (8, 8)), Image.Exif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.DateTimeOriginal] = "2026:05:01 07:30:00"
    tags[ExifTags.Base.OffsetTimeOriginal] = "+08:00"
    time_field = get_image_time(encode_image(image, exif=exif), tmp_path)
    assert time_field == {"taken_at": "2026-05-01T07:30:00+08:00"}
    tags[ExifTags.Base.DateTimeOriginal] = "0000:00:00 00:00:00"
    assert list(get_image_time(encode_image(image, exif=exif), tmp_path)) == ["modified_at"]
