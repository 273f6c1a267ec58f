"""The default grader in INT8, optionally without its last stage."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sortline.engine.session import Outputs
from sortline_training.export import create_runner, export_graph
from sortline_training.networks.classifier import ClassifierOutput
from sortline_training.networks.ood_detection import OodClassifier
from sortline_training.quantization import mobilenet
from sortline_training.quantization.graph import CALIBRATION_IMAGE_COUNT, Int8Graph, QuantizedTensor

MIN_STAGE_COUNT = 4  # three stages are as accurate, but accept more out-of-distribution images
L2_PENALTY = 3e-5
MAX_ACCURACY_LOSS = 0.005  # half the acceptable accuracy loss, since the validation sample is small


class GraphClassifier(nn.Module):
    """A classifier head on the features that an ONNX graph computes."""

    def __init__(self, features: onnx.ModelProto, head: nn.Module) -> None:
        super().__init__()
        self._run_graph, self.head = create_runner(features), head

    def extract_features(self, images: Tensor) -> Tensor:
        """Run the graph on `images`, and return its features."""
        return torch.from_numpy(self._run_graph(images.cpu().numpy())["features"])

    def forward(self, images: Tensor) -> ClassifierOutput:
        features = self.extract_features(images)
        return ClassifierOutput(self.head(features), features)


class OutputLayers(nn.Module):
    """The layers after the convolutions. Each input row is the mean RGB, then the features."""

    def __init__(self, classifier: OodClassifier, head: nn.Module) -> None:
        super().__init__()
        self.wary, self.head = classifier, head  # attribute names become ONNX initializer names

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        colour, features = rows[:, None, None, :3], rows[:, 3:]
        return self.wary.score_output(ClassifierOutput(self.head(features), features), colour)


@torch.no_grad()
def build_int8_graders(
    grader: Any, images: Tensor, add_ood_detection: Callable[[nn.Module], OodClassifier]
) -> Iterator[onnx.ModelProto]:
    """Yield INT8 graphs of a `PretrainedGrader` with an increasing number of stages.

    A truncated graph gets a new head, distilled from the grader on `images`. `add_ood_detection`
    calibrates each graph's own out-of-distribution thresholds.
    """
    stem = grader.stem[0].mean, grader.stem[0].deviation, *grader.stem[1:]
    teacher_scores = torch.cat([grader(batch).logits.softmax(1) for batch in images.split(8)])
    for stage_count in range(MIN_STAGE_COUNT, len(grader.stages) + 1):
        graph = Int8Graph("photos", onnx.TensorProto.UINT8, ["batch", *images.shape[1:]])
        stages = mobilenet.add_stages(
            graph, images[:CALIBRATION_IMAGE_COUNT], stem, grader.stages[:stage_count]
        )
        features = graph.add_op(
            "Concat", *(y for x in stages for y in _add_texture_features(graph, x)), axis=1
        )
        student = GraphClassifier(graph.build_model({"features": features}), grader.head)
        if stage_count < len(grader.stages):
            rows = torch.cat([student.extract_features(batch) for batch in images.split(8)])
            student.head = _distil_head(rows, teacher_scores)
        output_layers = OutputLayers(add_ood_detection(student), student.head).eval()
        example = F.pad(student.extract_features(images[:1]), (3, 0)).numpy()
        colour = _add_channel_mean(graph, graph.add_reshape("photos", 0, 0, -1), *images.shape[1:])
        row = graph.add_op("Concat", colour, features, axis=1)
        yield graph.build_model(
            graph.include_graph(export_graph(output_layers, OodClassifier.OUTPUTS, [example]), row)
        )


def check_grades(actual: list[Outputs], expected: list[Outputs]) -> None:
    """Compare `actual` with `expected`, weighting a changed label by FP32's score margin.

    Near ties flip in either direction, so they count for little.

    Raises:
        RuntimeError: If the estimated accuracy loss exceeds `MAX_ACCURACY_LOSS`.
    """
    losses = []
    for actual_outputs, expected_outputs in zip(actual, expected, strict=True):
        if (actual_outputs["familiarity"] < OodClassifier.MIN_FAMILIARITY) != (
            expected_outputs["familiarity"] < OodClassifier.MIN_FAMILIARITY
        ):
            losses.append(1)
        else:
            losses.append(
                expected_outputs["scores"].max()
                - expected_outputs["scores"][0, actual_outputs["scores"].argmax()]
            )
    if not (mean_loss := np.mean(losses)) <= MAX_ACCURACY_LOSS:
        raise RuntimeError(f"it would misclassify about {mean_loss:.1%} more of the tiles")


@torch.enable_grad()
def _distil_head(features: Tensor, teacher_scores: Tensor) -> nn.Module:
    norm = nn.BatchNorm1d(features.shape[1], affine=False, momentum=1)
    standardized, linear = norm(features), nn.Linear(features.shape[1], teacher_scores.shape[1])
    optimizer = torch.optim.LBFGS(linear.parameters(), max_iter=300, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        loss = (
            F.cross_entropy(linear(standardized), teacher_scores)
            + L2_PENALTY * linear.weight.square().sum()
        )
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    return nn.Sequential(norm, linear).eval()


def _add_texture_features(graph: Int8Graph, x: QuantizedTensor) -> tuple[str, str]:
    """Add `compute_texture_features` on uint8 values, using |x - m| = 2 max(x, m) - x - m."""
    op, (_, channel_count, height, width) = graph.add_op, x.values.shape
    rows = graph.add_reshape(x.name, 0, 0, -1)
    mean = _add_channel_mean(graph, rows, height, width, channel_count)
    rounded_mean = op("QuantizeLinear", mean, np.float32(1))
    row = graph.add_reshape(op("Tile", rounded_mean, np.array([1, width])), 0, 1, -1)
    clipped_mean = _add_channel_mean(graph, op("Max", rows, row), height, width, channel_count)
    mean_sum = op("Add", mean, op("Cast", rounded_mean, to=onnx.TensorProto.FLOAT))
    deviation = op("Sub", op("Add", clipped_mean, clipped_mean), mean_sum)
    real_mean = op("Mul", op("Sub", mean, np.float32(x.zero_point)), x.scales)
    return real_mean, op("Mul", deviation, x.scales)


def _add_channel_mean(
    graph: Int8Graph, rows: str, height: int, width: int, channel_count: int
) -> str:
    """Add the FP32 mean of each channel's bytes. Multiplying by ones is the fastest reduction."""
    columns = graph.add_op("MatMulInteger", np.ones((1, height), np.uint8), rows)
    columns = graph.add_reshape(
        graph.add_op("Cast", columns, to=onnx.TensorProto.FLOAT), 0, -1, channel_count
    )
    return graph.add_op("MatMul", np.full(width, 1 / (height * width), np.float32), columns)
