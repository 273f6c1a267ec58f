"""The watcher with a real database and snapshot server, and a stub in place of the models."""

import asyncio
import io
import json
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
from PIL import Image
from prometheus_client import REGISTRY

from sortline.artifacts.store import ModelStore
from sortline.cameras.file import CamerasFile
from sortline.cameras.frame import Frame, encode_image
from sortline.cameras.frame_inference import FrameInference
from sortline.cameras.model_check import check_file_models
from sortline.cameras.watcher import Watcher
from sortline.core.errors import ErrorCode, SortlineError
from sortline.database.engine import Database
from sortline.events.backend import WatcherBackend
from sortline.inspections.evidence import EvidenceStore
from sortline.schemas.inference import Detection, Detections, ImageSize, InferenceOptions
from tests.cameras.source_support import create_texture, encode_jpeg
from tests.snapshot_server import start_snapshot_server

JPEG = encode_jpeg(create_texture())


class StubModels:
    """A `ModelBackend` that records each image's size, and detects a bin that fills the region."""

    def __init__(self, error=None):
        self.image_sizes, self.error = [], error

    async def encode_preview(self, frame):
        return encode_image(frame.preview, "BMP")

    async def get_manifest(self, model):
        if self.error:
            raise self.error
        return ModelStore(None).open(model).manifest

    async def predict(self, model, image, options, result_type):
        width, height = size = Image.open(io.BytesIO(image)).size
        self.image_sizes.append(size)
        region = options.region or (0, 0, *size)
        return Detections(
            model=model,
            version="1",
            trained_on="simulated",
            image=ImageSize(width=width, height=height),
            region=region,
            warnings=[],
            detections=[Detection(box=region, label="bin", score=0.9)],
        )


@pytest.fixture
def snapshots(monkeypatch):
    monkeypatch.setattr("sortline.cameras.watcher.POLL_INTERVAL_SECONDS", 0.01)
    with start_snapshot_server() as server:
        server.responses |= {"/a": JPEG, "/b": JPEG}
        yield server


def write_cameras(path, server, names, **fields):
    fields = {"interval_seconds": 0.02, "rules": [{"type": "overflow"}]} | fields
    cameras = [{"id": name, "url": f"http://{server.address}/{name}", **fields} for name in names]
    path.write_text(json.dumps({"cameras": cameras}))
    return path


@asynccontextmanager
async def run_watcher(path, models, owns_camera=lambda camera_id: True):
    database = Database(f"sqlite:///{path.parent}/sortline.db")
    evidence = EvidenceStore(str(path.parent / "evidence"), database)
    backend = WatcherBackend(database, evidence, path, path.parent / "spool")
    watcher = Watcher(CamerasFile(path), FrameInference(models), backend, owns_camera)
    async with asyncio.timeout(60), asyncio.TaskGroup() as tasks:
        task = tasks.create_task(watcher.run())
        yield
        task.cancel()
    await evidence.close()
    await database.close()


async def wait_until(condition):
    while not condition():
        await asyncio.sleep(0.01)


async def wait_for_requests(server, path, request_count=3):
    expected_count = server.request_counts[path] + request_count
    await wait_until(lambda: server.request_counts[path] >= expected_count)


def get_camera_gauge(camera_id):
    return REGISTRY.get_sample_value("sortline_camera_up", {"camera": camera_id})


def test_watcher_samples_camera_while_others_hang_or_fail(snapshots, tmp_path):
    snapshots.responses["/slow"] = lambda http: http.send_endless_body(b"a", 0.05)
    snapshots.responses["/invalid"] = b"<html></html>"
    path = write_cameras(
        tmp_path / "a.yaml", snapshots, ["slow", "invalid", "a"], timeout_seconds=99
    )
    models = StubModels()

    async def check_watcher():
        async with run_watcher(path, models):
            await wait_for_requests(snapshots, "/a", 10)
            assert [get_camera_gauge(name) for name in ("slow", "invalid", "a")] == [None, 0, 1]

    asyncio.run(check_watcher())
    assert snapshots.request_counts["/slow"] == 1
    assert len(models.image_sizes) == 1  # the scene is unchanged


