"""Writing small ONNX graphs as text, and joining graphs end to end."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import compose, helper, numpy_helper, parser

from affordant.errors import ModelError

OPSET = 18
IR_VERSION = 10


def from_text(text: str, floats: Any = np.float32, **constants: ArrayLike) -> onnx.ModelProto:
    """A graph in ONNX's textual syntax. Float constants become `floats`."""
    model = parser.parse_model(f'<ir_version: {IR_VERSION}, opset_import: ["" : {OPSET}]> {text}')
    for name, value in constants.items():
        array = np.asarray(value)
        model.graph.initializer.append(
            numpy_helper.from_array(array.astype(floats) if array.dtype.kind == "f" else array, name)
        )
    return model


def from_bytes(content: bytes, name: str) -> onnx.ModelProto:
    try:
        return onnx.load_model_from_string(content)
    except Exception as error:  # protobuf's own
        raise ModelError(f"{name}: not a usable ONNX graph ({error})") from error


def chain(stages: Mapping[str, onnx.ModelProto], outputs: Sequence[str]) -> onnx.ModelProto:
    """Run the stages in turn. Each reads the latest value of its inputs' names; a name that none gave is an input.

    An output named `new_x` is the next value of `x`, since one graph can't use a name twice.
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
        for plain, prefixed in zip(model.graph.output, part.output, strict=True):
            latest[plain.name.removeprefix("new_")] = prefixed.name, plain.type
        opsets |= {opset.domain: opset for opset in model.opset_import}
    for name in outputs:
        graph.node.append(helper.make_node("Identity", [latest[name][0]], [name]))
        graph.output.append(helper.make_value_info(name, latest[name][1]))
    return helper.make_model(graph, opset_imports=list(opsets.values()), ir_version=IR_VERSION)
