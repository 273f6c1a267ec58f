"""The agreement of two imported models with their own libraries, over REST and tritonclient.

python -m benchmarks.imports HTTP_ADDRESS GRPC_ADDRESS IMAGE...

The server must serve RESNET as `resnet18` and DETR as `detr`.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np
import timm
import torch
import tritonclient.grpc as triton
from PIL import Image, ImageOps
from transformers import AutoImageProcessor, DetrForObjectDetection

from sortline.core.boxes import compute_iou

RESNET, DETR = "timm/resnet18.a1_in1k", "facebook/detr-resnet-50"
MIN_SCORE = 0.5
MIN_MATCH_SCORE = 0.25  # a detection near MIN_SCORE may match one that is just below it
MIN_MATCH_IOU = 0.5


class Detections(NamedTuple):
    """The detections in one image, with boxes in pixels."""

    boxes: np.ndarray
    labels: list[str]
    scores: np.ndarray


def load_upright_image(path: Path) -> Image.Image:
    """Return the RGB image at `path`, with its EXIF orientation applied."""
    return ImageOps.exif_transpose(Image.open(path)).convert("RGB")


@torch.inference_mode()
def classify_with_timm(model: torch.nn.Module, paths: Sequence[Path]) -> np.ndarray:
    """Return the probabilities of `model` for each of `paths`, with timm's own transform."""
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    batch = torch.stack([transform(load_upright_image(path)) for path in paths])
    return model(batch).softmax(1).numpy()


@torch.inference_mode()
def detect_with_transformers(model: Any, processor: Any, path: Path) -> Detections:
    """Return the detections of Transformers, with boxes clipped to the image as Sortline's are."""
    image = load_upright_image(path)
    (result,) = processor.post_process_object_detection(
        model(**processor(image, return_tensors="pt")), MIN_MATCH_SCORE, [image.size[::-1]]
    )
    labels = [model.config.id2label[index] for index in result["labels"].tolist()]
    return Detections(
        result["boxes"].numpy().clip(0, image.size * 2), labels, result["scores"].numpy()
    )


def predict_over_rest(client: httpx.Client, model: str, path: Path, **parameters: float) -> Any:
    """Return the JSON response of `model` for the image at `path`."""
    response = client.post(
        f"/v1/models/{model}/predict", content=path.read_bytes(), params=parameters
    )
    return response.raise_for_status().json()


def predict_over_grpc(address: str, model: str, path: Path, **parameters: float) -> Any:
    """Return tritonclient's result of `model` for the image at `path`."""
    image = triton.InferInput("image", [1], "BYTES")
    image.set_data_from_numpy(np.array([path.read_bytes()], object))
    with triton.InferenceServerClient(address) as client:
        return client.infer(model, [image], parameters=parameters)


def compare_classifier(
    client: httpx.Client, grpc_address: str, paths: Sequence[Path], expected: np.ndarray
) -> dict[str, dict[str, float]]:
    """Return the agreement of `resnet18` with the probabilities `expected`, by transport."""
    grpc_results = [predict_over_grpc(grpc_address, "resnet18", path) for path in paths]
    labels = [label.decode() for label in grpc_results[0].as_numpy("labels")]
    rest_scores = [predict_over_rest(client, "resnet18", path)["scores"] for path in paths]
    scores_by_transport = {
        "rest": np.array([[scores[label] for label in labels] for scores in rest_scores]),
        "grpc": np.concatenate([result.as_numpy("scores") for result in grpc_results]),
    }
    return {
        transport: {
            "same_top_label": int((actual.argmax(1) == expected.argmax(1)).sum()),
            "max_score_error": float(np.abs(actual - expected).max()),
        }
        for transport, actual in scores_by_transport.items()
    }


def compare_detector(
    client: httpx.Client, grpc_address: str, path: Path, expected: Detections
) -> dict[str, dict[str, float]]:
    """Return the agreement of `detr` with `expected` on the image at `path`, by transport."""
    rows = predict_over_rest(client, "detr", path, min_score=MIN_MATCH_SCORE)["detections"]
    result = predict_over_grpc(grpc_address, "detr", path, min_score=MIN_MATCH_SCORE)
    rest_detections = Detections(
        np.array([row["box"] for row in rows]),
        [row["label"] for row in rows],
        np.array([row["score"] for row in rows]),
    )
    labels = [label.decode() for label in result.as_numpy("labels")]
    grpc_detections = Detections(result.as_numpy("boxes"), labels, result.as_numpy("scores"))
    return {
        "rest": match_detections(rest_detections, expected),
        "grpc": match_detections(grpc_detections, expected),
    }


def match_detections(actual: Detections, expected: Detections) -> dict[str, float]:
    """Match by label and IoU, and return counts and errors for the scores above MIN_SCORE."""
    is_same_label = np.equal.outer(np.array(expected.labels, str), np.array(actual.labels, str))
    iou = compute_iou(expected.boxes, actual.boxes) * is_same_label
    is_expected, is_match = expected.scores >= MIN_SCORE, iou > MIN_MATCH_IOU
    expected_indices = np.flatnonzero(is_expected & is_match.any(1))
    actual_indices = np.array([iou[index].argmax() for index in expected_indices], int)
    score_errors = actual.scores[actual_indices] - expected.scores[expected_indices]
    box_errors = actual.boxes.reshape(-1, 4)[actual_indices] - expected.boxes[expected_indices]
    return {
        "expected": int(is_expected.sum()),
        "matched": len(expected_indices),
        "extra": int(((actual.scores >= MIN_SCORE) & ~is_match.any(0)).sum()),
        "max_score_error": float(np.abs(score_errors).max(initial=0)),
        "max_box_error": float(np.abs(box_errors).max(initial=0)),
    }


def main() -> None:
    """Print one JSON line for the classifier, and one for the detector on each image."""
    http_address, grpc_address, *arguments = sys.argv[1:]
    paths = [Path(argument) for argument in arguments]
    probabilities = classify_with_timm(
        timm.create_model(f"hf-hub:{RESNET}", pretrained=True).eval(), paths
    )
    model = DetrForObjectDetection.from_pretrained(DETR)
    processor = AutoImageProcessor.from_pretrained(DETR)
    detections = [detect_with_transformers(model, processor, path) for path in paths]
    with httpx.Client(base_url=f"http://{http_address}", timeout=600, trust_env=False) as client:
        print(json.dumps(compare_classifier(client, grpc_address, paths, probabilities)))
        for path, expected in zip(paths, detections, strict=True):
            agreement = compare_detector(client, grpc_address, path, expected)
            print(
                json.dumps(
                    {"image": path.name, "size": load_upright_image(path).size, **agreement}
                ),
                flush=True,
            )


if __name__ == "__main__":
    main()
