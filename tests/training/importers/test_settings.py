"""The sources of an import's labels and preprocessing, and their priority."""

import json

import onnx
import pytest

from sortline.core.errors import SortlineError
from sortline_training.importers.config import ImportConfig
from sortline_training.importers.metadata import read_labels
from sortline_training.importers.settings import resolve_settings
from sortline_training.importers.source_graph import SourceGraph
from tests.training.importers.graphs import build_classifier, save_graph

NAMES = {"names": "{0: 'can', 1: \"men's shoe\", 2: '电池'}"}


def resolve_for_graph(
    directory, model_format, metadata=NAMES, sides=("height", "width"), **overrides
):
    model = build_classifier(sides=sides)
    onnx.helper.set_model_props(model, metadata)
    file, _ = save_graph(directory, model, None)
    return resolve_settings(
        ImportConfig(file, "imported", model_format, None, overrides), SourceGraph(file)
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.txt", "\ufeffno\r\n电池 \r\n\r\n"),
        ("labels.json", '["no", "电池"]'),
        ("config.json", '{"id2label": {"1": "电池", "0": "no"}}'),
        ("index.json", '{"0": ["n01", "no"], "1": ["n02", "电池"]}'),
        ("data.yaml", "train: images\nnames:\n  0: no\n  1: 电池\n"),
    ],
)
def test_labels_are_read_in_index_order(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_labels(tmp_path / name, None) == ["no", "电池"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("labels.txt", b"can\n\nbottle\n", "class 1 has no name"),
        ("labels.txt", b"", "expected a list"),
        ("labels.txt", "电池".encode("gb18030"), "give --encoding"),
        ("labels.json", b'{"1": "can", "2": "bottle"}', "class 0 has no name"),
        ("labels.yaml", b"names: [can", "is invalid"),
    ],
)
def test_read_labels_raises_when_file_is_invalid(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SortlineError, match=message):
        read_labels(tmp_path / name, None)


def test_labels_and_size_are_read_from_onnx_metadata(tmp_path):
    settings = resolve_for_graph(tmp_path, "yolo", NAMES | {"imgsz": "[384, 640]"})
    assert (settings.labels, settings.size) == (["can", "men's shoe", "电池"], [(640, 384)])


@pytest.mark.parametrize(
    ("model_format", "config", "expected"),
    [
        (
            "classifier",
            {"pretrained_cfg": {"input_size": [3, 96, 96], "crop_pct": 0.9, "mean": [0.5] * 3}},
            {"size": [(96, 96)], "crop_fraction": 0.9, "mean": [0.5] * 3},
        ),
        ("classifier", {"size": 96}, {"resize": "stretch", "crop_fraction": None}),
        (
            "classifier",
            {
                "size": {"shortest_edge": 256},
                "do_center_crop": True,
                "crop_size": 224,
                "resample": 3,
            },
            {"size": [(224, 224)], "crop_fraction": 0.875, "interpolation": "bicubic"},
        ),
        (
            "detr",
            {"size": {"height": 320, "width": 640}, "do_normalize": False, "image_std": [0.2] * 3},
            {"size": [(640, 320)], "std": [1, 1, 1]},
        ),
    ],
    ids=["timm", "vit", "center-crop", "rt-detr"],
)
def test_preprocessing_is_read_from_adjacent_config(tmp_path, model_format, config, expected):
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert resolve_for_graph(tmp_path, model_format).model_dump(include=set(expected)) == expected


def test_options_override_metadata(tmp_path):
    settings = resolve_for_graph(
        tmp_path, "classifier", NAMES | {"imgsz": "640"}, size=["96x64"], crop_fraction="224/256"
    )
    assert (settings.size, settings.crop_fraction) == ([(96, 64)], 0.875)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mean": "123.7,116.3,103.5"}, "--mean .* less than or equal to 1"),
        ({"std": "0,1,1"}, "--std .* greater than 0"),
        ({"std": "1,1"}, "expected R,G,B"),
        ({"size": ["large"]}, "expected WxH"),
        ({"size": ["99999x64"]}, "--size .* 4096"),
        ({"size": ["32x32"], "sides": (64, 64)}, r"\[\?, 3, 64, 64\].*--size 32x32"),
        ({"size": ["32x32", "64x64"]}, "takes one --size"),
        ({"crop_fraction": "1/0"}, "--crop-fraction .* is invalid"),
        ({"resize": "letterbox"}, "does not apply"),
        ({"metadata": {}}, "Give --labels"),
        ({"metadata": NAMES | {"task": "pose"}}, "task is `pose`"),
    ],
)
def test_resolve_settings_raises_when_value_is_invalid(tmp_path, arguments, message):
    with pytest.raises(SortlineError, match=message):
        resolve_for_graph(tmp_path, "classifier", **arguments)
