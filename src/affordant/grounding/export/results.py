"""From maps and logits to points and scores, inside the graph."""

import numpy as np
import onnx

from affordant.grounding import heat
from affordant.runtime.folder import ModelConfig
from affordant.runtime.graphs import Graph, Value, op
from affordant.structures import peak


def results_graph(config: ModelConfig, labels: list[str]) -> onnx.ModelProto:
    """`Predictor.result`, as a graph."""
    graph, calibration = Graph("results"), config.calibration
    maps = heat.scaled_maps(op("Squeeze", graph.input("maps", np.float32, heat.MAPS_SHAPE), [0]))
    logits = op("Squeeze", graph.input("evidence", np.float32, heat.LOGITS_SHAPE), [0])
    size = graph.input("photo_size", np.int64, (2,))
    points = op("Floor", find_peaks(maps) * size.astype(np.float32)).astype(np.int64)
    scores = op("Sigmoid", logits * calibration.slope + calibration.offset)
    thresholds = [-1.0 if label in config.zero_shot else calibration.threshold for label in labels]
    graph.output("points", op("Min", points, size - 1), ("actions", 2))
    graph.output("scores", scores, ("actions",))
    graph.output("present", op("Greater", scores, thresholds), ("actions",))
    graph.output("new_maps", maps, ("actions", None, None))
    return graph.model()


def find_peaks(maps: Value) -> Value:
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
