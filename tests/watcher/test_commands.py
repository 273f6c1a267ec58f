"""`sortline sample`, `serve --cameras` and `watch`, as processes with the shipped detector."""

import asyncio
import io
import subprocess

import pytest
from PIL import Image

from sortline.cameras.file import CamerasFile
from sortline.cameras.frame_inference import FrameInference
from sortline.cameras.model_check import check_file_models
from sortline.cli.sample import write_sample
from sortline.client import AsyncClient
from sortline.core.errors import SortlineError
from sortline.watcher.remote_backend import RemoteBackend
from tests.support import COMMAND, run_cli, start_server, wait_until


@pytest.fixture(scope="module")
def sample_server(tmp_path_factory):
    """A server that watches the sample camera, with `cameras_path` and `storage_options`."""
    directory = tmp_path_factory.mktemp("sample")
    write_sample(cameras_path := directory / "cameras.yaml")
    storage_options = [f"--database=sqlite:///{directory}/a.db", f"--spool={directory}/spool"]
    options = "--model=station-detector", "--cameras", cameras_path, *storage_options
    with start_server(*options) as server:
        server.cameras_path, server.storage_options = cameras_path, storage_options
        yield server


def wait_for_events(server, camera_id):
    return wait_until(lambda: server.get(f"/v1/events?camera={camera_id}").json()["events"])


def test_watch_opens_event_with_masked_evidence_and_stops_on_sigterm(sample_server):
    text = sample_server.cameras_path.read_text().replace("id: sample", "id: remote")
    path = sample_server.cameras_path.with_name("remote.yaml")
    path.write_text(text + "    masks: [[[0, 0], [1, 0], [1, 0.1], [0, 0.1]]]")
    options = [f"--server={sample_server.base_url}", "--port=0", *sample_server.storage_options]
    with subprocess.Popen([*COMMAND, "watch", path, *options], stderr=subprocess.PIPE) as process:
        try:
            (event,) = wait_for_events(sample_server, "remote")
        finally:
            process.terminate()
        log = process.stderr.read().decode()
    assert process.returncode == 0 and "Traceback" not in log, log
    evidence = Image.open(io.BytesIO(sample_server.get(event["image_url"]).content))
    assert evidence.getpixel((640, 30)) == (0, 0, 0) != evidence.getpixel((640, 200))
    assert sample_server.get("/v1/cameras/remote").json()["state"] == "unwatched"


def test_serve_opens_dumping_event_on_sample_video(sample_server):
    event = wait_for_events(sample_server, "sample")[-1]
    assert (event["type"], event["zone"]) == ("dumping", "pavement")
    assert event["boxes"] and all(detection["box"][0] > 600 for detection in event["boxes"])
    camera = sample_server.get("/v1/cameras/sample").json()
    assert (camera["state"], camera["image"]) == ("online", {"width": 1280, "height": 720})
    assert sample_server.get(camera["frame_url"]).status_code == 200


def test_watch_exits_when_database_differs_from_server(sample_server, tmp_path):
    options = f"--server={sample_server.base_url}", f"--database=sqlite:///{tmp_path}/other.db"
    result = run_cli("watch", sample_server.cameras_path, "--port=0", *options, exit_code=1)
    assert "--database" in result.stderr


def test_model_check_reports_line_of_each_unsupported_rule(sample_server, tmp_path):
    content = b"""\
cameras:
  - id: a
    url: rtsp://camera/a
    rules:
      - {type: overflow}
      - {type: detection, model: forklifts, labels: [bag]}
      - {type: detection, model: station-detector, labels: [sofa]}
      - {type: contamination, bin: food, city: atlantis}
"""

    async def check_file():
        async with AsyncClient(str(sample_server.base_url)) as client:
            cameras_file = CamerasFile(tmp_path / "a.yaml", content)
            await check_file_models(cameras_file, FrameInference(RemoteBackend(client)))

    with pytest.raises(SortlineError) as error_info:
        asyncio.run(check_file())
    expected_errors = ("line 6", "forklifts"), ("line 7", "sofa"), ("line 8", "atlantis")
    for line, words in zip(str(error_info.value).splitlines(), expected_errors, strict=True):
        assert all(word in line for word in words), line
