"""What a stage after a network that decodes K boxes reads, and how scores on the patches become each box's maps."""

from typing import NamedTuple

import numpy as np

from affordant.grounding import heat
from affordant.runtime.graphs import Graph, Operand, Value, op

_SMOOTHING = 0.55  # the standard deviation of the interpolation, in patches
_ON_MASK = 0.4  # from this level of its mask, a cell is wholly on the object
_OFF_MASK = 1e-3  # what is left of the heat elsewhere


class Boxes(NamedTuple):
    """Each box's maps and mask have the same rows and columns, over its window."""

    stage: heat.Stage  # whose maps and logits have a row for each box
    windows: Value  # K x 4
    masks: Value  # K x rows x columns
    names: Value  # K x (1 + names)
    on_object: Value  # K x 1 x rows x columns, from 0 to 1
    down: Value  # K x 1 x rows x patch rows: interpolates the patches at the cells
    across: Value  # K x 1 x columns x patch columns
    cover: Value  # K x 1 x patches: each patch's share of the object

    @classmethod
    def begin(cls, name: str) -> "Boxes":
        stage = heat.Stage.begin(name)
        windows = stage.maps.graph.input("windows", np.float32, (None, 4))
        return cls.of(stage, windows, *heat.float_inputs(windows.graph, masks=3, names=2))

    @classmethod
    def of(cls, stage: heat.Stage, windows: Value, grids: Value, names: Value) -> "Boxes":
        masks = op("Unsqueeze", grids, [1])
        down = _interpolator(windows.slice(1, 1, 2), windows.slice(1, 3, 4), masks.size(2), stage.patch_rows)
        across = _interpolator(windows.slice(1, 0, 1), windows.slice(1, 2, 3), masks.size(3), stage.patch_columns)
        cover = (down.transpose(0, 1, 3, 2) @ (masks * masks + 1e-4) @ across).reshape(masks.size(0), 1, -1)
        on_object = op("Clip", masks / _ON_MASK, _OFF_MASK, 1.0)
        return cls(stage, windows, grids, names, on_object, down, across, cover / cover.reduce("Sum", 2))

    def judged(self) -> tuple[Value, Value, Value]:
        """Declares three more inputs: the network's `boxes`, `scores` and `kept`."""
        corners, scores = self.graph.input("boxes", np.float32, (None, 4)), self.graph.input("scores", "f4", (None,))
        return corners, scores, self.graph.input("kept", bool, (None,))

    @property
    def graph(self) -> Graph:
        return self.names.graph

    def heat(
        self, response: Value, steepness: float, shoulder: float, least_rise: float, bonus: Operand = 0.0
    ) -> tuple[Value, Value]:
        """Scores of 1 x labels x patches as K x labels x rows x columns maps with a peak of 1, and each peak's score.

        The heat's logit is `shoulder` at the peak on the object, and `steepness` lower at the window's mean, or
        `least_rise` under the peak if that is lower. A `bonus` on the cells moves the heat, and not the peak's score.
        """
        fine = self.down @ self.stage.as_grid(response) @ self.across.transpose(0, 1, 3, 2)
        peak, fine = self._top(fine), fine + bonus
        top = self._top(fine)
        rise = op("Max", top - fine.reduce("Mean", 2, 3), least_rise)
        maps = op("Sigmoid", op("Min", fine - top, 0.0) / rise * steepness + shoulder) * self.on_object
        return maps / op("Max", maps.reduce("Max", 2, 3), heat.TINY), peak

    def _top(self, fine: Value) -> Value:
        low = fine.reduce("Min", 2, 3)
        return ((fine - low) * self.on_object).reduce("Max", 2, 3) + low


def _interpolator(start: Value, end: Value, cells: Value, patches: Value) -> Value:
    """K x 1 x cells x patches, for windows from `start` to `end` (K x 1 fractions) along one axis."""
    places = op("Unsqueeze", start + (end - start) * heat.middles(cells), [1, 3])
    kernel = heat.gaussian((places - heat.middles(patches)) * patches.astype(np.float32) / _SMOOTHING)
    return kernel / kernel.reduce("Sum", 3)
