"""A program as an ONNX graph of standard operators, in double precision. Importing this needs the extra `[export]`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from seuil.arrays import Array, Floats
from seuil.export.blocks import CONSTANT, Block
from seuil.export.decision_blocks import Program
from seuil.export.inputs import ISO_DATE, UNSEEN, Input
from seuil.export.onnx_trees import forest_attributes, ranking_attributes
from seuil.export.ordering import in_order
from seuil.io.statuses import DECIDED, STATUSES, UNREADABLE
from seuil.models.tabular.forest import Forest
from seuil.version import __version__

OUTPUTS = ("probabilities", "decision", "status")
_ML = "ai.onnx.ml"
_OPSETS = {"": 20, _ML: 5}
_OPERATORS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "greater_of": "Max", "lesser_of": "Min"},
    **{"floor": "Floor", "log": "Log", "exp": "Exp", "tanh": "Tanh", "abs": "Abs", "missing": "IsNaN"},
    **{"less": "Less", "at_most": "LessOrEqual", "equal": "Equal", "and": "And", "or": "Or", "not": "Not"},
    "choose": "Where",
}


def input_names(inputs: Sequence[Input]) -> dict[str, str]:
    """By column. An input has its column's name, unless an output has it."""
    names = {own.name: own.name for own in inputs}
    for name in set(OUTPUTS) & set(names):
        while names[name] in OUTPUTS or list(names.values()).count(names[name]) > 1:
            names[name] += "_input"
    return names


def onnx_model(program: Program, metadata: Mapping[str, str], description: str) -> onnx.ModelProto:
    """The graph, with its inputs in the order of the model's columns."""
    graph = _Graph(input_names(program.inputs.all))
    graph.finish(program)
    kinds = {own.name: TensorProto.DOUBLE if own.kind == "number" else TensorProto.STRING for own in program.inputs.all}
    inputs = [helper.make_tensor_value_info(graph.names[name], kind, ["N"]) for name, kind in kinds.items()]
    outputs = [helper.make_tensor_value_info(OUTPUTS[0], TensorProto.DOUBLE, ["N", len(program.classes)])]
    outputs += [helper.make_tensor_value_info(name, TensorProto.STRING, ["N"]) for name in OUTPUTS[1:]]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "seuil", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()],
        ir_version=10,
        producer_name="seuil",
        producer_version=__version__,
        doc_string=description,
    )
    helper.set_model_props(model, dict(metadata))
    return model