def test_watcher_reloads_swapped_link_and_ignores_invalid_file(snapshots, tmp_path, caplog):
    path, models = tmp_path / "cameras.yaml", StubModels()
    path.symlink_to("..data/cameras.yaml")

    def swap_version(version, names, **fields):
        """Replace the directory link, as Kubernetes updates a ConfigMap."""
        (tmp_path / version).mkdir()
        write_cameras(tmp_path / version / "cameras.yaml", snapshots, names, **fields)
        (tmp_path / "..data_tmp").symlink_to(version)
        (tmp_path / "..data_tmp").replace(tmp_path / "..data")

    def is_file_valid():
        return REGISTRY.get_sample_value("sortline_cameras_file_valid")

    async def check_watcher():
        async with run_watcher(path, models):
            await wait_for_requests(snapshots, "/a")
            swap_version("2", ["b"], rules=[{"type": "overflow", "model": "absent"}])
            await wait_until(lambda: not is_file_valid())
            await wait_for_requests(snapshots, "/a")
            assert "line 1: cameras[0].rules[0]" in caplog.text
            assert not snapshots.request_counts["/b"]

            swap_version("3", ["b", "a"])
            await wait_for_requests(snapshots, "/b")
            assert is_file_valid()
            assert len(models.image_sizes) == 2  # camera a was not restarted

            swap_version("4", ["b"])
            await wait_until(lambda: get_camera_gauge("a") is None)

    swap_version("1", ["a"])
    asyncio.run(check_watcher())


def test_watcher_follows_change_of_ownership(snapshots, tmp_path):
    path, owned_ids = write_cameras(tmp_path / "a.yaml", snapshots, ["a", "b"]), {"a"}

    async def check_watcher():
        async with run_watcher(path, StubModels(), owned_ids.__contains__):
            await wait_for_requests(snapshots, "/a")
            assert not snapshots.request_counts["/b"]
            owned_ids.symmetric_difference_update({"a", "b"})
            await wait_for_requests(snapshots, "/b")
            assert (get_camera_gauge("a"), get_camera_gauge("b")) == (None, 1)

    asyncio.run(check_watcher())


@pytest.mark.parametrize(
    ("options", "expected_size"),
    [
        ({"region": (100, 40, 1900, 1080)}, (960, 540)),
        ({"region": (100, 40, 700, 500)}, (1920, 1080)),
        ({"region": (100, 40, 1900, 1080), "detail": "high"}, (1920, 1080)),
    ],
)
def test_detector_gets_preview_only_if_it_fills_input(options, expected_size):
    frame, models = Frame.from_image(create_texture((1920, 1080)), datetime.now(UTC)), StubModels()
    result = asyncio.run(
        FrameInference(models).detect_objects(
            "station-detector", frame, InferenceOptions(**options)
        )
    )
    assert models.image_sizes == [expected_size]
    assert result.detections[0].box == result.region == options["region"]
    assert (result.image.width, result.image.height) == frame.size


def test_model_check_passes_when_server_is_unavailable(tmp_path, caplog):
    content = b"cameras: [{id: a, url: 'rtsp://camera/a', rules: [{type: overflow}]}]"
    cameras_file = CamerasFile(tmp_path / "a.yaml", content)
    models = StubModels(SortlineError(ErrorCode.SERVER_UNREACHABLE, "No response.", 503))
    asyncio.run(check_file_models(cameras_file, FrameInference(models)))
    assert "No response." in caplog.text
    models.error = SortlineError(ErrorCode.UNAUTHORIZED, "Wrong key.", 401)
    with pytest.raises(SortlineError, match=r"^Wrong key"):
        asyncio.run(check_file_models(cameras_file, FrameInference(models)))
