"""A graph's products with constant matrices, rewritten in 8-bit integers, which run about twice as fast.

ONNX Runtime's own dynamic quantisation takes one scale for a whole batch, so that a text's vector would depend on the
texts beside it. Here each token has its own scale.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from seuil.arrays import Array
from seuil.features.pretrained.bert_graph import RUNTIME_DOMAIN

# Processors without VNNI add pairs of products in 16 bits. With weights up to 63 those sums cannot overflow.
_LARGEST_WEIGHT = 63
_CONSTANTS: dict[str, Array] = {
    "int8/one": np.array(1, np.float32),
    "int8/step": np.array(1 / 127, np.float32),
    "int8/tiny": np.array(1e-20, np.float32),
    "int8/zero": np.array(128, np.uint8),
    "int8/last_axis": np.array([-1], np.int64),
}
_AXES_AS_INPUT_FROM = 18  # the opset


def quantise(model: onnx.ModelProto) -> None:
    """Rewrite a model in place. Weights that lie in files of their own are left as they are."""
    graph = model.graph
    matrices = {
        tensor.name: tensor
        for tensor in graph.initializer
        if len(tensor.dims) == 2 and tensor.data_type == TensorProto.FLOAT and not tensor.external_data
    }
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    nodes: list[onnx.NodeProto] = []
    constants, rounded = dict(_CONSTANTS), set()
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in matrices:
            nodes.append(node)
            continue
        (states, weights), (output,) = node.input, node.output
        if states not in rounded:
            nodes += _rounding(states, opset)
            rounded.add(states)
        matrix = numpy_helper.to_array(matrices[weights])
        scales = np.maximum(np.abs(matrix).max(axis=0) / np.float32(_LARGEST_WEIGHT), _CONSTANTS["int8/tiny"])
        constants |= {f"{weights}/int8": np.rint(matrix / scales).astype(np.int8), f"{weights}/scales": scales}
        factors = [f"{states}/int8", f"{weights}/int8", "int8/one", f"{weights}/scales", "int8/zero"]
        nodes.append(helper.make_node("MatMulIntegerToFloat", factors, [f"{output}/unscaled"], domain=RUNTIME_DOMAIN))
        nodes.append(helper.make_node("Mul", [f"{output}/unscaled", f"{states}/scale"], [output]))

    used = {name for node in nodes for name in node.input}
    for position in reversed(range(len(graph.initializer))):
        if graph.initializer[position].name in matrices.keys() - used:
            del graph.initializer[position]
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items() if name in used)
    count = len(graph.node)
    graph.node.extend(nodes)
    del graph.node[:count]
    if all(entry.domain != RUNTIME_DOMAIN for entry in model.opset_import):
        model.opset_import.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))


def _rounding(states: str, opset: int) -> list[onnx.NodeProto]:
    """The nodes that give each token's `scale`, and its states in units of it as `int8`."""

    def node(operator: str, inputs: list[str], output: str, **attributes: Any) -> onnx.NodeProto:
        return helper.make_node(operator, inputs, [f"{states}/{output}"], **attributes)

    if opset >= _AXES_AS_INPUT_FROM:
        largest = node("ReduceMax", [f"{states}/sizes", "int8/last_axis"], "largest")
    else:
        largest = node("ReduceMax", [f"{states}/sizes"], "largest", axes=[-1])
    return [
        node("Abs", [states], "sizes"),
        largest,
        node("Mul", [f"{states}/largest", "int8/step"], "step"),
        node("Add", [f"{states}/step", "int8/tiny"], "scale"),
        node("Div", [states, f"{states}/scale"], "steps"),
        node("QuantizeLinear", [f"{states}/steps", "int8/one", "int8/zero"], "int8"),
    ]
