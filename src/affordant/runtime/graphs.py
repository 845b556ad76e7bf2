"""Writing ONNX graphs as Python expressions, and joining graphs end to end.

    graph = Graph("scores")
    logits = graph.input("logits", np.float32, (1, "labels"))
    graph.output("scores", op("Sigmoid", 2 * logits - 1), (1, "labels"))
    model = graph.model()

Each standard operator is checked against its schema as it is added, so a mistake raises on its own line.
Importing `onnx` is slow: keep this module off the path of plain inference.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import compose, defs, helper, numpy_helper, shape_inference

from affordant.errors import ModelError

OPSET = 18
IR_VERSION = 10
END = np.iinfo(np.int32).max  # of a slice; OpenVINO and browsers compute int64 in 32 bits

Shape: TypeAlias = Sequence[int | str | None]  # each a size, a name for one, or unknown
Operand: TypeAlias = "Value | ArrayLike"


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a graph. The other side of an operator may be a number or an array, which takes this dtype."""

    graph: "Graph"
    name: str
    type: onnx.TypeProto

    __array_ufunc__ = None  # so that NumPy leaves `array * value` to `__rmul__`

    @property
    def dtype(self) -> np.dtype[Any]:
        return helper.tensor_dtype_to_np_dtype(self.type.tensor_type.elem_type)

    def like(self, other: Operand) -> "Value":
        """`other`, as a constant of this dtype unless it is a value already."""
        if isinstance(other, Value):
            return other
        if np.asarray(other).dtype.kind == "f" and self.dtype.kind != "f":
            raise TypeError(f"a float constant beside a value of {self.dtype}")
        return self.graph.constant(other, self.dtype)

    def __add__(self, other: Operand) -> "Value":
        return op("Add", self, self.like(other))

    def __radd__(self, other: Operand) -> "Value":
        return self + other

    def __sub__(self, other: Operand) -> "Value":
        return op("Sub", self, self.like(other))

    def __rsub__(self, other: Operand) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: Operand) -> "Value":
        return op("Mul", self, self.like(other))

    def __rmul__(self, other: Operand) -> "Value":
        return self * other

    def __truediv__(self, other: Operand) -> "Value":
        """Integers are rounded towards zero."""
        return op("Div", self, self.like(other))

    def __rtruediv__(self, other: Operand) -> "Value":
        return self.like(other) / self

    def __matmul__(self, other: Operand) -> "Value":
        return op("MatMul", self, self.like(other))

    def __rmatmul__(self, other: Operand) -> "Value":
        return self.like(other) @ self

    def __neg__(self) -> "Value":
        return op("Neg", self)

    def astype(self, dtype: DTypeLike) -> "Value":
        return self if self.dtype == dtype else op("Cast", self, to=_element(dtype))

    def size(self, axis: int) -> "Value":
        """The length of one axis, as int64 of shape (1,)."""
        return op("Shape", self, start=axis, end=axis + 1 or None)

    def reshape(self, *sizes: "int | Value") -> "Value":
        """A size that is a value has shape (1,)."""
        return op("Reshape", self, self.graph.vector(*sizes))

    def transpose(self, *axes: int) -> "Value":
        return op("Transpose", self, perm=axes)

    def slice(self, axis: int, start: "int | Value", stop: "int | Value" = END) -> "Value":
        return op("Slice", self, self.graph.vector(start), self.graph.vector(stop), [axis])

    def reduce(self, kind: str, *axes: int, keepdims: bool = True) -> "Value":
        """`kind` is Max, Min, Mean, Sum, L2 and so on."""
        return op(f"Reduce{kind}", self, axes, keepdims=keepdims)


