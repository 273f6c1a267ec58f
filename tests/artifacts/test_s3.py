"""S3-specific behaviour. The tests in test_store.py that take `url` also run on S3."""

import socket

from sortline.artifacts.store import ModelStore
from sortline.core.storage import ObjectStorage
from tests.artifacts.tiny import publish_tiny_version
from tests.support import parse_json_lines, run_cli
from tests.training.synthetic_images import SMALL_YOLO, get_cache_environment, write_yolo_dataset


def test_train_promote_rollback_and_evaluate_work_on_s3(s3_url, tmp_path):
    data = write_yolo_dataset(tmp_path / "bins", 10, box=(24, 24, 72, 72))
    store = ModelStore(s3_url)
    store.set_default("tiny", publish_tiny_version(store).manifest.version)

    def run_on_store(*arguments, exit_code=0):
        return run_cli(
            *arguments, "--store", s3_url, exit_code=exit_code, env=get_cache_environment(tmp_path)
        )

    train_result = run_on_store("train", "tiny", "--data", data, *SMALL_YOLO, "--epochs", 1)
    assert "Published tiny version 2. The default is still 1." in train_result.stdout
    assert "YOLOv4" in run_on_store("models", "show", "tiny", "--version", 2).stdout
    assert "2 is worse than 1" in run_on_store("models", "promote", "tiny", 2, exit_code=1).stderr
    store.set_default("tiny", "2")
    assert "is now 1" in run_on_store("models", "rollback", "tiny").stdout
    (scores,) = parse_json_lines(run_on_store("evaluate", "tiny", "--data", data))
    assert (scores["version"], scores["value"] > 0.99) == ("1", True)


def test_multipart_create_does_not_overwrite(s3_url, monkeypatch):
    storage, multipart_data = ObjectStorage(s3_url), bytes(51 * 2**20)
    assert storage.create("model.onnx", b"first")
    # As if another publisher created it after the existence check.
    results = iter([False, True])
    monkeypatch.setattr(
        storage._filesystem, "exists", lambda path: "model.onnx" not in path or next(results)
    )
    assert not storage.create("model.onnx", multipart_data)
    assert storage.read("model.onnx") == b"first"


def test_list_fails_when_secret_key_is_wrong(s3_url):
    publish_tiny_version(ModelStore(s3_url))
    environment = {"AWS_SECRET_ACCESS_KEY": "mistyped"}
    result = run_cli("models", "list", "--store", s3_url, exit_code=1, env=environment)
    assert f"{s3_url} cannot be used" in result.stderr
    assert "signature" in result.stderr


def test_error_names_endpoint_when_server_is_unreachable(s3_url):
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed_socket.getsockname()[1]}"
        env = {"AWS_ENDPOINT_URL": endpoint, "AWS_MAX_ATTEMPTS": "1"}
        result = run_cli("models", "list", "--store", s3_url, exit_code=1, env=env)
    assert endpoint in result.stderr
