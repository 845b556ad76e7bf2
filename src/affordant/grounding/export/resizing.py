"""Resizing a photo inside the graph."""

import numpy as np
import onnx

from affordant.grounding import heat
from affordant.runtime.graphs import Graph, Value, op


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
