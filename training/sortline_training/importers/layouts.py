"""The output layouts of classifiers and detectors, identified from the outputs of a trial run."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sortline.engine.session import Outputs, Tensor
from sortline_training.importers.config import Activation, ModelFormat
from sortline_training.importers.settings import ImportSettings
from sortline_training.importers.source_graph import TARGET_SIZE_INPUT, SourceGraph

YOLO_STRIDES = (8, 16, 32)
DETR_BOX_NAMES = ("pred_boxes", "boxes", "dets")
DETR_LOGIT_NAMES = ("logits", "pred_logits", "labels")
TOLERANCE = 0.01  # for probabilities that were computed in FP16


class Columns(NamedTuple):
    """Columns `start` to `stop` of an output that has one row per candidate."""

    output: str
    start: int
    stop: int
    is_transposed: bool = False  # the output has one column per candidate

    def select_values(self, outputs: Outputs) -> Tensor:
        """Return the values in `outputs`, with the shape [batch, candidates, columns]."""
        tensor = np.atleast_3d(outputs[self.output].astype(np.float32))
        return (tensor.swapaxes(1, 2) if self.is_transposed else tensor)[
            ..., self.start : self.stop
        ]


@dataclass(frozen=True)
class ClassifierLayout:
    """The output that has a value for each class."""

    output: str
    activation: Activation
    name: str = "classifier"


@dataclass(frozen=True)
class DetectorLayout:
    """The location and encoding of a detector's boxes, scores and classes."""

    name: str
    boxes: Columns
    scores: Columns  # one column per class, or one in total if there is `classes`
    classes: Columns | None = None
    objectness: Columns | None = None
    activation: Activation = "none"
    is_xyxy: bool = False  # otherwise centre x, centre y, width, height
    is_normalized: bool = False  # boxes are fractions of the input's sides
    min_score: float = 0.25
    max_overlap: float = 1  # 1 disables non-maximum suppression


Layout = ClassifierLayout | DetectorLayout


def identify_layout(
    model_format: ModelFormat, graph: SourceGraph, outputs: Outputs, settings: ImportSettings
) -> Layout:
    """Return the layout of `outputs`, which `graph` returned at the first of `settings.size`.

    Raises:
        SortlineError: The shapes or values match no layout of `model_format`.
    """
    identify = {"classifier": _identify_classifier, "yolo": _identify_yolo, "detr": _identify_detr}
    try:
        layout = identify[model_format](graph, outputs, settings)
        return replace(layout, activation=settings.activation or layout.activation)
    except LayoutError as error:
        shapes = ", ".join(
            str(["batch", *tensor.shape[1:]]).replace("'", "") for tensor in outputs.values()
        )
        raise graph.create_mismatch_error(
            f"for --format {model_format} with {len(settings.labels)} labels: {error}. "
            f"The trial run returned {shapes or 'no output with a fixed shape per image'}"
        ) from None


class LayoutError(Exception):
    """The outputs match no layout. The message states what was expected."""


def _identify_classifier(graph: SourceGraph, outputs: Outputs, settings: ImportSettings) -> Layout:
    label_count = len(settings.labels)
    for name, tensor in outputs.items():
        if tensor[0].size == label_count and tensor.dtype.kind == "f":
            sums = tensor.reshape(len(tensor), -1).sum(1, dtype=float)
            is_distribution = _is_in_unit_range(tensor) and np.allclose(sums, 1, atol=TOLERANCE)
            if is_distribution or graph.get_producer_type(name) == "Sigmoid":
                return ClassifierLayout(name, "none")
            # The softmax of a single logit is always 1.
            return ClassifierLayout(name, "softmax" if label_count > 1 else "sigmoid")
    raise LayoutError(f"a float output of shape [batch, {label_count}]")


def _identify_yolo(graph: SourceGraph, outputs: Outputs, settings: ImportSettings) -> Layout:
    label_count = len(settings.labels)
    if sum(tensor.ndim == 4 for tensor in outputs.values()) == 1:
        raise LayoutError("a detection model, with no output of mask prototypes")
    for name, tensor in outputs.items():
        if tensor.ndim == 3 and (layout := _match_yolo_output(name, tensor, settings)):
            _check_yolo_values(layout, outputs, settings)
            return layout
    raise LayoutError(
        f"an output of shape [batch, boxes, {label_count + 5}] (YOLOv5), "
        f"[batch, {label_count + 4}, boxes] (YOLOv8) or [batch, boxes, 6] (NMS-free)"
    )