class Graph:
    """A graph under construction: declare the inputs, compute with `op` and operators, and name the outputs."""

    def __init__(self, name: str) -> None:
        self._proto = helper.make_graph([], name, [], [])
        self._opsets = {"": OPSET}
        self._integers: dict[str, onnx.TensorProto] = {}  # the axes and sizes from which shapes are inferred

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> Value:
        self._proto.input.append(helper.make_tensor_value_info(name, _element(dtype), shape))
        return Value(self, name, self._proto.input[-1].type)

    def output(self, name: str, value: Value, shape: Shape) -> None:
        self._proto.node.append(helper.make_node("Identity", [value.name], [name]))
        self._proto.output.append(helper.make_tensor_value_info(name, _element(value.dtype), shape))

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        array = np.asarray(value, dtype)
        tensor = numpy_helper.from_array(array, f"constant_{len(self._proto.initializer)}")
        self._proto.initializer.append(tensor)
        if array.dtype == np.int64:
            self._integers[tensor.name] = tensor
        return Value(self, tensor.name, helper.make_tensor_type_proto(tensor.data_type, array.shape))

    def vector(self, *entries: int | Value) -> Value:
        """Integers and int64 values of one axis, end to end."""
        numbers = [each for each in entries if not isinstance(each, Value)]
        if len(numbers) == len(entries):
            return self.constant(numbers, np.int64)
        return op("Concat", *(each if isinstance(each, Value) else [each] for each in entries), axis=0)

    def node(
        self,
        kind: str,
        inputs: Sequence["Operand | None"],
        outputs: int,
        domain: str = "",
        dtype: DTypeLike | None = None,
        **attributes: Any,
    ) -> list[Value]:
        """See `op`."""
        floats = next((x.dtype for x in inputs if isinstance(x, Value) and x.dtype.kind == "f"), np.dtype(np.float32))
        values = [None if each is None else self._operand(each, floats) for each in inputs]
        names = [f"{kind}_{len(self._proto.node)}_{index}" for index in range(outputs)]
        node = helper.make_node(kind, [x.name if x else "" for x in values], names, domain=domain or None, **attributes)
        if domain:
            self._opsets[domain] = 1
            types = dict.fromkeys(names, helper.make_tensor_type_proto(_element(dtype or floats), None))
        else:
            known = {"": onnx.TypeProto()} | {each.name: each.type for each in values if each}
            integers = {name: self._integers[name] for name in known if name in self._integers}
            types = shape_inference.infer_node_outputs(defs.get_schema(kind, OPSET), node, known, integers)
        self._proto.node.append(node)
        return [Value(self, name, types[name]) for name in names]

    def model(self) -> onnx.ModelProto:
        opsets = [helper.make_opsetid(domain, version) for domain, version in self._opsets.items()]
        return helper.make_model(self._proto, opset_imports=opsets, ir_version=IR_VERSION)

    def _operand(self, operand: Operand, floats: np.dtype[Any]) -> Value:
        if not isinstance(operand, Value):
            return self.constant(operand, floats if np.asarray(operand).dtype.kind == "f" else None)
        if operand.graph is not self:
            raise ValueError(f"{operand.name} belongs to another graph")
        return operand


def op(kind: str, *inputs: "Operand | None", **attributes: Any) -> Value:
    """Apply an ONNX operator in its inputs' graph. None leaves an optional input out.

    Float constants take the dtype of the first float value among the inputs, or float32; `Graph.constant` gives
    them another. An operator from another `domain=` is not checked, and gives that float dtype, or `dtype=`.
    """
    return ops(1, kind, *inputs, **attributes)[0]


def ops(outputs: int, kind: str, *inputs: "Operand | None", **attributes: Any) -> list[Value]:
    """`op`, for an operator with several outputs."""
    return next(each.graph for each in inputs if isinstance(each, Value)).node(kind, inputs, outputs, **attributes)


def _element(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def prune(graph: onnx.GraphProto) -> None:
    """Keep equal weights once, and drop all that no output needs."""
    firsts: dict[tuple[object, ...], str] = {}
    same = {
        each.name: firsts.setdefault((each.data_type, tuple(each.dims), each.raw_data or each.name), each.name)
        for each in graph.initializer
    }
    needed, nodes = {each.name for each in graph.output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            node.input[:] = [same.get(name, name) for name in node.input]
            needed.update(node.input)
            nodes.append(node)
    weights = [each for each in graph.initializer if each.name in needed]
    del graph.node[:], graph.initializer[:]
    graph.node.extend(reversed(nodes))
    graph.initializer.extend(weights)


def from_bytes(content: bytes, name: str) -> onnx.ModelProto:
    try:
        return onnx.load_model_from_string(content)
    except Exception as error:  # protobuf's own
        raise ModelError(f"{name}: not a usable ONNX graph ({error})") from error


def chain(stages: Mapping[str, onnx.ModelProto], outputs: Sequence[str] | None = None) -> onnx.ModelProto:
    """Run the stages in turn. Each reads the latest value of its inputs' names; a name that none gave is an input.

    An output named `new_x` is the next value of `x`, since one graph can't use a name twice. The outputs are by
    default those of the first stage, so that what no later stage changes passes through.
    """
    graph = helper.make_graph([], "affordant", [], [])
    latest: dict[str, tuple[str, onnx.TypeProto]] = {}
    opsets: dict[str, onnx.OperatorSetIdProto] = {}
    for stage, model in stages.items():
        part = compose.add_prefix_graph(model.graph, f"{stage}/")
        for plain, prefixed in zip(model.graph.input, part.input, strict=True):
            if plain.name not in latest:
                graph.input.append(plain)
                latest[plain.name] = plain.name, plain.type
            graph.node.append(helper.make_node("Identity", [latest[plain.name][0]], [prefixed.name]))
        graph.node.extend(part.node)
        graph.initializer.extend(part.initializer)
        # Without its shapes a taught base is fused, and so rounds, otherwise. Later stages' names for sizes may clash.
        graph.value_info.extend(part.value_info if stage == next(iter(stages)) else ())
        for plain, prefixed in zip(model.graph.output, part.output, strict=True):
            latest[plain.name.removeprefix("new_")] = prefixed.name, plain.type
        opsets |= {opset.domain: opset for opset in model.opset_import}
    for name in outputs or [each.name for each in next(iter(stages.values())).graph.output]:
        source, kind = latest[name.removeprefix("new_")]
        graph.node.append(helper.make_node("Identity", [source], [name]))
        graph.output.append(helper.make_value_info(name, kind))
    return helper.make_model(graph, opset_imports=list(opsets.values()), ir_version=IR_VERSION)
