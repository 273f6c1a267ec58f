"""`sortline models import`, and its versions in the other commands and in a server."""

import subprocess
import sys

import pytest
from PIL import Image

from sortline.artifacts.store import ModelStore
from sortline.core.errors import SortlineError
from tests.classifiers import save_class_images
from tests.images import encode_image
from tests.support import get_metric, parse_json_lines, run_cli, start_server
from tests.training.importers.graphs import (
    COLORS,
    build_classifier,
    build_color_detector,
    draw_boxes,
    import_graph,
    save_graph,
)

TRAINING_LIBRARIES = [
    "torch",
    "torchvision",
    "timm",
    "transformers",
    "tensorflow",
    "keras",
    "scipy",
]


def run_import_without_modules(module_names, directory, model, model_format, *arguments):
    """Run the command in a process in which `module_names` cannot be imported."""
    file, labels_file = save_graph(directory, model)
    blocker = f"import sys; sys.modules |= dict.fromkeys({module_names})"
    code = f"{blocker}; from sortline.cli.main import main; main()"
    options = [
        "--name=imported",
        f"--format={model_format}",
        f"--labels={labels_file}",
        f"--store={directory / 'store'}",
    ]
    command = [sys.executable, "-c", code, "models", "import", file, *options, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600)


def test_detector_is_imported_and_scored_without_training_libraries(tmp_path):
    data = tmp_path / "data"
    for name in "images", "labels":
        (data / name).mkdir(parents=True)
    (data / "classes.txt").write_text("\n".join(COLORS))
    for index, color in enumerate(COLORS):
        draw_boxes((256, 128), **{color: (64, 32, 192, 96)}).save(data / f"images/{index}.png")
        (data / f"labels/{index}.txt").write_text(f"{index} 0.5 0.5 0.5 0.5\n")
    result = run_import_without_modules(
        TRAINING_LIBRARIES, tmp_path, build_color_detector("v8"), "yolo", f"--data={data}"
    )
    assert "data: mAP50 1 on 3 samples" in result.stdout, result.stderr
    assert "Published imported version 1. It is now the default." in result.stdout
    assert "YOLOv8" in ModelStore(str(tmp_path / "store")).open("imported").read("card.md").decode()
    (row,) = parse_json_lines(
        run_cli("evaluate", "imported", "--data", data, "--store", tmp_path / "store")
    )
    assert row["value"] == pytest.approx(1)


def test_classifier_is_not_promoted_when_score_is_near_baseline(tmp_path):
    images = {
        label: [Image.new("RGB", (70 + index, 70), color) for index in range(4)]
        for label, color in zip(COLORS, ["blue", "red", "lime"], strict=True)
    }
    data = save_class_images(tmp_path / "data", images)
    result = run_import_without_modules(
        TRAINING_LIBRARIES, tmp_path, build_classifier(), "classifier", f"--data={data}"
    )
    assert "accuracy 0 on 12 samples" in result.stdout, result.stderr
    assert ModelStore(str(tmp_path / "store")).get_default_version("imported") is None


def test_import_prints_install_hint_when_onnx_is_missing(tmp_path):
    result = run_import_without_modules(["onnx"], tmp_path, build_classifier(), "classifier")
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Importing a model needs onnx.")
    assert '".[import]"' in result.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [("../up", "ASCII letters"), ("waste-item", "reserved"), ("waste-detector", "detect task")],
)
def test_import_raises_when_name_is_unavailable(tmp_path, name, message):
    with pytest.raises(SortlineError, match=message):
        import_graph(tmp_path, build_classifier(), "classifier", name=name)


def test_detector_with_catalogue_labels_drives_sort(tmp_path):
    labels, store = ["battery", "cigarette butt", "banana peel"], tmp_path / "store"
    import_graph(tmp_path, build_color_detector("v8", 1), "yolo", labels, "waste-detector")
    run_cli("models", "promote", "waste-detector", "1", "--force", "--store", store)
    image = encode_image(draw_boxes((256, 128), red=(16, 32, 64, 96)), "PNG")
    with start_server("--store", store, "--model", "waste-detector") as server:
        response = server.post("/v1/sort", content=image).json()
        request_count = get_metric(server, "sortline_model_requests_total", version="1")
    assert response["models"] == {"waste-detector": "1"}
    assert [(item["category"], item["box"]) for item in response["items"]] == [
        ("hazardous", [16, 32, 64, 96])
    ]
    assert request_count == 1
