"""Scene flow: dense optical flow (DIS, Kroeger et al. 2016), lifted to 3D with depth."""

from typing import Any

import cv2
import numpy as np

from affordant.structures.arrays import Floats, Pixels

_NEIGHBOURS = np.ones((5, 5), np.uint8)
_FAR = 1e4


class SceneFlow:
    """Keeps buffers between calls, so use one for each thread."""

    def __init__(self) -> None:
        self._optical: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        # Three times the preset's smoothness: skin and cloth have little texture, and follow their outline.
        self._optical.setVariationalRefinementAlpha(60)

    def __call__(
        self, before: Pixels, after: Pixels, depth_before: Floats, depth_after: Floats, rays: Floats
    ) -> Floats:
        """Each pixel's motion in metres (height x width x 3) between two grey frames; NaN where depth is missing.

        `rays` is the frames' part of `Camera.ray_grid`.
        """
        height, width = before.shape
        columns, rows = cv2.split(self._optical.calc(before, after, None))
        columns += np.arange(width, dtype=np.float32)
        rows += np.arange(height, dtype=np.float32)[:, None]

        def at_target(values: Any, interpolation: int = cv2.INTER_NEAREST) -> Any:
            return cv2.remap(values, columns, rows, interpolation, borderMode=cv2.BORDER_REPLICATE)

        # A pixel near an outline often lands just off its object, on a hole or on the background. So of the
        # depth there and the nearest depth around there, take the one that has changed less.
        filled = np.fmin(depth_after, _FAR)
        exact, nearby = at_target(filled) - depth_before, at_target(cv2.erode(filled, _NEIGHBOURS)) - depth_before
        change = np.where(np.abs(exact) <= np.abs(nearby) + 0.03, exact, nearby)
        change[~(np.abs(change) < 0.25 * depth_before)] = 0  # it landed on something else
        landed = depth_before + cv2.medianBlur(change, 5)

        flow = at_target(rays, cv2.INTER_LINEAR)
        flow *= cv2.merge([landed] * 3)
        flow -= rays * cv2.merge([depth_before] * 3)
        return flow
