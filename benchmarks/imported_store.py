"""Exports two public models to ONNX, and imports them into a store as `resnet18` and `detr`.

Usage: python -m benchmarks.imported_store STORE_DIRECTORY
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import timm
import torch
from timm.utils.onnx import onnx_export
from transformers import AutoImageProcessor, DetrForObjectDetection

from benchmarks.imports import DETR, RESNET
from sortline.artifacts.store import ModelStore
from sortline_training.importers.config import ImportConfig
from sortline_training.importers.pipeline import import_model

DETR_SIZE = {"shortest_edge": 480, "longest_edge": 640}


def export_resnet(directory: Path) -> ImportConfig:
    """Write RESNET's graph, configuration and labels to `directory`."""
    model = timm.create_model(f"hf-hub:{RESNET}", pretrained=True).eval()
    graph_path, labels_path = directory / "model.onnx", directory / "labels.txt"
    onnx_export(model, str(graph_path), batch_size=1, check=False)
    timm.models._hub.save_config_for_hf(model, directory / "config.json")
    labels_path.write_text("\n".join(map(str, range(model.num_classes))))
    return ImportConfig(graph_path, "resnet18", "classifier", labels_path)


def export_detr(directory: Path) -> ImportConfig:
    """Write DETR's graph for `DETR_SIZE`, and its configuration, to `directory`."""
    model = DetrForObjectDetection.from_pretrained(DETR, attn_implementation="eager")
    model.config.save_pretrained(directory)
    AutoImageProcessor.from_pretrained(DETR, size=DETR_SIZE).save_pretrained(directory)
    torch.onnx.export(
        model,
        (torch.zeros(1, 3, *DETR_SIZE.values()),),
        directory / "model.onnx",
        input_names=["pixel_values"],
        output_names=["logits", "pred_boxes"],
        dynamo=False,
    )
    return ImportConfig(directory / "model.onnx", "detr", "detr")


if __name__ == "__main__":
    store = ModelStore(sys.argv[1])
    for export_model in export_resnet, export_detr:
        with TemporaryDirectory() as export_directory:
            manifest = import_model(export_model(Path(export_directory)), store).manifest
        store.set_default(manifest.name, manifest.version)
