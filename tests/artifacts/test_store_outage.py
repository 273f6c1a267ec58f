"""A server whose model store is lost while it runs, or is missing when it starts."""

import asyncio
import os
import shutil

import fsspec
import pytest
from prometheus_client import REGISTRY

from sortline.artifacts.store import ModelStore
from sortline.inference import registry
from tests.artifacts.tiny import publish_tiny_version
from tests.images import encode_can_image
from tests.support import get_metric, run_cli, start_server, wait_until

DETECTOR = "waste-detector"


def promote_new_version(url):
    store = ModelStore(str(url))
    store.set_default(DETECTOR, publish_tiny_version(store, name=DETECTOR).manifest.version)


def get_live_version(server):
    response = server.post(f"/v1/models/{DETECTOR}/predict", content=encode_can_image())
    return response.json()["version"]


def wait_for_store_state(server, expected):
    wait_until(lambda: get_metric(server, "sortline_store_up", model=DETECTOR) == expected)


def assert_outage_keeps_version_1(server):
    wait_for_store_state(server, 0)
    assert get_live_version(server) == "1"
    status = server.get(f"/v1/models/{DETECTOR}").json()
    assert (status["version"], status["versions"]) == ("1", ["builtin-1", "builtin-2", "1"])
    assert server.get("/readyz").status_code == 200


def test_lost_directory_keeps_the_live_version(tmp_path):
    promote_new_version(directory := tmp_path / "store")
    with start_server("--model", DETECTOR, "--store", directory) as server:
        directory.rename(tmp_path / "unmounted")
        assert_outage_keeps_version_1(server)
        assert f"{DETECTOR} keeps its version: The model store {directory}" in server.log()
        (tmp_path / "unmounted").rename(directory)
        wait_for_store_state(server, 1)
        promote_new_version(directory)
        wait_until(lambda: get_live_version(server) == "2")


def test_emptied_and_deleted_bucket_keeps_the_live_version(s3_url):
    promote_new_version(s3_url)
    filesystem, root = fsspec.url_to_fs(s3_url, use_listings_cache=False)
    with start_server("--model", DETECTOR, "--store", s3_url) as server:
        filesystem.rm(filesystem.find(root))
        assert_outage_keeps_version_1(server)
        ModelStore(s3_url).check_exists()
        filesystem.rmdir(root.partition("/")[0])
        assert f"{s3_url} does not exist" in run_cli("models", "list", "--store", s3_url).stderr
        assert_outage_keeps_version_1(server)


def delete_model_directory(directory):
    shutil.rmtree(directory / DETECTOR)


def replace_with_file(directory):
    shutil.rmtree(directory)
    directory.touch()


def make_unreadable(directory):
    """Use a symlink loop, because permissions do not stop root."""
    shutil.rmtree(directory / DETECTOR)
    (directory / DETECTOR).symlink_to(DETECTOR)


def delete_pointer(directory):
    (directory / DETECTOR / "default.json").unlink()


def delete_version(directory):
    shutil.rmtree(directory / DETECTOR / "1")


async def poll_until_store_is_down(models):
    task = asyncio.create_task(models.run())
    async with asyncio.timeout(30):
        while REGISTRY.get_sample_value("sortline_store_up", {"model": DETECTOR}):
            await asyncio.sleep(0.01)
    task.cancel()


@pytest.mark.parametrize(
    ("cause_outage", "pinned_versions"),
    [
        (delete_model_directory, {}),
        (delete_model_directory, {DETECTOR: "1"}),
        (replace_with_file, {}),
        (make_unreadable, {}),
        (delete_pointer, {}),
        (delete_version, {}),
    ],
)
def test_live_version_is_kept_in_each_outage(tmp_path, monkeypatch, cause_outage, pinned_versions):
    monkeypatch.setattr(registry, "POLL_SECONDS", 0.01)
    promote_new_version(directory := tmp_path / "store")
    models = registry.ModelRegistry(
        ModelStore(str(directory)), [DETECTOR], pinned_versions=pinned_versions
    )
    cause_outage(directory)
    asyncio.run(poll_until_store_is_down(models))
    assert models.defaults[DETECTOR].manifest.version == "1"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_hanging_store_is_reported(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(registry, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(registry, "POLL_TIMEOUT_SECONDS", 0.5)
    promote_new_version(tmp_path)
    models = registry.ModelRegistry(ModelStore(str(tmp_path)), [DETECTOR])
    delete_pointer(tmp_path)
    os.mkfifo(pipe := tmp_path / DETECTOR / "default.json")
    try:
        asyncio.run(poll_until_store_is_down(models))
    finally:
        descriptor = os.open(pipe, os.O_RDWR)  # unblocks the reading thread
        pipe.unlink()
        os.close(descriptor)
    assert "did not respond within 0.5 s" in caplog.text


def test_missing_store_is_logged_at_startup_and_polled_once_created(tmp_path):
    directory = tmp_path / "not-yet-created"
    with start_server("--model", DETECTOR, "--store", directory) as server:
        assert f"{directory} does not exist" in server.log()
        wait_for_store_state(server, 0)
        promote_new_version(directory)
        wait_until(lambda: get_live_version(server) == "1")
        wait_for_store_state(server, 1)