def _match_yolo_output(
    name: str, tensor: Tensor, settings: ImportSettings
) -> DetectorLayout | None:
    _, row_count, column_count = tensor.shape
    v8_width, v5_width = len(settings.labels) + 4, len(settings.labels) + 5
    boxes = Columns(name, 0, 4)
    if column_count == 6 and (tensor[..., 5] % 1 == 0).all():
        # Six columns are also YOLOv5 with one class, whose rows do not hold ordered corners.
        is_ambiguous = column_count in (v5_width, v8_width) or row_count == v8_width
        if not is_ambiguous or (tensor[..., 2:4] >= tensor[..., :2]).all(-1).mean() > 0.9:
            scores, classes = Columns(name, 4, 5), Columns(name, 5, 6)
            return DetectorLayout("NMS-free YOLO", boxes, scores, classes, is_xyxy=True)
    if column_count == v5_width:
        scores, objectness = Columns(name, 5, v5_width), Columns(name, 4, 5)
        return DetectorLayout("YOLOv5", boxes, scores, objectness=objectness, max_overlap=0.45)
    # YOLOv5 with one label too many also has `v8_width` columns, but three anchors for each cell.
    width, height = settings.size[0]
    cell_count = sum((width // stride) * (height // stride) for stride in YOLO_STRIDES)
    is_transposed = row_count == v8_width
    if is_transposed or (column_count == v8_width and row_count == cell_count):
        boxes, scores = (
            Columns(name, 0, 4, is_transposed),
            Columns(name, 4, v8_width, is_transposed),
        )
        return DetectorLayout("YOLOv8", boxes, scores, max_overlap=0.7)
    return None


def _check_yolo_values(layout: DetectorLayout, outputs: Outputs, settings: ImportSettings) -> None:
    boxes = layout.boxes.select_values(outputs)
    if 0 < np.abs(boxes).max() <= 2 or (not layout.is_xyxy and np.median(boxes[..., 2:]) < 0):
        raise LayoutError(f"{layout.name} boxes that are decoded to input pixels")
    probabilities = [layout.objectness, None if settings.activation else layout.scores]
    if not all(_is_in_unit_range(part.select_values(outputs)) for part in probabilities if part):
        raise LayoutError(f"{layout.name} scores from 0 to 1")
    _check_class_indices(layout, outputs, len(settings.labels))


def _identify_detr(graph: SourceGraph, outputs: Outputs, settings: ImportSettings) -> Layout:
    label_count = len(settings.labels)
    if TARGET_SIZE_INPUT in graph.inputs:
        return _identify_postprocessed_detr(outputs, label_count)
    # Names come first, because with 3 or 4 classes the logits have the shape of the boxes.
    tensors = {name: tensor for name, tensor in outputs.items() if tensor.ndim == 3}
    box_names = [
        name
        for name in dict.fromkeys([*DETR_BOX_NAMES, *tensors])
        if name in tensors
        and tensors[name].shape[2] == 4
        and _is_in_unit_range(tensors[name], margin=0.5)
    ]
    for box_name in box_names:
        for name in dict.fromkeys([*DETR_LOGIT_NAMES, *tensors]):
            if name == box_name or name not in tensors:
                continue
            _, query_count, class_count = tensors[name].shape
            if query_count == tensors[box_name].shape[1] and class_count - label_count in (0, 1):
                return DetectorLayout(
                    "DETR",
                    Columns(box_name, 0, 4),
                    Columns(name, 0, class_count),
                    activation=settings.activation
                    or _identify_detr_activation(graph, name, tensors[name], label_count),
                    is_normalized=True,
                    min_score=0.5,
                )
    raise LayoutError(
        f"logits of shape [batch, queries, {label_count + 1}] (softmax) or "
        f"[batch, queries, {label_count}] (sigmoid), and boxes of shape [batch, queries, 4] "
        "with centres and sizes from 0 to 1"
    )


def _identify_detr_activation(
    graph: SourceGraph, output_name: str, logits: Tensor, label_count: int
) -> Activation:
    if graph.get_producer_type(output_name) in ("Softmax", "Sigmoid"):
        return "none"
    if logits.shape[2] > label_count:
        # RF-DETR, which names its logits `labels`, has an extra column but applies a sigmoid.
        return "sigmoid" if output_name == "labels" else "softmax"
    if (
        label_count > 1
        and ((logits.argmax(2) == label_count - 1) & (logits[..., -1] > 0)).mean() > 0.5
    ):
        raise LayoutError(
            "no label for the last logit, which is the no-object class of most queries "
            "(remove the last label, or give --activation sigmoid if it is a real class)"
        )
    return "sigmoid"


def _identify_postprocessed_detr(outputs: Outputs, label_count: int) -> DetectorLayout:
    shapes = [
        outputs[name].shape if name in outputs else () for name in ("labels", "scores", "boxes")
    ]
    if len(shapes[0]) != 2 or shapes[1:] != [shapes[0], (*shapes[0], 4)]:
        raise LayoutError(
            "`labels` and `scores` of shape [batch, boxes], and `boxes` of shape [batch, boxes, 4]"
        )
    layout = DetectorLayout(
        "RT-DETR",
        Columns("boxes", 0, 4),
        Columns("scores", 0, 1),
        Columns("labels", 0, 1),
        is_xyxy=True,
        is_normalized=True,
        min_score=0.5,
    )
    _check_class_indices(layout, outputs, label_count)
    return layout


def _check_class_indices(layout: DetectorLayout, outputs: Outputs, label_count: int) -> None:
    if layout.classes and (index := layout.classes.select_values(outputs).max()) >= label_count:
        raise LayoutError(f"class indices below {label_count}, but there is class {index:g}")


def _is_in_unit_range(tensor: Tensor, margin: float = TOLERANCE) -> bool:
    return bool(((tensor >= -margin) & (tensor <= 1 + margin)).all())
