"""Where a clip's action takes place: the support plane, the volume above it, and the square crop."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from affordant.geometry.plane import Plane, find_support_plane
from affordant.structures.arrays import Box, Floats, Pixels, Size
from affordant.structures.camera import Camera
from affordant.structures.mask import Bitmap

SIDE = 300
VOLUME_HEIGHT = 0.6  # metres above the plane
_VOLUME_RADIUS = 0.7  # metres behind the objects
_PAPER_VIEW = SIDE / 365.5  # the paper's crop over its camera's focal length
_NEAR_LAYER = 0.25  # without a table, the volume is this deep, from the nearest thing
_SMALLEST_OBJECT = 0.015  # metres across


@dataclass(frozen=True)
class Frame:
    """One frame, cropped to SIDE x SIDE."""

    colour: Pixels | None  # RGB
    depth: Floats  # metres, with NaN for holes


def cut(colour: Pixels | None, depth: Floats, box: Box) -> Frame:
    """Crop a square, which may reach past the picture, and resize it. Depth is never blended across an edge."""
    return Frame(None if colour is None else _square(colour, box, 0, cv2.INTER_AREA), _square(depth, box, np.nan))


def cut_labels(labels: Pixels | Bitmap, box: Box) -> Pixels:
    return _square(labels.view(np.uint8), box, 0)


def _square(picture: np.ndarray, box: Box, fill: float, interpolation: int = cv2.INTER_NEAREST_EXACT) -> np.ndarray:
    left, top, right, bottom = box
    height, width = picture.shape[:2]
    margins = max(0, -top), max(0, bottom - height), max(0, -left), max(0, right - width)
    inside = picture[max(0, top) : bottom, max(0, left) : right]
    padded = cv2.copyMakeBorder(inside, *margins, cv2.BORDER_CONSTANT, value=(fill,) * 3)
    return padded if len(padded) == SIDE else cv2.resize(padded, (SIDE, SIDE), interpolation=interpolation)


def square_around(centre: Sequence[float], side: int, size: Size) -> Box:
    """As near to `centre` as stays inside the picture; centred on it along an axis that is too short."""
    left, top = (
        round(min(max(middle - side / 2, 0), length - side) if side <= length else (length - side) / 2)
        for middle, length in zip(centre, size, strict=True)
    )
    return left, top, left + side, top + side


def steady_depth(frames: Sequence[Floats]) -> Floats:
    """The first frames' mean where they agree. Elsewhere the farthest, since what moves is in front."""
    farthest = np.fmax.reduce(frames)
    agree = [frame > farthest * 0.985 for frame in frames]
    total = np.add.reduce([np.where(kept, frame, np.float32(0)) for kept, frame in zip(agree, frames, strict=True)])
    with np.errstate(invalid="ignore"):
        return total / np.add.reduce(agree, dtype=np.float32)


