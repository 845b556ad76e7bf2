"""Where an arm ends and its hand begins, from depth alone."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist

from affordant.interaction.separation import HAND, OBJECT
from affordant.structures.arrays import Floats, Pixels
from affordant.structures.mask import Bitmap

_STEP = 0.01  # metres along the arm
_LENGTHS = 9, 19  # steps from the far end to the wrist, of a fist and of an open hand
_NEAR, _FOREARM = 0.12, 0.3  # metres from where the limb is nearest to the object
_HOLDING = 0.04  # metres
_LEAST_AREA = 0.001  # square metres


def up_to_wrists(labels: Pixels, depth: Floats, focal: float) -> Bitmap:
    """Of a frame's HAND pixels, the hands themselves: the one that is nearest to the object, and any other on it."""
    hands = np.zeros(labels.shape, bool)
    left, top, width, height = cv2.boundingRect((labels == HAND).view(np.uint8))
    if not width or not (thing := np.flatnonzero((labels == OBJECT) & (depth > 0))).size:
        return hands

    def lifted(rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Floats:
        rays = (columns - labels.shape[1] / 2) / focal, (rows - len(labels) / 2) / focal, np.ones(len(rows))
        return np.asarray(np.array(rays, np.float32) * depth[rows, columns]).T

    window = np.s_[top : top + height, left : left + width]
    is_limb = (labels[window] == HAND) & (depth[window] > 0)
    # What a hand holds may hide the roots of its fingers.
    limb = cv2.connectedComponents(cv2.dilate(is_limb.view(np.uint8), np.ones((7, 7), np.uint8)))[1][is_limb]
    rows, columns = np.divmod(np.flatnonzero(is_limb), width) + np.array([[top], [left]])
    points, surface = lifted(rows, columns), lifted(*np.divmod(thing[:: len(thing) // 30 + 1], labels.shape[1]))
    areas = (points[:, 2] / focal) ** 2
    found = []
    for number in np.flatnonzero(np.bincount(limb, areas) > _LEAST_AREA):
        own = np.flatnonzero(limb == number)
        some = points[own[:: len(own) // 200 + 1]]
        gaps = cdist(some, surface).min(axis=1)
        found.append((gaps.min(), own, some[gaps.argmin()]))
    for gap, own, nearest in found:
        if gap <= max(_HOLDING, min(each[0] for each in found)):
            hands[rows[own], columns[own]] = _hand_of(points[own], areas[own], nearest)
    return hands


def _hand_of(points: Floats, areas: Floats, nearest: Floats) -> Bitmap:
    """The wrist is where a limb is narrowest, about a hand's length from its end."""
    reach = np.linalg.norm(points - nearest, axis=1)
    near, arm = reach < _NEAR, (reach > _NEAR) & (reach < _FOREARM)
    if arm.sum() < near.sum() / 4:  # it has only just come into view
        return reach < _FOREARM
    axis = points[arm].mean(axis=0) - points[near].mean(axis=0)
    along = points @ (axis / np.linalg.norm(axis))
    steps = ((along - np.percentile(along[near], 1)) / _STEP).clip(0).astype(int)
    widths = uniform_filter1d(np.bincount(steps, areas * (reach < _FOREARM), _LENGTHS[1] + 2), 3)[slice(*_LENGTHS)]
    # A forearm may narrow a little further; the wrist is where the hand's own narrowing ends.
    wrist = _LENGTHS[0] + np.argmax(widths <= widths.min() + 0.3 * np.ptp(widths))
    return np.asarray((steps <= wrist) & (reach < _FOREARM))
