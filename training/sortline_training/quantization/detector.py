"""The default detector in INT8."""

from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor
from torch.nn import functional as F

from sortline.core.boxes import compute_iou
from sortline.engine.session import Outputs
from sortline_training.networks.detector import MAX_LOG_SIZE, STRIDES, create_cell_grid
from sortline_training.quantization import mobilenet
from sortline_training.quantization.attention import add_triplet_attention
from sortline_training.quantization.graph import RELU, SIGNED, UNIFORM, Int8Graph, QuantizedTensor
from sortline_training.quantization.weights import ConvLayer

COMPARED_CELL_COUNT = 10  # per image
# Score errors of about this size cost one point of AP50 on training images.
MAX_MEAN_ERRORS = {"scores": 0.035, "boxes": 0.06, "classes": 0.1}


@torch.no_grad()
def build_int8_detector(detector: Any, images: Tensor, max_side: int) -> onnx.ModelProto:
    """Return the INT8 graph of a `Detector`, calibrated on `images`, for sides up to `max_side`."""
    graph = Int8Graph("photos", onnx.TensorProto.UINT8, ["batch", "height", "width", 3])

    def add_separable_conv(x: QuantizedTensor, layers: Any) -> QuantizedTensor:
        x = graph.add_conv(x, ConvLayer.from_modules(layers[0]), SIGNED)
        return graph.add_conv(x, ConvLayer.from_modules(*layers[1:3]), RELU, UNIFORM)

    def add_lateral(x: QuantizedTensor, layers: Any, stride: int) -> QuantizedTensor:
        x = graph.add_conv(x, ConvLayer.from_modules(*layers[0][:2]), RELU, UNIFORM)
        return add_triplet_attention(graph, x, layers[1], pack_factor=STRIDES[-1] // stride)

    stem, stages, neck, add_sum = detector.stem, detector.stages, detector.neck, graph.add_sum
    blocks = [*stem[2:], stages[0], *stages[1], stages[2]]
    outputs = mobilenet.add_stages(
        graph, images, [detector.mean, detector.deviation, *stem[:2]], blocks
    )
    features = [x for index, x in enumerate(outputs) if index in (2, 4, 5)]
    fine, middle, coarse = map(add_lateral, features, neck.lateral, STRIDES, strict=True)
    coarse = add_sum(
        coarse, add_separable_conv(add_separable_conv(coarse, neck.context[0]), neck.context[1])
    )
    middle = add_separable_conv(
        add_sum(middle, _add_upsampling(graph, coarse, middle)), neck.top_down[1]
    )
    fine = add_separable_conv(add_sum(fine, _add_upsampling(graph, middle, fine)), neck.top_down[0])
    downsampled = add_separable_conv(fine, neck.shrink[0])
    middle = add_sum(middle, add_separable_conv(add_sum(middle, downsampled), neck.bottom_up[0]))
    downsampled = add_separable_conv(middle, neck.shrink[1])
    coarse = add_sum(coarse, add_separable_conv(add_sum(coarse, downsampled), neck.bottom_up[1]))
    levels = [
        _add_float_conv(graph, add_separable_conv(x, hidden), ConvLayer.from_modules(output))
        for x, (hidden, output) in zip((fine, middle, coarse), detector.heads, strict=True)
    ]
    channel_count = detector.heads[0][1].out_channels
    return graph.build_model(
        _add_box_decoding(graph, levels, channel_count, max_side), integer_outputs=["classes"]
    )


def check_detections(actual: list[Outputs], expected: list[Outputs]) -> None:
    """Compare the highest-scoring cells of each image's `actual` and `expected` outputs.

    Raises:
        RuntimeError: If a mean error exceeds its entry in `MAX_MEAN_ERRORS`.
    """
    errors = []
    for actual_outputs, expected_outputs in zip(actual, expected, strict=True):
        max_scores = np.maximum(actual_outputs["scores"], expected_outputs["scores"])[0]
        for cell in np.argsort(max_scores)[-COMPARED_CELL_COUNT:]:
            actual_cell, expected_cell = (
                {name: values[0, cell] for name, values in outputs.items()}
                for outputs in (actual_outputs, expected_outputs)
            )
            box_error = 1 - compute_iou(actual_cell["boxes"], expected_cell["boxes"]).item()
            score_error = abs(actual_cell["scores"] - expected_cell["scores"])
            class_error = actual_cell["classes"] != expected_cell["classes"]
            errors.append([score_error, box_error, class_error])
    for (name, max_error), error in zip(MAX_MEAN_ERRORS.items(), np.mean(errors, 0), strict=True):
        if not error <= max_error:
            raise RuntimeError(f"its {name} differ from FP32 by {error:.1%}")


def _add_float_conv(graph: Int8Graph, x: QuantizedTensor, layer: ConvLayer) -> str:
    """Add a 1×1 convolution with INT8 weights and an FP32 output."""
    quantized, output_scales = layer.quantize_weights(x.values, x.scales)
    matrix = quantized.weight.flatten(1).T.to(torch.int8)
    weight_zero_points = np.zeros(len(output_scales), np.int8)
    name, scale, zero_point = x.get_operand()
    bias = quantized.bias * output_scales
    inputs = name, matrix, scale, output_scales, zero_point, weight_zero_points, bias
    return graph.add_contrib_op("MatMulIntegerToFloat", *inputs)


def _add_box_decoding(
    graph: Int8Graph, levels: list[str], channel_count: int, max_side: int
) -> dict[str, str]:
    """Add the nodes that decode the heads' outputs into boxes, scores and classes."""
    op, grids = graph.add_op, []
    for level, stride in zip(levels, STRIDES, strict=True):
        side = max_side // stride
        table = create_cell_grid(torch.empty(0, 0, side, side), stride).T.reshape(3, side, side)
        size = op("Shape", level, start=1, end=3)
        grids.append(op("Flatten", op("Slice", table, np.array([0, 0]), size, np.array([1, 2]))))
    cells = op("Concat", *grids, axis=1)
    points, strides = graph.add_slice(cells, 0, 0, 2), graph.add_slice(cells, 0, 2, 3)

    raw = op(
        "Concat", *(graph.add_reshape(level, 0, -1, channel_count) for level in levels), axis=1
    )
    # Flatten stops ONNX Runtime from moving Transpose to the end, which slows the later nodes.
    raw = graph.add_reshape(
        op("Flatten", op("Transpose", raw, perm=[0, 2, 1])), 0, channel_count, -1
    )
    offsets, sizes, logits = graph.add_multi_output_op(
        "Split", 3, raw, np.array([2, 2, channel_count - 4]), axis=1
    )
    centres = op("Add", points, op("Mul", offsets, strides))
    sizes = op("Exp", op("Min", sizes, np.float32(MAX_LOG_SIZE)))
    half_sizes = op("Mul", sizes, op("Mul", strides, np.float32(0.5)))
    corners = op("Concat", op("Sub", centres, half_sizes), op("Add", centres, half_sizes), axis=1)
    return {
        "boxes": op("Transpose", corners, perm=[0, 2, 1]),
        "scores": op("Sigmoid", op("ReduceMax", logits, np.array([1]), keepdims=0)),
        "classes": op("ArgMax", logits, axis=1, keepdims=0),
    }


def _add_upsampling(
    graph: Int8Graph, x: QuantizedTensor, shape_reference: QuantizedTensor
) -> QuantizedTensor:
    """Upsample `x` by 2 by repeating pixels, then rows. Resize is ten times slower."""
    name = graph.add_op("Concat", x.name, x.name, axis=3)
    name = graph.add_op("Concat", name, name, axis=2)
    name = graph.add_op("Reshape", name, graph.add_op("Shape", shape_reference.name))
    return replace(x, name=name, values=F.interpolate(x.values, scale_factor=2))
