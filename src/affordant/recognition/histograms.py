"""Moving points as three flat views, and histograms of how the outlines in those move."""

import numpy as np
from numpy.typing import NDArray

from affordant.interaction.front_end import SAMPLED_FRAMES
from affordant.structures.arrays import Floats

GRID = 64  # cells along each side of the space round the action
_SPANS = 5  # stretches of the clip, each with an equal share of its motion


class Views:
    """Made from each point's frame number (N) and its (across, down, away) place in cells (N x 3).

    Attributes:
        pictures: Frames x 3 x GRID x GRID: nearness from the front, and outlines from the side and from above.
        steps: Their changes from frame to frame, without the flicker of edges that stand still.
        spans: Spans x steps: how much each step belongs to each stretch of the clip.
        flow: 4 directions x spans x 3 x GRID x GRID: which way the outlines moved.
    """

    def __init__(self, frame: NDArray[np.intp], cells: Floats) -> None:
        pictures = np.zeros((SAMPLED_FRAMES, 3, GRID, GRID), np.float32)
        across, down, away = cells.clip(0, GRID - 1).astype(int).T
        pictures[frame, 0, down, across] = 2 - 2 * cells[:, 2].clip(0, GRID) / GRID
        pictures[frame, 1, down, away] = pictures[frame, 2, away, across] = 1
        self.pictures = blurred(pictures, 1)
        steps = np.diff(self.pictures, axis=0)
        self.steps = steps - steps.clip(-0.1, 0.1)
        self.spans = self._span_weights(_SPANS)
        moved = [self.steps * slope for slope in np.gradient(self.pictures[1:] + self.pictures[:-1], axis=(2, 3))]
        self.flow = np.stack([np.tensordot(self.spans, (sign * each).clip(0), 1) for each in moved for sign in (1, -1)])

    def flow_histogram(self) -> Floats:
        return pooled(blurred(self.flow, 2), 8) ** 0.4

    def swept_edges(self) -> Floats:
        """The shape of what the outlines swept in each span."""
        return pooled(oriented_edges(np.sqrt(blurred(self.swept(_SPANS), 1.2))), 8) ** 0.25

    def swept(self, spans: int) -> Floats:
        """Spans x 3 x GRID x GRID."""
        return np.tensordot(self._span_weights(spans), np.abs(self.steps), 1)

    def _span_weights(self, count: int) -> Floats:
        """Time is counted in motion done, so that slow and quick people line up."""
        amounts = np.abs(self.steps).sum(axis=(1, 2, 3))
        done = (np.cumsum(amounts) - amounts / 2) / (amounts.sum() + 1e-6)
        return np.exp(-0.5 * ((done * count - np.arange(count)[:, None] - 0.5) / 0.6) ** 2).astype(np.float32)


def oriented_edges(maps: Floats) -> Floats:
    """... x GRID x GRID -> 8 directions x ... x GRID x GRID."""
    down, across = np.gradient(maps, axis=(-2, -1))
    angles = np.arange(8, dtype=np.float32) * np.pi / 4
    return np.stack([(across * np.cos(angle) + down * np.sin(angle)).clip(0) ** 2 for angle in angles])


def blurred(maps: Floats, sigma: float) -> Floats:
    places = np.arange(GRID, dtype=np.float32)
    kernel = np.exp(-0.5 * ((places[:, None] - places) / sigma).clip(-5, 5) ** 2) * (
        abs(places[:, None] - places) < 5 * sigma
    )
    kernel /= kernel.sum(axis=1, keepdims=True)
    return kernel @ maps @ kernel.T


def pooled(maps: Floats, cell: int) -> Floats:
    kernel = np.repeat(np.eye(GRID // cell, dtype=np.float32), cell, axis=1) / np.float32(cell)
    return kernel @ maps @ kernel.T
