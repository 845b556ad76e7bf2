"""Which pixels of the depth are the object's. Its mask comes from the photo, and is a little off at the edges."""

import numpy as np

from affordant.geometry.surfaces import label_surfaces
from affordant.grasping.rasters import spread
from affordant.structures.arrays import Floats
from affordant.structures.mask import Bitmap, bounds

FRINGE = 2  # samples beyond the mask that may still be the object,
_FRINGE_DEPTH = 0.012  # if they are this near it in metres
_LEAK_REACH, _LEAK_DEPTH = 12, 8  # samples: how far a surface is followed, and how far a mask spills on to it
_STEEPEST = 4.0  # depth over distance across; a steeper slope is a step between two surfaces


def mended(
    is_raised: Bitmap, is_own: Bitmap, is_neighbour: Bitmap, depth: Floats, spacing: float
) -> tuple[Bitmap, Bitmap]:
    """What really stands out of the plane, and what of that is really the object. `spacing` is metres a sample."""
    is_raised = is_raised & ~_floating(depth, spacing)
    is_own = _with_fringe(is_own & is_raised, depth, is_raised & ~is_neighbour)
    return is_raised, is_own & ~_leaks(is_own, is_raised, depth, spacing)


def _floating(depth: Floats, spacing: float) -> Bitmap:
    """The pixels that a sensor puts between a near surface and a far one."""
    step = _STEEPEST * spacing
    return (depth - spread(depth, np.fmin) > step) & (spread(depth, np.fmax) - depth > step)


def _with_fringe(is_own: Bitmap, depth: Floats, is_free: Bitmap) -> Bitmap:
    """With the object's edges just beyond its mask, which would else stand in the fingers' way."""
    own = np.where(is_own, depth, np.float32(np.nan))
    nearest, farthest = spread(own, np.fmin, FRINGE), spread(own, np.fmax, FRINGE)
    return is_own | (is_free & (depth > nearest - _FRINGE_DEPTH) & (depth < farthest + _FRINGE_DEPTH))


def _leaks(is_own: Bitmap, is_raised: Bitmap, depth: Floats, spacing: float) -> Bitmap:
    """Where the mask has spilt on to a surface that is mostly another thing's, such as the rim of a bowl in front."""
    left, top, right, bottom = np.add(bounds(is_own) or (0, 0, 1, 1), np.array([-1, -1, 1, 1]) * _LEAK_REACH).clip(0)
    near = np.s_[top:bottom, left:right]
    surfaces = label_surfaces(np.where(is_raised[near], depth[near], np.nan), _STEEPEST * spacing)
    outer = spread(surfaces * ~is_own[near], np.maximum)
    own, border, everything = (
        np.bincount(surfaces[each], minlength=surfaces.max() + 1)
        for each in (is_own[near], is_own[near] & (outer == surfaces), surfaces > 0)
    )
    # A handle that touches a box is one surface with it too, but along a short border.
    is_foreign = (own < 0.5 * everything) & (own < _LEAK_DEPTH * border)
    leaks = np.zeros_like(is_own)
    leaks[near] = is_foreign[surfaces]
    return leaks
