"""From PyTorch to an ONNX graph."""

import logging
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch
from onnxscript import ir

import affordant.runtime.backends.onnx_runtime  # noqa: F401 (turns telemetry off before the quantiser imports ONNX Runtime)
from affordant.errors import OutputError, TrainingError
from affordant.runtime.folder import MAX_GRAPH_BYTES
from affordant.runtime.graphs import OPSET

_SHAPE_BYTES = 256  # constants this small may be shapes, which must stay in the graph


def export_onnx(
    network: torch.nn.Module,
    inputs: Mapping[str, torch.Tensor],
    outputs: Sequence[str],
    large_weights: Path | None = None,
    dynamic_shapes: Sequence[Mapping[int, Any] | None] | None = None,
) -> onnx.ModelProto:
    """The graph for inputs of these shapes, or for the `dynamic_shapes` of `torch.export`.

    Weights too large for one ONNX file are written to `large_weights`, which must then stay beside the graph.
    """
    for library in ("torch.onnx", "onnx_ir", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter warns about its own internals
        program: Any = torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            opset_version=OPSET,
            dynamic_shapes=tuple(dynamic_shapes) if dynamic_shapes else None,
            verbose=False,
        )
    # The exporter records stack traces, with the paths of the machine that ran it.
    graph = program.model.graph
    for entry in (
        graph,
        *graph,
        *graph.inputs,
        *graph.initializers.values(),
        *(out for node in graph for out in node.outputs),
    ):
        entry.metadata_props.clear()
    is_large = sum(value.const_value.nbytes for value in graph.initializers.values()) > MAX_GRAPH_BYTES
    if large_weights:
        try:
            large_weights.unlink(missing_ok=True)  # a broken run's
            if is_large:
                large_weights.parent.mkdir(parents=True, exist_ok=True)
                ir.external_data.unload_from_model(
                    program.model, large_weights.parent, large_weights.name, size_threshold_bytes=_SHAPE_BYTES
                )
        except OSError as error:
            raise OutputError(f"{large_weights}: can't be written: {error.strerror}") from error
    elif is_large:
        raise TrainingError("the network's weights pass ONNX's limit of 2 GB; train a narrower one")
    return program.model_proto


def quantise_convolutions(model: onnx.ModelProto, feeds: Iterable[dict[str, Any]]) -> onnx.ModelProto:
    """Static int8 for a convolutional network, with activation ranges measured on `feeds`.

    The last convolution stays float, so that the maps are not stepped. Weights take seven bits, so that sums
    can't saturate on CPUs without VNNI.
    """
    from onnxruntime import quantization

    class Reader:
        def __init__(self) -> None:
            self._feeds = iter(feeds)

        def get_next(self) -> dict[str, Any] | None:
            return next(self._feeds, None)

    kinds = [node.op_type for node in model.graph.node]
    first, last = kinds.index("Conv"), len(kinds) - 1 - kinds[::-1].index("Conv")
    chosen = [node.name for node in model.graph.node[first:last] if node.op_type in ("Conv", "Add", "Relu", "MaxPool")]
    disabled = logging.root.manager.disable
    logging.disable(max(disabled, logging.WARNING))  # the quantiser gives advice through the root logger
    try:
        with TemporaryDirectory() as folder:
            path = Path(folder, "int8.onnx")
            quantization.quantize_static(
                model,
                path,
                Reader(),
                nodes_to_quantize=chosen,
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                # The mean of each photo's extremes: one outlier must not coarsen every step.
                extra_options={"CalibMovingAverage": True},
            )
            return onnx.load(path)
    finally:
        logging.disable(disabled)
