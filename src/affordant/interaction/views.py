"""What is kept of each picture of a clip: its hands, its tracked points, and how the camera moved.

Pixels here are those of `View.grey`, which has about 640 x 360 of them whatever the clip's size.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from io import BytesIO
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from affordant.grounding.lifting import AlignedDepth
from affordant.interaction.footage import Still
from affordant.interaction.hand_tracker import HandTrack, HandTracker
from affordant.interaction.point_tracker import Points, PointTracker
from affordant.parallel import ahead, in_order
from affordant.structures.arrays import Floats, Pixels, Size
from affordant.structures.camera import Array

_AREA = 640 * 360
_PERSON = 0.4
_UNCHANGED = 5  # grey levels, in every cell of a thumbnail
_SAME_SHOT = 0.55  # the correlation of two thumbnails


@dataclass(frozen=True, eq=False)
class View:
    frame: int
    time: float | None
    grey: Pixels
    maps: Floats  # as `HandFinder` gives them
    hands: Sequence[HandTrack]
    points: Points
    motion: Array | None  # the still scene's homography from the view before; None at the start, and after a cut
    size: Size  # of the clip's own frames
    jpeg: bytes
    depth: AlignedDepth | None

    @property
    def scale(self) -> Array:
        """The clip's own pixels for each of these, in x and y."""
        return np.divide(self.size, self.grey.shape[::-1])

    def photo(self) -> Image.Image:
        return Image.open(BytesIO(self.jpeg)).convert("RGB")

    def person(self) -> Pixels:
        return _person(self.maps, self.grey)


def between(views: Sequence[View]) -> Array:
    """The still scene's homography from the first view to the last."""
    return reduce(lambda so_far, view: view.motion @ so_far, views[1:], np.eye(3))  # type: ignore[operator]


def look_at(stills: Iterable[Still], find_hands: Callable[[Pixels], Floats], workers: int = 1) -> Iterator[View]:
    """With several `workers`, later pictures are decoded and searched for hands while one is tracked."""

    def searched(picture: _Picture) -> tuple[_Picture, Floats | None, bytes]:
        colour = cv2.cvtColor(picture.still.colour, cv2.COLOR_RGB2BGR)
        jpeg = cv2.imencode(".jpg", colour, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes()
        return picture, find_hands(picture.small) if picture.has_changed else None, jpeg

    pictures = _reduced(stills)
    return _tracked(in_order(searched, ahead(pictures, 2), workers) if workers > 1 else map(searched, pictures))


class _Picture(NamedTuple):
    still: Still
    small: Pixels
    grey: Pixels
    has_changed: bool  # since hands were last sought


def _reduced(stills: Iterable[Still]) -> Iterator[_Picture]:
    looked_at: tuple[Size, Floats] | None = None  # the size and thumbnail of the last that had changed
    for still in stills:
        size = still.colour.shape[1], still.colour.shape[0]
        scale = (_AREA / (size[0] * size[1])) ** 0.5
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        small = np.asarray(
            cv2.resize(still.colour, [round(side * scale) for side in size], interpolation=method), np.uint8
        )
        grey = np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), np.uint8)
        thumbnail = _thumbnail(grey)
        has_changed = not looked_at or looked_at[0] != size or np.abs(thumbnail - looked_at[1]).max() >= _UNCHANGED
        looked_at = (size, thumbnail) if has_changed else looked_at
        yield _Picture(still, small, grey, bool(has_changed))


def _tracked(pictures: Iterable[tuple[_Picture, Floats | None, bytes]]) -> Iterator[View]:
    """Each comes with its maps, if it has changed, and as a JPEG."""
    hands, points = HandTracker(), PointTracker()
    last: View | None = None
    for ((frame, time, colour, depth), _, grey, _), maps, jpeg in pictures:
        size = colour.shape[1], colour.shape[0]
        if last and last.size != size:
            hands, points, last = HandTracker(), PointTracker(), None
        maps = last.maps if maps is None and last else maps
        assert maps is not None
        person = _person(maps, grey)
        motion = points.follow(last.grey, grey, person, last.hands) if last else None
        if last and motion is None:
            if np.corrcoef(_thumbnail(grey).ravel(), _thumbnail(last.grey).ravel() + 1e-3)[0, 1] < _SAME_SHOT:
                hands, points, last = HandTracker(), PointTracker(), None
            else:  # a bare scene, or a blurred one
                motion = np.eye(3)
        found = hands.follow(last.grey if last else None, grey, maps, motion)
        points.replenish(grey, person, found)
        kept = depth and replace(depth, metres=depth.metres.astype(np.float16))
        yield (last := View(frame, time, grey, maps, found, points.points, motion, size, jpeg, kept))


def _thumbnail(grey: Pixels) -> Floats:
    return np.asarray(cv2.resize(grey, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA), np.float32)


def _person(maps: Floats, grey: Pixels) -> Pixels:
    return (cv2.resize(maps[..., :2].max(axis=2), grey.shape[::-1]) > _PERSON).view(np.uint8)
