"""What every stamped ROS message says of its time and place, and which two are of one moment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_GAP = 10**8  # nanoseconds between the two frames of a pair, however slow the camera


def stamp_of(message: Any) -> int:
    """Nanoseconds."""
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def frame_of(message: Any) -> str:
    """ROS 1 allowed a leading slash, which tf2 ignores."""
    return message.header.frame_id.lstrip("/")


def pair_by_stamp(colour: Sequence[int], depth: Sequence[int]) -> NDArray[np.intp]:
    """Each colour frame's depth frame, or -1: two frames pair if each is the other's nearest, within half a frame."""
    if not (colour and depth):
        return np.full(len(colour), -1)
    colours, depths = np.array(colour), np.array(depth)
    periods = [np.median(np.diff(np.unique(each))) for each in (colours, depths) if np.ptp(each)]
    partners = _nearest(colours, depths)
    mutual = _nearest(depths, colours)[partners] == np.arange(len(colours))
    return np.where(
        mutual & (np.abs(depths[partners] - colours) <= min([_MAX_GAP, *(0.55 * each for each in periods)])),
        partners,
        -1,
    )


def _nearest(stamps: NDArray[np.int64], among: NDArray[np.int64]) -> NDArray[np.intp]:
    order = np.argsort(among, kind="stable")
    ordered = among[order]
    return order[np.searchsorted(ordered[:-1] + np.diff(ordered) // 2, stamps)]
