from PIL import ExifTags, Image

from sortline.results.reader import ResultReader
from tests.belts import save_video
from tests.cli.blobs import create_image
from tests.support import parse_json_lines, run_cli, start_server


def test_server_logs_site_and_capture_time_of_images_but_no_video_frames(store_env, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2026:05:01 07:30:00"
    (tmp_path / "images/东门").mkdir(parents=True)
    create_image("fruit").save(tmp_path / "images/东门/a.jpg", exif=exif)
    save_video(tmp_path / "a.mp4", [create_image("fruit")] * 5, 10)
    options = "--model=waste-detector", "--model=waste-item", "--drain=0"
    with start_server(*options, "--results", tmp_path / "log", env=store_env) as server:
        arguments = "sort", "--server", server.base_url, "images"
        run_cli(*arguments, cwd=tmp_path)
        result = run_cli(*arguments, "a.mp4", "--site", "west", cwd=tmp_path)
        server.process.terminate()
        server.process.wait()
    assert [row.get("track") for row in parse_json_lines(result)] == [None, 1]
    records = ResultReader([str(tmp_path / "log")])
    assert sorted((record.site, record.taken_at.isoformat()) for record in records) == [
        ("west", "2026-05-01T07:30:00"),
        ("东门", "2026-05-01T07:30:00"),
    ]
