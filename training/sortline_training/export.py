"""Exporting PyTorch networks to ONNX, with a check that the outputs match."""

import copy
import io
import logging
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

import numpy as np
import onnx
import torch
from torch import nn

from sortline.core.errors import ErrorCode, SortlineError
from sortline.engine.cuda import check_agreement
from sortline.engine.session import Graph, Outputs, Tensor, run_graph
from sortline.schemas.manifest import Precision
from sortline_training.graph_builder import OPSET

UNCAPTURABLE_OPS = {"NonMaxSuppression", "NonZero", "If", "Loop", "Scan"}
TOLERANCE: dict[Precision, float] = {"fp32": 1e-3, "fp16": 0.05}

log = logging.getLogger(__name__)


def export_image_network(
    network: nn.Module, output_names: Sequence[str], examples: Sequence[Tensor]
) -> dict[Precision, onnx.ModelProto]:
    """Return the FP32 graph of `network`, and its FP16 graph if that is accurate enough.

    Args:
        network: Maps uint8 images to a tuple of FP32 or int64 tensors, in either precision.
        output_names: The name of each of those tensors.
        examples: A batch of real images for each input shape that will be served.

    Raises:
        SortlineError: If the network's outputs are not finite.
        RuntimeError: If the FP32 graph disagrees with the network.
    """
    network = network.cpu().eval()
    with torch.no_grad():
        expected = [
            dict(zip(output_names, (y.numpy() for y in network(torch.from_numpy(x))), strict=True))
            for x in examples
        ]

    def export_and_verify(precision: Precision, module: nn.Module) -> onnx.ModelProto:
        graph = export_graph(module, output_names, examples)
        run_exported = create_runner(graph)
        for example, expected_outputs in zip(examples, expected, strict=True):
            check_agreement(run_exported(example), expected_outputs, TOLERANCE[precision])
        return graph

    if not all(
        np.isfinite(y).all() for expected_outputs in expected for y in expected_outputs.values()
    ):
        message = "Training diverged: the network's outputs are not finite. Try another --seed."
        raise SortlineError(ErrorCode.TRAINING_DIVERGED, message)
    graphs: dict[Precision, onnx.ModelProto] = {"fp32": export_and_verify("fp32", network)}
    try:
        graphs["fp16"] = export_and_verify("fp16", copy.deepcopy(network).half())
    except RuntimeError as error:
        log.warning("A GPU will run this version in FP32, because in FP16 %s.", error)
    return graphs


def add_int8_graph(
    graphs: Mapping[Precision, onnx.ModelProto],
    candidates: Iterable[onnx.ModelProto],
    images: Collection[Tensor],
    check_outputs: Callable[[list[Outputs], list[Outputs]], None],
) -> dict[Precision, onnx.ModelProto]:
    """Return `graphs` plus the first of `candidates` that passes `check_outputs`, if any does.

    `check_outputs` receives the candidate's and the FP32 graph's outputs on `images`, and raises
    RuntimeError if they differ too much.
    """

    def compute_outputs(graph: onnx.ModelProto) -> list[Outputs]:
        return list(map(create_runner(graph), (image[None] for image in images)))

    expected, failure_reason = compute_outputs(graphs["fp32"]), ""
    for graph in candidates:
        actual = compute_outputs(graph)
        try:
            check_outputs(actual, expected)
            return {**graphs, "int8": graph}
        except RuntimeError as error:
            failure_reason = str(error)
    log.warning("A CPU will run this version in FP32, because in INT8 %s.", failure_reason)
    return dict(graphs)


def create_runner(graph: onnx.ModelProto) -> Callable[[Tensor], Outputs]:
    """Return a function that runs `graph` on one input tensor, on the CPU."""
    return partial(run_graph, Graph(graph.SerializeToString()).load("CPUExecutionProvider"))


def export_graph(
    network: nn.Module, output_names: Sequence[str], examples: Sequence[Tensor]
) -> onnx.ModelProto:
    """Export `network` with a dynamic batch axis, and dynamic sides if `examples` vary in shape.

    Raises:
        ValueError: If the graph has an operator that CUDA graphs cannot capture.
    """
    axes = {0: "batch"}
    if len({example.shape[1:] for example in examples}) > 1:
        axes |= {1: "height", 2: "width"}
    file = io.BytesIO()
    # The TorchScript exporter is deprecated, but takes 2 s for the detector against 20 s for the
    # torch.export one, whose graph is no faster and contains source paths.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (torch.from_numpy(examples[0][:1]),),
            file,  # type: ignore[arg-type]
            input_names=["photos"],
            output_names=list(output_names),
            dynamic_axes={"photos": axes} | {name: {0: "batch"} for name in output_names},
            opset_version=OPSET,
            dynamo=False,
        )
    graph = onnx.load_from_string(file.getvalue())
    if uncapturable := UNCAPTURABLE_OPS & {node.op_type for node in graph.graph.node}:
        raise ValueError(f"A CUDA graph cannot capture {', '.join(sorted(uncapturable))}.")
    return graph
