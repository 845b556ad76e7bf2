"""A grounding model as one ONNX file: an RGB image of any size in, and points out."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from affordant.errors import ModelError
from affordant.files import write_bytes
from affordant.grounding import heat
from affordant.grounding.predictor import Predictor
from affordant.runtime.encoder import build_graph
from affordant.runtime.folder import MAX_GRAPH_BYTES, NETWORK_FILE, ModelConfig
from affordant.runtime.graphs import Graph, Value, chain, from_bytes, op
from affordant.structures import peak

OUTPUTS = ("points", "scores", "present", "maps")  # callers unpack these by position


def export(model: Predictor, path: Path) -> None:
    """int8 uses ONNX Runtime's own operators. The float precisions use only standard ones, for any runtime."""
    config, side = model.config, model.config.preprocessing.size
    graphs = [model.bundle.file(NETWORK_FILE)]
    if config.encoder:
        precision = model.compute.arithmetic
        graphs.append(build_graph(config.encoder, precision, model.bundle.tuned_encoder, portable=precision != "int8"))
    check_fits(model.name, sum(map(len, graphs)))
    network, *encoder = (from_bytes(graph, model.name) for graph in graphs)
    labels = ["any"] if config.action_blind else list(config.labels)
    stages = {
        "resize": resize_graph(side, side),
        **({"encoder": encoder[0]} if encoder else {}),
        "network": network,
        "results": results_graph(config, labels),
    }
    whole = chain(stages, OUTPUTS)
    helper.set_model_props(whole, {"actions": json.dumps(labels), "zero_shot": json.dumps(config.zero_shot)})
    write_bytes(path, whole.SerializeToString())


def resize_graph(height: int, width: int) -> onnx.ModelProto:
    """Stretches `image` into a batch of one, and gives its own (width, height) as `photo_size`."""
    graph = Graph("resize")
    image = graph.input("image", np.uint8, ("height", "width", 3))
    resized = resize(image, graph.vector(height), graph.vector(width))
    graph.output("new_image", resized.reshape(1, height, width, 3), (1, height, width, 3))
    graph.output("photo_size", graph.vector(image.size(1), image.size(0)), (2,))
    return graph.model()


def resize(image: Value, height: Value, width: Value) -> Value:
    """Bilinear, and smoothed where it shrinks: within a grey level or so of Pillow. Height x width x 3, uint8.

    The Resize operator would do, but not every runtime honours its `antialias`.
    """
    stretched = _resize_rows(_resize_rows(image, height).transpose(1, 0, 2), width).transpose(1, 0, 2)
    return op("Clip", op("Round", stretched), 0.0, 255.0).astype(np.uint8)


def _resize_rows(image: Value, count: Value) -> Value:
    """Each new row is a tent-weighted mean of the rows near it. Places are integers, `2 * count` to an old row."""
    rows = image.size(0)
    middles, reach = (2 * heat.indices(count).reshape(-1, 1) + 1) * rows, 2 * op("Max", rows, count)
    near = op("Max", middles - reach + count, 0) / (2 * count) + heat.indices(reach / count + 1)
    tent = op("Max", reach - op("Abs", (2 * near + 1) * count - middles), 0) * op("Less", near, rows).astype(np.int64)
    weights = tent.astype(np.float32).reshape(count, 1, -1)
    taps = op("Gather", image.reshape(rows, -1), op("Min", near, rows - 1)).astype(np.float32)
    return (weights / weights.reduce("Sum", 2) @ taps).reshape(count, -1, 3)


def results_graph(config: ModelConfig, labels: list[str]) -> onnx.ModelProto:
    """`Predictor.result`, as a graph."""
    graph, calibration = Graph("results"), config.calibration
    maps = heat.scaled_maps(op("Squeeze", graph.input("maps", np.float32, heat.MAPS_SHAPE), [0]))
    logits = op("Squeeze", graph.input("evidence", np.float32, heat.LOGITS_SHAPE), [0])
    size = graph.input("photo_size", np.int64, (2,))
    points = op("Floor", _find_peaks(maps) * size.astype(np.float32)).astype(np.int64)
    scores = op("Sigmoid", logits * calibration.slope + calibration.offset)
    thresholds = [-1.0 if label in config.zero_shot else calibration.threshold for label in labels]
    graph.output("points", op("Min", points, size - 1), ("actions", 2))
    graph.output("scores", scores, ("actions",))
    graph.output("present", op("Greater", scores, thresholds), ("actions",))
    graph.output("new_maps", maps, ("actions", None, None))
    return graph.model()


def _find_peaks(maps: Value) -> Value:
    """`find_peak` for actions x rows x columns, each with a peak of 1. Gives actions x (x, y)."""
    rows, columns = maps.size(1), maps.size(2)
    down, across = heat.offsets(rows, rows), heat.offsets(columns, columns)
    ys, xs = heat.middles(rows).reshape(-1, 1), heat.middles(columns)
    around = heat.gaussian(down / peak.MODE_WIDTH) @ maps @ heat.gaussian(across / peak.MODE_WIDTH)
    height = op("Pow", op("Relu", maps - peak.LEVEL), 4.0)

    def best_cell(values: Value) -> tuple[Value, Value]:
        """The (x, y) of its middle, each actions x 1 x 1."""
        cell = op("ArgMax", op("Flatten", values), axis=1).reshape(-1, 1, 1)
        row = cell / columns
        return op("Gather", xs, cell - row * columns), op("Gather", ys.reshape(-1), row)

    x, y = best_cell(around * height)
    near = heat.gaussian((ys - y) / peak.CENTRE_WIDTH) * heat.gaussian((xs - x) / peak.CENTRE_WIDTH)
    weights = height * near
    x, y = ((weights * places).reduce("Sum", 1, 2) / weights.reduce("Sum", 1, 2) for places in (xs, ys))

    distances = (ys - y) * (ys - y) + (xs - x) * (xs - x)
    cell = op("Concat", *best_cell(op("Where", op("Greater", height, 0.0), -distances, -9.0)), axis=1)
    reach = peak.CELL_REACH / maps.graph.vector(columns, rows).astype(np.float32).reshape(2, 1)
    return op("Min", op("Max", op("Concat", x, y, axis=1), cell - reach), cell + reach).reshape(-1, 2)


def check_fits(name: str, size: int) -> None:
    if size > MAX_GRAPH_BYTES:
        raise ModelError(f"{name}: too large for one ONNX file: {size / 1e9:.1f} GB, and the format ends at 2 GB")
