"""Wrapping a source graph in the tensor signature that serving requires of every model."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from sortline_training.graph_builder import GraphBuilder
from sortline_training.importers.config import Activation
from sortline_training.importers.layouts import ClassifierLayout, Columns, DetectorLayout, Layout
from sortline_training.importers.settings import ImportSettings
from sortline_training.importers.source_graph import MASK_INPUT, SourceGraph, get_dtype, get_shape

INPUT_NAME = "photos"
SOURCE_PREFIX = "source/"


class WrapperBuilder(GraphBuilder):
    """Builds a graph from uint8 images to `scores`, and for a detector `boxes` and `classes`.

    It uses only operators whose signature is unchanged since opset 11, so that the source graph
    needs no conversion to another opset.
    """

    def __init__(self, source: SourceGraph, settings: ImportSettings) -> None:
        (width, height), *other_sizes = settings.size
        sides: list[int | str] = ["height", "width"] if other_sizes else [height, width]
        super().__init__(INPUT_NAME, TensorProto.UINT8, ["batch", *sides, 3])
        self._source, self._settings = source, settings

    def build_batched_model(self, layout: Layout) -> onnx.ModelProto:
        """Return a model that passes its whole batch to the source graph."""
        outputs = self._add_pipeline(INPUT_NAME, layout, relax_batch_size=True)
        return self._build_with_source_opsets(outputs)

    def build_looped_model(self, layout: Layout) -> onnx.ModelProto:
        """Return a model that runs the source graph in a loop, at its own batch size."""
        chunk_size = self._source.batch_size or 1
        body_outputs = self._add_pipeline("chunk", layout, relax_batch_size=False)
        body = helper.make_graph(
            self._nodes,
            "body",
            [helper.make_tensor_value_info("chunk", TensorProto.UINT8, None)],
            [helper.make_empty_tensor_value_info(name) for name in body_outputs.values()],
            self._initializers,
        )
        body = onnx.compose.add_prefix_graph(body, "body/", inplace=True)
        self._nodes, self._initializers = [], []

        image_count = self._add_input_shape([0])
        # Repeat the first image, up to a multiple of `chunk_size`.
        padding_count = self.add_op("Mod", self.add_op("Mul", image_count, [-1]), [chunk_size])
        sample_shape = self._add_input_shape([1, 2, 3])
        padding = self.add_op(
            "Expand",
            self.add_op("Slice", INPUT_NAME, [0], [1]),
            self.add_op("Concat", padding_count, sample_shape, axis=0),
        )
        chunks = self.add_op(
            "Reshape",
            self.add_op("Concat", INPUT_NAME, padding, axis=0),
            self.add_op("Concat", [-1, chunk_size], sample_shape, axis=0),
        )
        results = self.add_multi_output_op(
            "Scan", len(body_outputs), chunks, body=body, num_scan_inputs=1
        )
        outputs = {}
        for name, result in zip(body_outputs, results, strict=True):
            row_shape = self.add_op("Slice", self.add_op("Shape", result), [2], [4])
            rows = self.add_op("Reshape", result, self.add_op("Concat", [-1], row_shape, axis=0))
            outputs[name] = self.add_op("Slice", rows, [0], image_count)
        return self._build_with_source_opsets(outputs)

    def _add_pipeline(self, images: str, layout: Layout, relax_batch_size: bool) -> dict[str, str]:
        graph = onnx.compose.add_prefix_graph(self._source.model.graph, SOURCE_PREFIX)
        if relax_batch_size and self._source.batch_size:
            self._relax_reshapes(graph, self._source.batch_size)
        self._nodes += [
            helper.make_node("Identity", [tensor], [SOURCE_PREFIX + name])
            for name, tensor in self._add_source_inputs(images).items()
        ]
        self._nodes += graph.node
        self._initializers += graph.initializer
        if isinstance(layout, ClassifierLayout):
            logits = self.add_op("Flatten", self._add_float_cast(SOURCE_PREFIX + layout.output))
            return {"scores": self._add_activation(logits, layout.activation)}
        return {"boxes": self._add_boxes(images, layout), **self._add_scores_and_classes(layout)}

    def _add_source_inputs(self, images: str) -> dict[str, str]:
        source, settings = self._source, self._settings
        image = images
        channel_shape = [3] if source.is_channels_last else [3, 1, 1]
        if not source.is_channels_last:
            image = self.add_op("Transpose", image, perm=[0, 3, 1, 2])
        if get_dtype(source.image_input) != np.uint8:
            image = self.add_op("Div", self._add_float_cast(image), np.float32(255))
            image = self.add_op(
                "Sub", image, np.array(settings.mean, np.float32).reshape(channel_shape)
            )
            image = self.add_op(
                "Div", image, np.array(settings.std, np.float32).reshape(channel_shape)
            )
            image = self.add_op("Cast", image, to=source.image_input.type.tensor_type.elem_type)
        inputs = {source.image_input.name: image}
        for name, sample_shape in source.get_constant_input_shapes(settings.size[0]).items():
            if name == MASK_INPUT and not all(get_shape(source.inputs[name])[1:]):
                shape = self._add_input_shape([0, 1, 2], images)
            else:
                shape = self.add_op(
                    "Concat", self._add_input_shape([0], images), sample_shape, axis=0
                )
            ones = numpy_helper.from_array(np.ones(1, get_dtype(source.inputs[name])))
            inputs[name] = self.add_op("ConstantOfShape", shape, value=ones)
        return inputs

    def _relax_reshapes(self, graph: onnx.GraphProto, batch_size: int) -> None:
        """Make each Reshape to a constant `[batch_size, ...]` copy its input's first axis."""
        constants = {tensor.name: tensor for tensor in graph.initializer} | {
            node.output[0]: node.attribute[0].t
            for node in graph.node
            if node.op_type == "Constant" and node.attribute[0].name == "value"
        }
        for node in graph.node:
            if node.op_type == "Reshape" and node.input[1] in constants:
                shape = numpy_helper.to_array(constants[node.input[1]]).tolist()
                if shape[:1] == [batch_size]:
                    node.input[1] = self.add_constant([0, *shape[1:]])
                    del node.attribute[:]  # `allowzero`

    def _add_boxes(self, images: str, layout: DetectorLayout) -> str:
        boxes = self._add_columns(layout.boxes)
        if not layout.is_xyxy:
            centers = self.add_op("Gather", boxes, [0, 1, 0, 1], axis=2)
            sides = self.add_op("Gather", boxes, [2, 3, 2, 3], axis=2)
            offsets = self.add_op("Mul", sides, np.array([-0.5, -0.5, 0.5, 0.5], np.float32))
            boxes = self.add_op("Add", centers, offsets)
        if layout.is_normalized:
            scale = self._add_float_cast(self._add_input_shape([2, 1, 2, 1], images))
            boxes = self.add_op("Mul", boxes, scale)
        return boxes

    def _add_scores_and_classes(self, layout: DetectorLayout) -> dict[str, str]:
        labels = self._settings.labels
        scores = self._add_activation(self._add_columns(layout.scores), layout.activation)
        if layout.classes:
            indices = self._add_columns(layout.classes)
            # The trial run cannot prove that every class index has a label.
            valid_indices = self.add_op("Clip", indices, np.float32(0), np.float32(len(labels) - 1))
            scores = self.add_op(
                "Mul", scores, self._add_float_cast(self.add_op("Equal", indices, valid_indices))
            )
            classes = self.add_op("Cast", valid_indices, to=TensorProto.INT64)
        else:
            scores = self.add_op("Slice", scores, [0], [len(labels)], [2])  # drops no-object
            classes = self.add_op("ArgMax", scores, axis=2)
            scores = self.add_op("GatherElements", scores, classes, axis=2)
        if layout.objectness:
            scores = self.add_op("Mul", scores, self._add_columns(layout.objectness))
        classes = self.add_op("Gather", get_canonical_indices(labels), classes)
        return {
            "scores": self.add_op("Flatten", scores),
            "classes": self.add_op("Flatten", classes),
        }

    def _add_columns(self, columns: Columns) -> str:
        tensor = self.add_op(
            "Reshape", self._add_float_cast(SOURCE_PREFIX + columns.output), [0, 0, -1]
        )
        axis = 1 if columns.is_transposed else 2
        tensor = self.add_op("Slice", tensor, [columns.start], [columns.stop], [axis])
        return self.add_op("Transpose", tensor, perm=[0, 2, 1]) if columns.is_transposed else tensor

    def _add_activation(self, logits: str, activation: Activation) -> str:
        if activation == "softmax":
            return self.add_op("Softmax", logits, axis=-1)
        return self.add_op("Sigmoid", logits) if activation == "sigmoid" else logits

    def _add_float_cast(self, tensor: str) -> str:
        return self.add_op("Cast", tensor, to=TensorProto.FLOAT)

    def _add_input_shape(self, axes: list[int], images: str = INPUT_NAME) -> str:
        return self.add_op("Gather", self.add_op("Shape", images), axes)

    def _build_with_source_opsets(self, outputs: dict[str, str]) -> onnx.ModelProto:
        model, source_model = self.build_model(outputs, ["classes"]), self._source.model
        del model.opset_import[:]
        model.opset_import.extend(source_model.opset_import)
        model.functions.extend(source_model.functions)
        model.ir_version = source_model.ir_version
        return model


def get_canonical_indices(labels: Sequence[str]) -> list[int]:
    """Return each label's index among the distinct labels, which merges classes of one name."""
    indices = {label: index for index, label in enumerate(dict.fromkeys(labels))}
    return [indices[label] for label in labels]
