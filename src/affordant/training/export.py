"""From PyTorch to a self-contained ONNX graph."""

import logging
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch

import affordant.runtime.session  # noqa: F401 (turns telemetry off before the quantiser imports ONNX Runtime)
from affordant.errors import OutputError
from affordant.runtime.folder import MAX_GRAPH_BYTES, NETWORK_FILE, WEIGHTS_FILE


def export_onnx(
    network: torch.nn.Module, inputs: Mapping[str, torch.Tensor], outputs: Sequence[str]
) -> onnx.ModelProto:
    return _export(network, inputs, outputs).model_proto


def export_files(
    network: torch.nn.Module, inputs: Mapping[str, torch.Tensor], outputs: Sequence[str], scratch: Path
) -> dict[str, Path]:
    """The graph as a file in `scratch`, with its weights in a second one if they are too large for it."""
    program = _export(network, inputs, outputs)
    size = sum(value.const_value.nbytes for value in program.model.graph.initializers.values())
    try:
        scratch.mkdir(parents=True, exist_ok=True)
        program.save(scratch / NETWORK_FILE, external_data=size > MAX_GRAPH_BYTES)
    except OSError as error:
        raise OutputError(f"{scratch}: can't be written: {error.strerror}") from error
    return {name: scratch / name for name in (NETWORK_FILE, WEIGHTS_FILE) if (scratch / name).exists()}


def _export(network: torch.nn.Module, inputs: Mapping[str, torch.Tensor], outputs: Sequence[str]) -> Any:
    for library in ("torch.onnx", "onnx_ir", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter warns about its own internals
        program: Any = torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            opset_version=18,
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
    return program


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
    logging.disable(logging.WARNING)  # the quantiser gives advice through the root logger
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
        logging.disable(logging.NOTSET)
