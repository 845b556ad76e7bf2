"""A parallel gripper on a photo, and as points for a cloud. Its parts are boxes: fingertips, fingers, then the palm."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw

Array: TypeAlias = NDArray[np.floating[Any]]

_BEST_COLOUR, _OTHER_COLOUR = "#FF7A3D", "#F0E442"
_CORNERS = np.array(list(product((0, 1), repeat=3)))
_FACES = np.array(
    [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
)  # wound outwards
_SMOOTHING = 2  # Pillow draws without anti-aliasing, so the hand is drawn larger and shrunk
_STEM = 0.04  # metres of the approach that are drawn behind the palm's face
_POINT_SPACING = 0.0015


class Hand(NamedTuple):
    boxes: Array  # 5 x 2 x 3 lowest and highest corners, in its own frame
    pose: Array  # 4 x 4
    is_best: bool  # of its object

    @property
    def colour(self) -> str:
        return _BEST_COLOUR if self.is_best else _OTHER_COLOUR

    def placed(self, points: Array) -> Array:
        return points @ self.pose[:3, :3].T + self.pose[:3, 3]

    def fork(self) -> Array:
        """4 x 2 x 3 lines: along the inside of each finger, across the palm, and back along the approach."""
        gap, end, root = self.boxes[0, 0, 1], self.boxes[0, 1, 2], self.boxes[-1, 1, 2]
        ends = [[(gap, end), (gap, root)], [(-gap, end), (-gap, root)], [(gap, root), (-gap, root)]]
        return self.placed(np.pad([*ends, [(0, root), (0, root - _STEM)]], ((0, 0), (0, 0), (1, 0))))

    def faces(self, boxes: Array) -> Array:
        """K x 2 x 3 -> 6K x 4 x 3 corners."""
        return self.placed(boxes[:, _CORNERS, (0, 1, 2)][:, _FACES].reshape(-1, 4, 3))


def draw_hands(picture: Image.Image, hands: Sequence[Hand], project: Callable[[Array], Array]) -> list[list[int]]:
    """Each as a fork, and the best with its fingertips. Gives their boxes. `project` turns points into pixels."""
    width, boxes = max(1, round(_SMOOTHING * max(picture.size) / 400)), []
    for hand in sorted(hands, key=lambda each: each.is_best):
        tips = hand.faces(hand.boxes[:2])
        normals = np.cross(tips[:, 1] - tips[:, 0], tips[:, 2] - tips[:, 1])
        facing = (
            -(normals * tips[:, 0]).sum(axis=1) / np.linalg.norm(normals, axis=1) / np.linalg.norm(tips[:, 0], axis=1)
        )
        lines, faces = project(hand.fork()), project(tips)
        corners = np.vstack([lines.reshape(-1, 2), faces.reshape(-1, 2)])
        if not np.isfinite(corners).all():  # it reaches behind the camera
            continue
        start = (corners.min(axis=0) - 2 * width).clip(0, picture.size).astype(int)
        size = (corners.max(axis=0) + 2 * width).clip(0, picture.size).astype(int) - start
        if not size.all():
            continue
        tile = Image.new("RGBA", tuple((size * _SMOOTHING).tolist()))
        canvas, colour = ImageDraw.Draw(tile), hand.colour
        lines, faces = (((each - start) * _SMOOTHING).reshape(len(each), -1).tolist() for each in (lines, faces))
        for face, share in zip(faces, facing, strict=True):
            if hand.is_best and share > 0:
                shade = tuple(round(each * (0.55 + 0.45 * share)) for each in ImageColor.getrgb(colour))
                canvas.polygon(face, fill=(*shade, 220), outline="black")
        for ink, thickness in (
            (("black", 2 * width + 2), (colour, 2 * width - 2)) if hand.is_best else ((colour, width),)
        ):
            for line in lines:
                canvas.line(line, fill=ink, width=max(thickness, 1))
        tile = tile.reduce(_SMOOTHING)
        picture.paste(tile, tuple(start.tolist()), tile)
        boxes.append([*start.tolist(), *(start + size).tolist()])
    return boxes


def hand_points(hand: Hand) -> tuple[Array, NDArray[np.uint8]]:
    """N x 3 points and colours: the best hand's edges, or another's fork. Every viewer of clouds shows points."""
    faces = hand.faces(hand.boxes)
    lines = np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2, 3) if hand.is_best else hand.fork()
    points = np.vstack([np.linspace(a, b, int(np.linalg.norm(a - b) / _POINT_SPACING) + 2) for a, b in lines])
    return points, np.full(points.shape, ImageColor.getrgb(hand.colour), np.uint8)