class Stage:
    """Made from the clip's first depth frames. Maps are SIDE x SIDE, and points are metres in the camera's frame."""

    def __init__(self, opening: Sequence[Floats], camera: Camera, paper_crop: bool = False) -> None:
        rest = steady_depth(opening)
        size = (rest.shape[1], rest.shape[0])
        table = find_support_plane(rest, camera)
        self.plane = table or Plane(np.array([0, 0, -1.0]), float(np.nanpercentile(rest, 2)) + _NEAR_LAYER)
        rays = camera.ray_grid(size)
        self.noise = _scatter(self.plane.height(rays[::4, ::4], opening[0][::4, ::4])) if table else 0.001
        rest_noise = _scatter(self.plane.height(rays[::4, ::4], rest[::4, ::4])) if table else 0.001

        # Things that stand alone on the table are objects; what reaches out of view is a person or furniture.
        height = self.plane.height(rays, rest)
        raised = height > max(0.0025, 3 * rest_noise)
        islands = _islands(raised, height, rest, camera) if table else np.zeros(rest.shape, np.uint8)
        centre = np.array([256, 234]) * size / (512, 424) if paper_crop else np.array(size) / 2
        if islands.any() and not paper_crop:
            centre = np.median(np.argwhere(islands), axis=0)[::-1]
        side = round(
            size[1] * SIDE / 424 if paper_crop else min(*size, _PAPER_VIEW * camera.fx) if table else max(size)
        )
        self.box = square_around(centre.tolist(), side, size)

        self.camera = camera.window(self.box, (SIDE, SIDE))
        self.rays = self.camera.ray_grid((SIDE, SIDE))
        self.rest = cut(None, rest, self.box).depth
        self.islands = cut_labels(islands, self.box)
        self.scenery = (cut_labels(raised, self.box) > 0) & (self.islands == 0)
        self._slope = self.rays @ self.plane.normal.astype(np.float32)
        # The volume and the noise both grow for a camera that stands further back.
        self.distance = -self.plane.offset / min(float(self._slope[SIDE // 2, SIDE // 2]), -0.05)
        if self.islands.any():
            self.distance = float(np.nanmedian(self.rest[self.islands > 0]))
        scale = max(1.0, self.distance / 1.25)
        self._highest, self._farthest = scale * VOLUME_HEIGHT, self.distance + scale * _VOLUME_RADIUS

    def height(self, depth: Floats) -> Floats:
        """Metres above the plane; NaN outside the volume of interest."""
        height = self._slope * depth + np.float32(self.plane.offset)
        np.copyto(height, np.nan, where=(height > self._highest) | (depth > self._farthest))
        return height

    def silhouette(self, frame: Frame, window: tuple[slice, slice]) -> Pixels:
        """What optical flow follows: raised things in grey, on black, so that the still table can't hold it back."""
        depth = frame.depth[window]
        if frame.colour is None:  # depth at 4 mm a step, folded so that it never jumps
            grey = np.abs(np.fmax(depth * 250, 0).astype(np.int32) % 510 - 255).astype(np.uint8)
        else:
            grey = np.asarray(cv2.cvtColor(frame.colour[window], cv2.COLOR_RGB2GRAY), np.uint8)
        return (grey // 2 + 100) * (self._slope[window] * depth > 4 * self.noise - self.plane.offset)

    def points(self, depth: Floats, pixels: NDArray[np.intp]) -> Floats:
        """N x 3, for N indices into the flattened crop."""
        return self.rays.reshape(-1, 3)[pixels] * depth.reshape(-1, 1)[pixels]


def _scatter(heights: Floats) -> float:
    """The sensor's noise on the table, as a robust standard deviation."""
    near = np.abs(heights[np.abs(heights) < 0.05])
    return max(0.0005, 1.48 * float(np.median(near))) if near.size else 0.002


def _islands(raised: Bitmap, height: Floats, depth: Floats, camera: Camera) -> Pixels:
    """Numbers, from 1, for the raised things that have table all round them."""
    solid = (cv2.medianBlur(raised.astype(np.uint8), 3) > 0) | (height > 0.02)  # specks go; thin tall things stay
    joined = cv2.dilate(solid.astype(np.uint8), np.ones((5, 5), np.uint8))
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(joined)
    islands = np.zeros(raised.shape, np.uint8)
    for label in sorted(range(1, count), key=lambda label: -boxes[label, 4])[:100]:
        left, top, width, rows, _ = boxes[label]
        if min(left, top) == 0 or left + width == raised.shape[1] or top + rows == raised.shape[0]:
            continue
        window = np.s_[top : top + rows, left : left + width]
        own = (labels[window] == label) & raised[window]
        if not own.any():
            continue
        heights, footprint = height[window][own], np.median(depth[window][own]) / camera.fx
        stands = np.percentile(heights, 5) < 0.05 + 0.3 * heights.max() and heights.max() < VOLUME_HEIGHT
        on_table = np.mean(np.abs(height[window][(labels[window] == label) & ~own]) < 0.05 + heights.min()) > 0.3
        if own.sum() * footprint**2 > _SMALLEST_OBJECT**2 and own.sum() >= 12 and stands and on_table:
            islands[window][own] = islands.max() + 1
    return islands
