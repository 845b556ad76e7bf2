"""Moves outlines from the depth's edges to the colour's.

A stereo camera's depth spills a few pixels past a near thing, and a thing's foot is lost in the table's noise.
"""

import cv2
import numpy as np

from affordant.interaction.separation import HAND, OBJECT
from affordant.interaction.stage import Frame
from affordant.structures.arrays import Pixels

_BAND = 2  # pixels on each side of an outline that may change sides
_AROUND = 11  # pixels across the square whose colours are compared
_CLEARLY = 0.25  # of the squared distance to the colour of a pixel's own side
_ALIKE = 30.0**2  # squared distance in RGB
_SAME_DEPTH = 0.02  # metres
_MARGIN = 40  # pixels round the object


def snapped(labels: Pixels, frame: Frame) -> Pixels:
    """Round the object, a pixel near an outline goes to the side whose colour it clearly has."""
    left, top, width, height = cv2.boundingRect((labels == OBJECT).view(np.uint8))
    if frame.colour is None or not width:
        return labels
    window = np.s_[max(top - _MARGIN, 0) : top + height + _MARGIN, max(left - _MARGIN, 0) : left + width + _MARGIN]
    own, depth = labels[window], np.nan_to_num(frame.depth[window])
    values = np.dstack([frame.colour[window], 1 + 0 * own])
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _BAND + 1,) * 2)
    band = np.flatnonzero(cv2.morphologyEx(own, cv2.MORPH_GRADIENT, kernel))
    colours, sides, distances = values.reshape(-1, 4)[band, :3], own.flat[band], []
    for label in (0, HAND, OBJECT):
        inside = cv2.erode((own == label).view(np.uint8), kernel)
        sums = cv2.boxFilter(cv2.copyTo(values, inside), cv2.CV_32F, (_AROUND,) * 2, normalize=False).reshape(-1, 4)[
            band
        ]
        with np.errstate(invalid="ignore"):
            distance = np.square(sums[:, :3] / sums[:, 3:] - colours).sum(axis=1)
        if label:  # it must not bring the depth of what is behind with it
            behind = cv2.dilate(depth * (own == label), kernel).flat[band] + _SAME_DEPTH < depth.flat[band]
            distance[behind | (depth.flat[band] == 0)] = np.nan
        distances.append(distance)
    to_own, known = np.choose(sides, distances), np.nan_to_num(distances, nan=np.inf)
    moved = (known.min(axis=0) < _CLEARLY * to_own) & (to_own > _ALIKE)
    result = labels.copy()
    result[window].flat[band[moved]] = known.argmin(axis=0)[moved]
    return result
