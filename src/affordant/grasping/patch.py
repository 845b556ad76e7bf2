"""The pixels of a depth frame round a part, about 2 mm apart on it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affordant.structures.arrays import Floats, Size
from affordant.structures.camera import Camera
from affordant.structures.grasp import Target
from affordant.structures.mask import Mask, bounds

PART_LEVEL = 0.35  # of the action's peak heat

_SPACING = 0.0017  # metres between samples, at least
_COARSEST = 0.008  # half a finger
_MOST_SAMPLES = 60_000
_PART_REACH = 0.2  # metres from its point; more of a large part adds only time


class NoGrasp(Exception):
    """Carries the reason to the planner's result."""


@dataclass(frozen=True, eq=False)
class Patch:
    """Every `step`-th pixel of the depth frame, from `corner` (x, y) on."""

    frame: Floats
    camera: Camera
    corner: NDArray[np.int_]
    step: int
    depth: Floats  # rows x columns
    rays: Floats  # rows x columns x 3
    scale: NDArray[np.float64]  # depth pixels for each of the photo's, in x and y
    distance: float  # of the part
    spacing: float  # metres between samples, at that distance

    @classmethod
    def around(cls, target: Target, depth: Floats, camera: Camera, photo_size: Size, reach: float) -> "Patch":
        """The part, and `reach` metres on all sides of it."""
        size = depth.shape[1], depth.shape[0]
        scale, part = np.divide(size, photo_size), target.part
        cells = np.reshape(bounds(part.cells >= PART_LEVEL) or (0, 0, 1, 1), (2, 2)) / part.cells.shape[::-1]
        start, end = np.reshape(part.covers, (2, 2)) * scale
        box = start + cells * (end - start)
        distance = _distance(depth, box)
        pixel = distance / camera.fx
        if pixel > _COARSEST:
            raise NoGrasp(f"the depth is too coarse: at {distance:.1f} m, a pixel covers {pixel * 1000:.0f} mm")
        point = np.multiply(target.point, scale)
        box = box.clip(point - _PART_REACH / pixel, point + _PART_REACH / pixel)
        first, last = (box + np.array([[-reach], [reach]]) / pixel).clip(0, size).astype(int)
        step = max(math.ceil(_SPACING / pixel), math.ceil(math.sqrt((last - first).prod() / _MOST_SAMPLES)))
        taken = np.s_[first[1] : last[1] : step, first[0] : last[0] : step]
        return cls(
            depth,
            camera,
            first,
            step,
            depth[taken].copy(),
            camera.ray_grid(size)[taken].copy(),
            scale,
            distance,
            step * pixel,
        )

    def sample(self, mask: Mask) -> Floats:
        """The mask's levels at the patch's pixels."""
        levels = np.zeros(self.depth.shape, np.float32)
        start, end = (np.reshape(mask.covers, (2, 2)) * self.scale - self.corner - 0.5) / self.step + 0.5
        first, last = np.ceil(start).clip(0).astype(int), np.minimum(end, levels.shape[::-1]).astype(int)
        if (first < last).all():
            box = ((np.array([first, last]) - start) / (end - start)).clip(0, 1) * mask.cells.shape[::-1]
            size = tuple((last - first).tolist())
            resized = Image.fromarray(mask.cells).resize(size, Image.Resampling.BILINEAR, tuple(box.ravel().tolist()))
            levels[first[1] : last[1], first[0] : last[0]] = np.asarray(resized)
        return levels


def _distance(depth: Floats, box: NDArray[np.float64]) -> float:
    """Of what is nearer in a 2 x 2 box of pixels, or round it where it is all holes."""
    for growth in (0, 0.5):
        (left, top), (right, bottom) = (box + growth * np.ptp(box, axis=0).max() * np.array([[-1], [1]])).astype(int)
        step = max(right - left, bottom - top) // 48 + 1
        values = depth[max(top, 0) : bottom + 1 : step, max(left, 0) : right + 1 : step]
        if len(values := np.sort(values[np.isfinite(values)])) >= 5:
            return float(values[len(values) // 4])
    raise NoGrasp("there is no valid depth on the part or round it")
