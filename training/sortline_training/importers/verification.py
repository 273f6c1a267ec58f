"""The trial run of a source graph, and the check of the wrapped graph against its outputs."""

import logging

import numpy as np
import onnx

from sortline.core.box_types import Size
from sortline.engine.cuda import check_agreement, sort_candidates
from sortline.engine.session import Outputs, Tensor, run_graph
from sortline.inference.tasks.base import create_example_image
from sortline.inputs.sample_image import draw_sample
from sortline_training.importers.config import Activation
from sortline_training.importers.layouts import ClassifierLayout, DetectorLayout, Layout
from sortline_training.importers.settings import ImportSettings
from sortline_training.importers.source_graph import (
    SourceGraph,
    get_dtype,
    load_session,
    translate_onnx_errors,
)
from sortline_training.importers.wrapper import WrapperBuilder, get_canonical_indices

log = logging.getLogger(__name__)

FP32_TOLERANCE, FP16_TOLERANCE = 1e-3, 0.02


def create_trial_images(size: Size) -> Tensor:
    """Return a batch of three distinct images of `size`, which exposes rows that are mixed up."""
    sample = np.asarray(draw_sample().resize(size))
    return np.stack([sample, create_example_image(size)[0], 255 - sample[::-1]])


def build_verified_model(
    source: SourceGraph,
    settings: ImportSettings,
    layout: Layout,
    images: Tensor,
    source_outputs: Outputs,
) -> onnx.ModelProto:
    """Return the wrapped graph, after checking it on `images` against `source_outputs`.

    If the source graph cannot run on a batch of another size, the result runs it in a loop.

    Raises:
        SortlineError: The wrapped graph fails or disagrees with the source graph.
    """
    expected = decode_outputs(source_outputs, layout, settings)
    is_fp16 = any(
        get_dtype(info) == np.float16 for info in (source.image_input, *source.model.graph.output)
    )

    def verify_model(model: onnx.ModelProto) -> onnx.ModelProto:
        session = load_session(model)
        for count in len(images), 1:
            check_agreement(
                sort_candidates(run_graph(session, images[:count])),
                sort_candidates({name: tensor[:count] for name, tensor in expected.items()}),
                FP16_TOLERANCE if is_fp16 else FP32_TOLERANCE,
            )
        return model

    try:
        return verify_model(WrapperBuilder(source, settings).build_batched_model(layout))
    except Exception:  # ONNX Runtime's exceptions have no common base class
        with translate_onnx_errors(f"{source.describe_signature()} Its trial run failed"):
            model = verify_model(WrapperBuilder(source, settings).build_looped_model(layout))
    log.warning(
        "The graph only runs at batch size %d, so it runs in a loop. "
        "An export with a dynamic batch axis is faster on a GPU.",
        source.batch_size or 1,
    )
    return model


def decode_outputs(outputs: Outputs, layout: Layout, settings: ImportSettings) -> Outputs:
    """Return the outputs that the wrapped graph must have, computed in NumPy from the source's."""
    if isinstance(layout, ClassifierLayout):
        logits = outputs[layout.output].astype(np.float32).reshape(-1, len(settings.labels))
        return {"scores": _apply_activation(logits, layout.activation)}
    return _decode_candidates(outputs, layout, settings)


def _decode_candidates(
    outputs: Outputs, layout: DetectorLayout, settings: ImportSettings
) -> Outputs:
    boxes = layout.boxes.select_values(outputs)
    if not layout.is_xyxy:
        centers, sides = boxes[..., :2], boxes[..., 2:]
        boxes = np.concatenate([centers - sides / 2, centers + sides / 2], axis=2)
    if layout.is_normalized:
        boxes = boxes * (settings.size[0] * 2)
    class_scores = _apply_activation(layout.scores.select_values(outputs), layout.activation)
    class_scores = class_scores[..., : len(settings.labels)]
    scores, classes = class_scores.max(2), class_scores.argmax(2)
    if layout.classes:
        classes = layout.classes.select_values(outputs)[..., 0].astype(int)
        scores = scores * (classes >= 0)  # -1 marks a padding row
    if layout.objectness:
        scores = scores * layout.objectness.select_values(outputs)[..., 0]
    classes = np.take(get_canonical_indices(settings.labels), classes, mode="clip")
    return {"boxes": boxes, "scores": scores, "classes": classes}


def _apply_activation(logits: Tensor, activation: Activation) -> Tensor:
    if activation == "none":
        return logits
    if activation == "softmax":
        log_sums = np.logaddexp.reduce(logits, axis=-1, keepdims=True, dtype=float)
    else:
        log_sums = np.logaddexp(logits, 0)
    probabilities: Tensor = np.exp(logits - log_sums)
    return probabilities