class _Graph:
    """A value is known by its name. Blocks are rows × width, but for constants, which have no rows."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self.names = names
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._prefix = "/" * (1 + max(len(name) - len(name.lstrip("/")) for name in names))  # which no column has
        self._malformed: list[str] = []
        self._as_integers: dict[str, str] = {}

    def finish(self, program: Program) -> None:
        """Add every block, then the three outputs."""
        values: dict[Block, str] = {}
        for block in in_order(program.outputs):
            values[block] = self._block(block, [values[own] for own in block.operands])
        probabilities, decision, status = (values[block] for block in program.outputs)
        is_always_decided = program.status.operation == CONSTANT
        if is_always_decided:
            self.node("Identity", probabilities, output=OUTPUTS[0])
        else:
            is_unreadable = self.node("Equal", status, np.array(float(UNREADABLE)))
            self.node("Where", is_unreadable, np.array(np.nan), probabilities, output=OUTPUTS[0])
            is_decided = self.node("Equal", status, np.array(float(DECIDED)))
            decision = self.node("Where", is_decided, decision, np.array(-1.0))
        codes, text = self._integers(decision), None
        for position, words in enumerate(program.words):
            own = self.node("Gather", codes, np.array(position), axis=1)
            word = self.node("Gather", np.array([*words, ""], object), own)
            text = word if text is None else self.node("StringConcat", text, word)
        self.nodes[-1].output[0] = OUTPUTS[1]
        if is_always_decided:  # the last codes only give the number of rows
            self.node("Gather", np.array([STATUSES[DECIDED]] * len(words), object), own, output=OUTPUTS[2])
        else:
            self.node("Gather", np.array(STATUSES, object), self._integers(self._flat(status)), output=OUTPUTS[2])
        self._drop_unused()

    def _drop_unused(self) -> None:
        used, kept = set(OUTPUTS), []
        for node in reversed(self.nodes):
            if node.output[0] in used:
                used.update(node.input)
                kept.append(node)
        self.nodes, self.constants = kept[::-1], [own for own in self.constants if own.name in used]

    def node(self, operator: str, *inputs: str | Array, output: str | None = None, **attributes: Any) -> str:
        """Add an operator, and give the name of its output. Arrays among its inputs become constants."""
        names = [own if isinstance(own, str) else self._constant(own) for own in inputs]
        output = output or f"{self._prefix}{len(self.nodes)}"
        outputs = [output, f"{output}/counts"] if operator == "StringSplit" else [output]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return output

    def _constant(self, values: Array) -> str:
        self.constants.append(numpy_helper.from_array(values, f"{self._prefix}constant/{len(self.constants)}"))
        return str(self.constants[-1].name)

    def _block(self, block: Block, operands: list[str]) -> str:
        if block.operation == CONSTANT:
            return self._constant(block.settings["values"])
        if block.operation in ("add", "subtract", "multiply"):
            neutral = float(block.operation == "multiply")
            for kept, other in [(0, 1)] if block.operation == "subtract" else [(0, 1), (1, 0)]:
                constant = block.operands[other].settings.get("values")
                if constant is not None and (constant == neutral).all() and block.operands[kept].width == block.width:
                    return operands[kept]
        if block.operation in _OPERATORS:
            return self.node(_OPERATORS[block.operation], *operands)
        written: str = getattr(self, f"_{block.operation}_block")(*operands, **block.settings)
        return written

    def _integers(self, values: str) -> str:
        return self._as_integers.get(values) or self.node("Cast", values, to=TensorProto.INT64)

    def _doubles(self, values: str) -> str:
        return self.node("Cast", values, to=TensorProto.DOUBLE)

    def _flat(self, column: str) -> str:
        return self.node("Reshape", column, np.array([-1]))

    def _side_by_side(self, vectors: list[str]) -> str:
        if len(vectors) == 1:
            return self.node("Unsqueeze", vectors[0], np.array([1]))
        return self.node(
            "Transpose", self.node("Reshape", self.node("Concat", *vectors, axis=0), np.array([len(vectors), -1]))
        )

    def _numbers_block(self, inputs: list[Input], finite: bool) -> str:
        values = self._side_by_side([self.names[own.name] for own in inputs])
        return self.node("Where", self.node("IsInf", values), np.array(np.nan), values) if finite else values

    def _categories_block(self, inputs: list[Input]) -> str:
        def codes(own: Input) -> str:
            keys, values = list(own.codes), list(own.codes.values())
            settings: dict[str, Any] = {"keys_strings": keys, "values_int64s": values, "default_int64": UNSEEN}
            return self.node("LabelEncoder", self.names[own.name], domain=_ML, **settings)

        integers = self._side_by_side(list(map(codes, inputs)))
        doubles = self._doubles(integers)
        self._as_integers[doubles] = integers
        return doubles

    def _date_block(self, input: Input) -> str:
        def pieces(text: str, filler: str, mark: str, wanted: int | list[int]) -> str:
            """Some pieces of a text. The filler stands for those that it lacks."""
            filled = self.node("StringConcat", text, np.array(filler, object)) if filler else text
            return self.node("Gather", self.node("StringSplit", filled, delimiter=mark), np.array(wanted), axis=-1)

        given = self.names[input.name]
        is_date = self.node("RegexFullMatch", given, pattern=ISO_DATE)
        self._malformed.append(
            self.node("Not", self.node("Or", is_date, self.node("Equal", given, np.array("", object))))
        )
        text = self.node("Where", is_date, given, np.array("1970-01-01", object))
        # One more row keeps the pieces' shapes when there is none.
        text = self.node("Concat", np.array(["1970-01-01"], object), text, axis=0)
        before, after = (pieces(text, "T0:0", "T", k) for k in (0, 1))
        text = self.node("StringConcat", self.node("StringConcat", before, np.array(" ", object)), after)
        day, time = (pieces(text, "", " ", k) for k in (0, 1))
        clock = self._doubles(pieces(pieces(time, "Z0", "Z", 0), ":0", ":", [0, 1, 2]))
        parts = self._doubles(pieces(day, "", "-", [0, 1, 2]))
        months = self._integers(self.node("MatMul", parts, np.array([12.0, 1, 0])))
        # The calendar repeats after 400 years, so a table of their months will do.
        starts = np.arange("1999-12", "2399-12", dtype="datetime64[M]").astype("datetime64[D]").astype(np.float64) - 1
        cycles = self._doubles(self.node("Div", months, np.array(len(starts))))
        days = self.node("Gather", starts - 5 * 146_097, self.node("Mod", months, np.array(len(starts))))
        days = self.node(
            "Sum", days, self.node("Mul", cycles, np.array(146_097.0)), self.node("MatMul", parts, np.eye(3)[2])
        )
        seconds = self.node(
            "Add", self.node("Mul", days, np.array(86_400.0)), self.node("MatMul", clock, np.array([3_600.0, 60, 1]))
        )
        seconds = self.node("Slice", seconds, np.array([1]), np.array([2**62]))
        return self._side_by_side([self.node("Where", is_date, seconds, np.array(np.nan))])

    def _malformed_block(self, raw: str, inputs: list[Input]) -> str:
        return self._any_block(self._side_by_side(self._malformed))

    def _value_block(self, raw: str) -> str:
        return self.node("Where", self.node("IsNaN", raw), np.array(0.0), raw)

    def _single_block(self, values: str) -> str:
        return self._doubles(self.node("Cast", values, to=TensorProto.FLOAT))

    def _named_block(self, values: str, names: list[str]) -> str:
        return values

    def _take_block(self, values: str, positions: Array) -> str:
        return self.node("Gather", values, positions, axis=1)

    def _join_block(self, *blocks: str) -> str:
        return self.node("Concat", *blocks, axis=1)

    def _product_block(self, values: str, weights: Floats) -> str:
        return self.node("MatMul", values, weights)

    def _sum_block(self, values: str) -> str:
        return self.node("ReduceSum", values, np.array([1]))

    def _largest_block(self, values: str) -> str:
        return self.node("ReduceMax", values, np.array([1]))

    def _argmax_block(self, values: str) -> str:
        return self._doubles(self.node("ArgMax", values, axis=1))

    def _any_block(self, flags: str) -> str:
        return self.node("Greater", self._sum_block(self._doubles(flags)), np.array(0.0))

    def _rows(self, codes: str, tables: Sequence[Floats]) -> str:
        """The codes as rows of the tables, stacked."""
        sizes = np.array(list(map(len, tables)))
        rows = self._integers(codes)
        return self.node("Add", rows, np.cumsum(sizes) - sizes) if len(tables) > 1 else rows

    def _gathered(self, rows: str, tables: Sequence[Floats]) -> str:
        stacked = np.vstack(tables)
        if stacked.shape[1] == 1:
            return self.node("Gather", stacked[:, 0], rows)
        return self.node("Flatten", self.node("Gather", stacked, rows), axis=1)

    def _look_up_block(self, codes: str, tables: list[Floats]) -> str:
        return self._gathered(self._rows(codes, tables), tables)

    def _rank_block(self, values: str, knots: list[Floats]) -> str:
        return self.node("TreeEnsemble", values, domain=_ML, **ranking_attributes(knots))

    def _interpolate_block(self, values: str, knots: list[Floats], tables: list[Floats]) -> str:
        starts = [np.vstack([own[:1], own]) for own in tables]
        slopes = [
            np.pad(np.diff(y, axis=0) / np.diff(x)[:, None], ((1, 1), (0, 0)))
            for x, y in zip(knots, tables, strict=True)
        ]
        rows = self._rows(self._rank_block(values, knots), starts)
        ways = self.node("Sub", values, self._gathered(rows, [np.append(own[0], own)[:, None] for own in knots]))
        if (width := tables[0].shape[1]) > 1:
            ways = self._take_block(ways, np.arange(len(knots)).repeat(width))
        return self.node("Add", self._gathered(rows, starts), self.node("Mul", ways, self._gathered(rows, slopes)))

    def _forest_block(self, values: str, missing: str, forest: Forest) -> str:
        inputs = self.node("Where", missing, np.array(np.nan), values)
        return self.node("TreeEnsemble", inputs, domain=_ML, **forest_attributes(forest))
