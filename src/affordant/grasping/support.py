"""The surface behind a part, such as a table or a door's front, and what it tells of the depth's holes."""

import numpy as np

from affordant.geometry.plane import LEAST_POINTS, TABLE_SHARE, Plane, dominant_plane, faces_up
from affordant.grasping.patch import NoGrasp, Patch
from affordant.grasping.rasters import fill, spread
from affordant.structures.arrays import Floats
from affordant.structures.camera import Array
from affordant.structures.mask import Bitmap, bounds

LEAST_RELIEF = 0.004  # metres; no sensor tells less from the surface

_USUAL_NOISE = 0.005  # of a stereo camera at one metre: twice its standard deviation
_PLANE_SAMPLES = 900
_PLANE_REACH = 0.1  # metres: the surface is the one near the part
_WALL_SHARE = 0.3  # of the weight, that a plane which does not face up must hold
_FARTHEST_PLANE = 0.4  # from the part
_FLAT = 0.028  # an object this low lies on the surface, so its mask says where it is even where its depth doesn't
_GUESSED_HEIGHT = 0.008
_WIDEST_GUESS = 0.045  # a wider thing that the depth doesn't show may be a glass, standing up
_BLIND_RADIUS, _BLIND_HEIGHT = 0.02, 0.03  # a hole too wide for a shadow is taken for a shiny thing this high


def surface_behind(patch: Patch, is_part: Bitmap) -> Plane | None:
    """The main plane round the part. One that faces up is preferred, so that a table wins over the wall behind it."""
    step = round((patch.depth.size / _PLANE_SAMPLES) ** 0.5) or 1
    is_near_part = spread(is_part, np.logical_or, 2)[::step, ::step]
    depth = patch.depth[::step, ::step]
    usable = np.isfinite(depth) & ~is_near_part
    if usable.sum() < LEAST_POINTS:
        return None
    left, top, right, bottom = bounds(is_part) or (0, 0, 1, 1)
    rows, columns = np.multiply(np.nonzero(usable), step)
    away = np.hypot(rows - rows.clip(top, bottom), columns - columns.clip(left, right)) * patch.spacing
    weights = np.exp(-np.square(away / _PLANE_REACH))

    def needed(normals: Array) -> Array:
        return np.where(faces_up(normals), TABLE_SHARE, _WALL_SHARE)

    plane = dominant_plane(patch.rays[::step, ::step][usable] * depth[usable][:, None], weights / weights.sum(), needed)
    heights = plane.height(patch.rays[is_part], patch.depth[is_part]) if plane else np.empty(0)
    heights = heights[np.isfinite(heights)]
    return plane if not len(heights) or -2 * LEAST_RELIEF < np.median(heights) < _FARTHEST_PLANE else None


def noise_of(patch: Patch, plane: Plane | None) -> float:
    """The metres by which the depth may be off, from how rough it makes the plane, or else from its distance."""
    usual = max(_USUAL_NOISE * patch.distance**2, LEAST_RELIEF)
    errors = np.abs(plane.height(patch.rays[::4, ::4], patch.depth[::4, ::4])) if plane else np.empty(0)
    errors = errors[errors < 3 * usual]
    return max(4 * float(np.median(errors)), LEAST_RELIEF) if len(errors) else usual


def settle_on_plane(
    depth: Floats, patch: Patch, plane: Plane, noise: float, is_whole: Bitmap, is_part: Bitmap, is_neighbour: Bitmap
) -> tuple[Bitmap, Bitmap]:
    """Mend `depth` in place, and say what stands out of the plane and what of that is the target."""
    fall = np.minimum(patch.rays @ plane.normal.astype(np.float32), np.float32(-1e-3))  # in height, for each metre
    offset = np.float32(plane.offset)
    height = fall * depth + offset
    is_raised = height > noise
    is_level = np.abs(height) <= noise

    own_heights = height[is_whole & is_raised]
    if len(own_heights) > 0.1 * is_whole.sum() and np.percentile(own_heights, 70) > _FLAT:
        # It stands up. Where its mask shows the plane there is a gap in it, or a handle too thin for the sensor.
        is_unseen = (is_part & is_raised).sum() < 0.25 * is_part.sum()
        is_own = is_whole & (is_raised | np.isnan(depth) | (is_part & is_unseen))
        fill(depth, is_own, is_raised)
        np.copyto(height, fall * depth + offset, where=is_own)
    else:
        is_own = _lay_flat(height, is_whole, is_part, is_raised, patch.spacing)

    # A flat or shiny neighbour is in the way too.
    fill(height, is_neighbour, np.isfinite(height))
    np.fmax(height, LEAST_RELIEF, out=height, where=is_neighbour)
    is_hole = np.isnan(height) & ~is_whole & (fall < -1e-3)
    is_blind = spread(is_hole, np.logical_and, round(_BLIND_RADIUS / patch.spacing))
    height[is_blind] = _BLIND_HEIGHT
    is_raised = (is_raised | is_own | is_neighbour | is_blind) & (height > 0)
    height[is_level & ~is_raised] = 0
    np.copyto(depth, (height - offset) / fall, where=fall < -1e-3)
    return is_raised & (depth > 0), is_own


def settle_in_air(depth: Floats, is_whole: Bitmap, is_part: Bitmap, is_neighbour: Bitmap) -> tuple[Bitmap, Bitmap]:
    """The same with no plane: only the objects' own holes can be filled, and all that has depth is in the way."""
    if not np.isfinite(depth[is_part]).any():
        raise NoGrasp("the part has no valid depth, and no surface is behind it")
    fill(depth, is_whole, np.isfinite(depth))
    fill(depth, is_neighbour, np.isfinite(depth))
    return np.isfinite(depth), is_whole


def _lay_flat(height: Floats, is_whole: Bitmap, is_part: Bitmap, is_raised: Bitmap, spacing: float) -> Bitmap:
    """Give a low object a height wherever it is, in place, and say where that is."""
    is_hole = np.isnan(height)
    is_plain = 2 * (is_part & is_raised).sum() > (is_part & ~is_hole).sum()  # then a gap in it is a real one
    is_measured = is_plain or (is_whole & is_raised).sum() > 0.1 * is_whole.sum()
    if not is_measured and _mean_width(is_part) * spacing > _WIDEST_GUESS:
        raise NoGrasp("the depth doesn't show the part: it is flat, clear or shiny, and too wide to guess at")
    is_own = (is_part & ~is_plain) | (is_whole & (is_raised | is_hole))
    height[is_own & is_hole] = np.median(height[is_whole & is_raised]) if is_measured else _GUESSED_HEIGHT
    np.maximum(height, LEAST_RELIEF, out=height, where=is_own)
    return is_own


def _mean_width(area: Bitmap) -> float:
    """In samples: its size over its length."""
    return area.sum() / np.sqrt(12 * np.linalg.eigvalsh(np.cov(np.nonzero(area), bias=True))[-1] + 1)
