"""Writing an ONNX graph one operator at a time."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

OPSET = 20
CONTRIB_DOMAIN = "com.microsoft"  # the domain of ONNX Runtime's own operators


class GraphBuilder:
    def __init__(self, input_name: str, dtype: int, shape: Sequence[int | str]) -> None:
        self._input = helper.make_tensor_value_info(input_name, dtype, shape)
        self._nodes: list[onnx.NodeProto] = []
        self._initializers: list[onnx.TensorProto] = []

    def add_op(self, kind: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """Add a node and return its output's name. An input is a name or a constant."""
        return self.add_multi_output_op(kind, 1, *inputs, **attributes)[0]

    def add_multi_output_op(
        self, kind: str, count: int, *inputs: ArrayLike, **attributes: Any
    ) -> list[str]:
        """As `op`, for a node with `count` outputs."""
        names = [x if isinstance(x, str) else self.add_constant(x) for x in inputs]
        outputs = [f"{kind}{len(self._nodes)}" + "'" * n for n in range(count)]
        self._nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def add_constant(self, value: ArrayLike, name: str = "") -> str:
        name = name or f"constant{len(self._initializers)}"
        self._initializers.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add_external_constant(
        self, name: str, shape: list[int], file: str, offset: int, length: int
    ) -> str:
        """An FP32 constant whose bytes lie in another file."""
        tensor = onnx.TensorProto(name=name, dims=shape, data_type=onnx.TensorProto.FLOAT)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in ("location", file), ("offset", offset), ("length", length):
            tensor.external_data.add(key=key, value=str(value))
        self._initializers.append(tensor)
        return name

    def include_graph(self, other: onnx.ModelProto, value: str) -> dict[str, str]:
        """Run another graph on `value`. Returns what its outputs are called here."""
        prefix = f"graph{len(self._nodes)}/"
        graph = onnx.compose.add_prefix(other, prefix).graph
        self._nodes += [helper.make_node("Identity", [value], [graph.input[0].name]), *graph.node]
        self._initializers += graph.initializer
        return {output.name: prefix + output.name for output in other.graph.output}

    def build_model(
        self, outputs: Mapping[str, str], integer_outputs: Collection[str] = ()
    ) -> onnx.ModelProto:
        """The graph, with each value in `outputs` under its public name. They are FP32, or int64
        if named in `integers`."""
        nodes = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        results = [
            helper.make_tensor_value_info(
                name,
                onnx.TensorProto.INT64 if name in integer_outputs else onnx.TensorProto.FLOAT,
                None,
            )
            for name in outputs
        ]
        graph = helper.make_graph(
            self._nodes + nodes, "sortline", [self._input], results, self._initializers
        )
        opsets = [helper.make_opsetid("", OPSET)]
        if any(node.domain == CONTRIB_DOMAIN for node in self._nodes):
            opsets.append(helper.make_opsetid(CONTRIB_DOMAIN, 1))
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)
