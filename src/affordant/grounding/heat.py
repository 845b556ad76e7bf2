"""Pieces of graph that taught actions, phrases and export share. Every size is read when the graph runs."""

from typing import NamedTuple

import numpy as np

from affordant.runtime.graphs import Graph, Value, op, ops
from affordant.runtime.preprocessing import PATCH
from affordant.structures.peak import MAX_EXPONENT

TINY = 1e-9
MAPS_SHAPE = (1, None, None, None)
LOGITS_SHAPE = (1, None)


class Stage(NamedTuple):
    """What a stage after the base network reads. The inputs' names are those of the stored graphs."""

    tokens: Value  # 1 x tokens x channels, int8: the class token first, and the patches last, row by row
    maps: Value  # 1 x labels x rows x columns, or K x ... after a network that decodes K boxes
    logits: Value  # 1 x labels
    patch_rows: Value
    patch_columns: Value

    @classmethod
    def begin(cls, name: str) -> "Stage":
        graph = Graph(name)
        image = graph.input("image", np.uint8, (1, None, None, 3))
        return cls(
            graph.input("features", np.int8, (1, None, None)),
            graph.input("maps", np.float32, (None,) * 4),
            graph.input("evidence", np.float32, (None,) * 2),
            image.size(1) / PATCH,
            image.size(2) / PATCH,
        )

    def patches(self, channels: int) -> Value:
        """1 x patches x the last `channels`, as float32 in the tokens' steps."""
        return self.tokens.slice(1, -(self.patch_rows * self.patch_columns)).slice(2, -channels).astype(np.float32)

    def as_grid(self, response: Value) -> Value:
        """1 x labels x patches -> 1 x labels x patch rows x patch columns."""
        return response.reshape(1, -1, self.patch_rows, self.patch_columns)

    def heat(self, response: Value, steepness: float, shoulder: float) -> tuple[Value, Value]:
        """Scores of 1 x labels x patches as maps of the base's size, and how far each peak is above its mean.

        The heat's logit is `shoulder` at the peak, and `steepness` lower at the mean.
        """
        down, across = enlarger(self.patch_rows, self.maps.size(2)), enlarger(self.patch_columns, self.maps.size(3))
        fine = down @ self.as_grid(response) @ across.transpose(1, 0)
        top = fine.reduce("Max", 2, 3)
        rise = op("Max", top - fine.reduce("Mean", 2, 3), TINY)
        return op("Sigmoid", (fine - top) / rise * steepness + shoulder), rise

    def finish(self, maps: Value, logits: Value) -> Graph:
        maps.graph.output("new_maps", maps, (None,) * 4)
        maps.graph.output("new_evidence", logits, (None,) * 2)
        return maps.graph


def float_inputs(graph: Graph, **ranks: int) -> list[Value]:
    """Declares inputs of these names, each with so many axes of any size."""
    return [graph.input(name, np.float32, (None,) * rank) for name, rank in ranks.items()]


def indices(count: Value) -> Value:
    """0 to count - 1, as int64."""
    return op("Range", 0, op("Squeeze", count, [0]), 1)


def middles(cells: Value) -> Value:
    """Each cell's middle, as a fraction of the side."""
    return (2 * indices(cells) + 1).astype(np.float32) / (2 * cells).astype(np.float32)


def offsets(targets: Value, sources: Value) -> Value:
    """Targets x sources: from the middle of each source cell to that of each target cell, as fractions of the side.

    The differences are taken in integers, since a runtime may compute floats in 16 bits.
    """
    whole = (2 * indices(targets) + 1).reshape(-1, 1) * sources - (2 * indices(sources) + 1) * targets
    return whole.astype(np.float32) / (2 * targets * sources).astype(np.float32)


def gaussian(deviations: Value) -> Value:
    """1 at 0."""
    return op("Exp", -op("Min", deviations * deviations / 2, MAX_EXPONENT))


def scaled_maps(maps: Value) -> Value:
    """Each from 0 to 1, or all 1 if it is flat, as `Prediction.scaled_maps` gives them."""
    lifted = maps - maps.reduce("Min", -2, -1)
    top = lifted.reduce("Max", -2, -1)
    return op("Where", op("Greater", top, 0.0), lifted / op("Max", top, np.finfo(np.float32).tiny), 1.0)


def unit(vectors: Value) -> Value:
    """Scaled to length 1 along the last axis."""
    return vectors / op("Max", vectors.reduce("L2", -1), TINY)


def overlaps(these: Value, those: Value) -> tuple[Value, Value, Value]:
    """The N x M shared areas of N and M boxes, and their own as N x 1 and as 1 x M."""
    left, top, right, bottom = ops(4, "Split", these, axis=1, num_outputs=4)
    starts_x, starts_y, ends_x, ends_y = ops(4, "Split", those.transpose(1, 0), num_outputs=4)
    shared = op("Relu", op("Min", right, ends_x) - op("Max", left, starts_x))
    shared *= op("Relu", op("Min", bottom, ends_y) - op("Max", top, starts_y))
    return shared, (right - left) * (bottom - top), (ends_x - starts_x) * (ends_y - starts_y)


def enlarger(patches: Value, cells: Value) -> Value:
    """Cells x patches: the matrix of a smooth interpolation along one axis."""
    kernel = gaussian(offsets(cells, patches) * patches.astype(np.float32) * 2**0.5)
    return kernel / kernel.reduce("Sum", 1)
