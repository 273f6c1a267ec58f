"""Two public models, exported, imported and served, against their own libraries."""

from pathlib import Path

import httpx2
import pytest
import skimage.data
import timm
import torch
from huggingface_hub import snapshot_download
from timm.utils.onnx import onnx_export
from transformers import AutoImageProcessor, DetrForObjectDetection

from benchmarks import imports
from sortline.artifacts.store import ModelStore
from sortline_training.importers.config import ImportConfig
from sortline_training.importers.pipeline import import_model
from tests.support import start_server

pytestmark = pytest.mark.filterwarnings(
    "ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning", "ignore:Exporting aten::index"
)

DETR_SIZE = {"shortest_edge": 240, "longest_edge": 400}  # a tenth of the default's computation


def download_model(repository):
    try:
        return snapshot_download(repository, allow_patterns=["*.json", "*.safetensors"])
    except (OSError, httpx2.HTTPError) as error:
        pytest.skip(f"{repository} cannot be downloaded: {error}")


def publish_as_default(directory, config):
    store = ModelStore(str(directory / "store"))
    store.set_default(config.name, import_model(config, store).manifest.version)
    return start_server("--store", directory / "store", "--model", config.name)


def test_resnet_scores_match_timm(tmp_path, data):
    model = timm.create_model(f"local-dir:{download_model(imports.RESNET)}", pretrained=True).eval()
    onnx_export(model, str(tmp_path / "model.onnx"), batch_size=1, check=False)
    timm.models._hub.save_config_for_hf(model, tmp_path / "config.json")
    (tmp_path / "labels.txt").write_text("\n".join(map(str, range(1000))))
    paths = [data / "camera-photos/lamp.jpg", *sorted(data.glob("taco/val/images/*"))[:3]]
    config = ImportConfig(
        tmp_path / "model.onnx", "resnet18", "classifier", tmp_path / "labels.txt"
    )
    with publish_as_default(tmp_path, config) as server:
        expected = imports.classify_with_timm(model, paths)
        agreements = imports.compare_classifier(server, server.grpc, paths, expected)
    for agreement in agreements.values():
        assert agreement["same_top_label"] == len(paths)
        assert agreement["max_score_error"] < 0.01


def test_detr_detections_match_transformers(tmp_path):
    directory = download_model(imports.DETR)
    model = DetrForObjectDetection.from_pretrained(directory, attn_implementation="eager")
    processor = AutoImageProcessor.from_pretrained(directory, size=DETR_SIZE)
    model.config.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    # The TorchScript exporter takes a fifth of the time of Transformers' own.
    torch.onnx.export(
        model,
        (torch.zeros(1, 3, 240, 360),),
        tmp_path / "model.onnx",
        input_names=["pixel_values"],
        output_names=["logits", "pred_boxes"],
        dynamo=False,
    )
    paths = [Path(skimage.data.data_dir, name) for name in ("chelsea.png", "coffee.png")]  # 3:2
    expected = [imports.detect_with_transformers(model, processor, path) for path in paths]
    with publish_as_default(
        tmp_path, ImportConfig(tmp_path / "model.onnx", "detr", "detr")
    ) as server:
        agreements = [
            agreement
            for path, detections in zip(paths, expected, strict=True)
            for agreement in imports.compare_detector(
                server, server.grpc, path, detections
            ).values()
        ]
    assert sum(agreement["expected"] for agreement in agreements) > 0
    for agreement in agreements:
        assert (agreement["matched"], agreement["extra"]) == (agreement["expected"], 0)
        assert agreement["max_score_error"] < 0.05 and agreement["max_box_error"] < 2
