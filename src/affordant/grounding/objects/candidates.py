"""What a model that knows objects says of each box, and the size at which it looks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.runtime.preprocessing import MAX_INPUT_SIZE, PATCH
from affordant.structures.arrays import Box, Floats, Size

MAX_OBJECTS = 64
# A close-up has at most this many boxes over this prior, and one of them is this long, as a share of the picture.
CLOSE_UP_BOXES, CLEAR_PRIOR, CLOSE_UP_SIDE = 3, 0.6, 0.45


class Candidates(NamedTuple):
    """For each of K boxes. Boxes are (left, top, right, bottom), as fractions of the picture."""

    boxes: Floats  # K x 4
    windows: Floats  # K x 4: what the masks and maps cover
    scores: Floats  # K, from 0 to 1
    names: Floats  # K x (1 + names): probabilities, the first of which is for no known kind
    masks: Floats  # K x rows x columns, from 0 to 1
    kept: NDArray[np.bool_]  # K: it is sure enough, and no better one is the same object


def look_size(box: Box, patches: int) -> Size:
    """About this many whole patches, in the box's own shape."""
    aspect = (box[2] - box[0]) / (box[3] - box[1])
    most = longest_side(patches)
    rows = min(max(round((patches / aspect) ** 0.5), 2), most)
    return PATCH * min(max(round(patches / rows), 2), most), PATCH * rows


def longest_side(patches: int) -> int:
    """In patches."""
    return min(MAX_INPUT_SIZE // PATCH, max(patches // 2, 2))


def is_close_up(boxes: Floats, priors: Floats) -> bool:
    """Whether a finer look would find nothing more than this one's K x 4 boxes."""
    sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)[priors > CLEAR_PRIOR]
    return len(sides) <= CLOSE_UP_BOXES and bool(sides.max(initial=0) > CLOSE_UP_SIDE)
