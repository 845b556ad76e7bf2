"""What is round a part, in 3D: the surface behind it, its own object, and what else is in the way."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.geometry.plane import Plane, dominant_plane
from affordant.grasping.patch import PART_LEVEL, NoGrasp, Patch
from affordant.grasping.rasters import filled, label_surfaces, looked_up, spread
from affordant.structures.arrays import Floats
from affordant.structures.camera import Array
from affordant.structures.grasp import Target
from affordant.structures.mask import Bitmap, bounds

_PLANE_SAMPLES = 900
_PLANE_REACH = 0.1  # metres: the surface is the one near the part
_FARTHEST_PLANE = 0.4  # from the part
_DEEPEST = 0.35  # metres from the part's distance; what its mask has further off is the background
_LEAST_RELIEF = 0.004  # metres; no sensor tells less from the surface
_FLAT = 0.028  # an object this low lies on the surface, so its mask says where it is even where its depth doesn't
_GUESSED_HEIGHT = 0.008
_WIDEST_GUESS = 0.045  # a wider thing that the depth doesn't show may be a glass, standing up
_FRINGE, _FRINGE_DEPTH = 2, 0.012  # samples beyond the mask, and metres from it, that are still the object
_BEHIND = 0.008  # metres behind a surface, from which a point counts as hidden by it
_BLIND_RADIUS, _BLIND_HEIGHT = 0.02, 0.03
_USUAL_SIZE = 0.06
_LEAK_REACH, _LEAK_DEPTH = 12, 8  # samples: how far a surface is followed, and how far a mask spills on to it
_STEEPEST = 4.0  # depth over distance across; on a steeper slope are pixels that float between two surfaces


class Sight(NamedTuple):
    """Why the camera doesn't see each of some points."""

    is_outside: NDArray[np.bool_]  # the picture
    is_hidden: NDArray[np.bool_]
    is_shaded: NDArray[np.bool_]  # hidden by the part's own object


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Metres in the camera's frame. The grids are the patch's."""

    patch: Patch
    plane: Plane | None  # a table, a shelf, a door's front
    depth: Floats  # with the objects' holes filled, and the plane without its noise
    is_own: Bitmap
    own: Floats  # N x 3, of the part's object
    heat: Floats  # N
    obstacles: Floats  # M x 3, without the plane
    middle: NDArray[np.float64]  # a guess at the object's centre of mass

    @cached_property
    def part(self) -> Floats:
        return self.own[self.heat >= PART_LEVEL]

    @cached_property
    def bulk(self) -> float:
        """How large the object is, and so how heavy, against a hammer or a tin."""
        heights = (self.own @ self.plane.normal + self.plane.offset).clip(0, _USUAL_SIZE) if self.plane else _USUAL_SIZE
        volume = np.mean(heights) * len(self.own) * self.patch.spacing**2
        return float(np.clip(np.cbrt(volume) / _USUAL_SIZE, 0.6, 1.3))

    def sight_of(self, points: Floats) -> Sight:
        """Of (..., 3) points."""
        patch = self.patch
        pixels = np.nan_to_num(patch.camera.project(points), nan=-1e6).clip(-1e6, 1e6)
        x, y = np.moveaxis(np.rint(pixels).astype(np.int32), -1, 0)
        column, row = np.moveaxis(np.rint((pixels - patch.corner) / patch.step).astype(np.int32), -1, 0)
        surface = looked_up(self.depth, row, column, looked_up(patch.frame, y, x, -1))
        is_hidden = (points[..., 2] > surface + _BEHIND) & (surface > 0)
        return Sight(surface < 0, is_hidden, is_hidden & looked_up(self.is_own, row, column, False))

    @classmethod
    def of(cls, patch: Patch, target: Target) -> "Surroundings":
        heat, is_whole = patch.sample(target.part), patch.sample(target.whole) > 0.5
        is_whole &= ~(np.abs(patch.depth - patch.distance) > _DEEPEST)
        is_part = is_whole & (heat >= PART_LEVEL)
        if not is_part.any():
            raise NoGrasp("the part is too small to be seen in the depth")
        is_neighbour = _neighbours(patch, target)
        is_neighbour &= ~is_whole
        plane = _surface_behind(patch, is_part)
        depth = patch.depth.copy()
        if plane:
            is_raised, is_own = _settle_on_plane(depth, patch, plane, is_whole, is_part, is_neighbour)
        else:
            if not np.isfinite(depth[is_part]).any():
                raise NoGrasp("the part has no valid depth, and no surface is behind it")
            _fill(depth, is_whole, np.isfinite(depth))
            _fill(depth, is_neighbour, np.isfinite(depth))
            is_raised, is_own = np.isfinite(depth), is_whole

        is_raised &= ~_floats(depth, patch.spacing)
        is_own = _with_fringe(is_own & is_raised, depth, is_raised & ~is_neighbour)
        is_own &= ~_leaks(is_own, is_raised, depth, patch.spacing)
        heat = spread(heat * is_whole, np.maximum, _FRINGE) * ~is_whole + heat * is_whole
        if not (heat[is_own] >= PART_LEVEL).any():
            raise NoGrasp("the part has no valid depth; only the surface behind it does")
        own, obstacles = (patch.rays[each] * depth[each][:, None] for each in (is_own, is_raised & ~is_own))
        heat = heat[is_own]
        # A handle is light, and what is higher is thicker.
        heights = (own @ plane.normal + plane.offset).clip(_LEAST_RELIEF) if plane else 1
        weights = np.where(heat < PART_LEVEL, 3, 1) * heights
        return cls(patch, plane, depth, is_own, own, heat, obstacles, np.average(own, 0, weights))


def _neighbours(patch: Patch, target: Target) -> Bitmap:
    """The other objects, without a tray or a table that the target is on."""
    is_neighbour, box = np.zeros(patch.depth.shape, bool), np.array(target.whole.covers)
    for mask in target.neighbours:
        if not (np.all(mask.covers[:2] <= box[:2]) and np.all(mask.covers[2:] >= box[2:])):
            is_neighbour |= patch.sample(mask) > 0.5
    return is_neighbour


def _surface_behind(patch: Patch, is_part: Bitmap) -> Plane | None:
    """The main plane round the part. One that faces up is preferred, so that a table wins over the wall behind it."""
    step = round((patch.depth.size / _PLANE_SAMPLES) ** 0.5) or 1
    is_near_part = spread(is_part, np.logical_or, _FRINGE)[::step, ::step]
    depth = patch.depth[::step, ::step]
    usable = np.isfinite(depth) & ~is_near_part
    if usable.sum() < 30:
        return None
    left, top, right, bottom = bounds(is_part) or (0, 0, 1, 1)
    rows, columns = np.multiply(np.nonzero(usable), step)
    away = np.hypot(rows - rows.clip(top, bottom), columns - columns.clip(left, right)) * patch.spacing
    weights = np.exp(-np.square(away / _PLANE_REACH))

    def needed(normals: Array) -> Array:
        return np.where(normals[:, 1] < -0.25, 0.12, 0.3)

    plane = dominant_plane(patch.rays[::step, ::step][usable] * depth[usable][:, None], weights / weights.sum(), needed)
    heights = plane.height(patch.rays[is_part], patch.depth[is_part]) if plane else np.empty(0)
    heights = heights[np.isfinite(heights)]
    return plane if not len(heights) or -2 * _LEAST_RELIEF < np.median(heights) < _FARTHEST_PLANE else None


def _settle_on_plane(
    depth: Floats, patch: Patch, plane: Plane, is_whole: Bitmap, is_part: Bitmap, is_neighbour: Bitmap
) -> tuple[Bitmap, Bitmap]:
    """Mend `depth` in place, and say what stands out of the plane and what of that is the target."""
    fall = np.minimum(patch.rays @ plane.normal.astype(np.float32), np.float32(-1e-3))  # in height, for each metre
    offset = np.float32(plane.offset)
    height = fall * depth + offset
    errors = np.abs(height[::4, ::4])
    relief = max(4 * float(np.median(errors[errors < 3 * _LEAST_RELIEF])), _LEAST_RELIEF)
    is_raised = height > relief
    is_level = np.abs(height) <= relief

    own_heights = height[is_whole & is_raised]
    if len(own_heights) > 0.1 * is_whole.sum() and np.percentile(own_heights, 70) > _FLAT:
        # It stands up. Where its mask shows the plane there is a gap in it, or a handle too thin for the sensor.
        is_unseen = (is_part & is_raised).sum() < 0.25 * is_part.sum()
        is_own = is_whole & (is_raised | np.isnan(depth) | (is_part & is_unseen))
        _fill(depth, is_own, is_raised)
        np.copyto(height, fall * depth + offset, where=is_own)
    else:
        is_plain = (is_part & is_raised).sum() > (is_part & is_level).sum()  # then a gap in it is a real one
        is_own = (is_part & ~is_plain) | (is_whole & (is_raised | np.isnan(depth)))
        is_measured = (is_whole & is_raised).sum() > 0.1 * is_whole.sum()
        if not is_measured and _mean_width(is_part) * patch.spacing > _WIDEST_GUESS:
            raise NoGrasp("the depth doesn't show the part: it is flat, clear or shiny, and too wide to guess at")
        typical = np.median(own_heights) if is_measured else _GUESSED_HEIGHT
        height[is_own & np.isnan(depth)] = typical
        np.maximum(height, _LEAST_RELIEF, out=height, where=is_own)

    # A flat or shiny neighbour is in the way too.
    _fill(height, is_neighbour, np.isfinite(height))
    np.fmax(height, _LEAST_RELIEF, out=height, where=is_neighbour)
    # So may be whatever makes a hole too wide for a shadow.
    is_blind = spread(
        np.isnan(height) & ~is_whole & (fall < -1e-3), np.logical_and, round(_BLIND_RADIUS / patch.spacing)
    )
    height[is_blind] = _BLIND_HEIGHT
    is_raised = (is_raised | is_own | is_neighbour | is_blind) & (height > 0)
    height[is_level & ~is_raised] = 0
    np.copyto(depth, (height - offset) / fall, where=fall < -1e-3)
    return is_raised & (depth > 0), is_own


def _fill(values: Floats, area: Bitmap, is_known: Bitmap) -> None:
    """In place, from the area's own known values, if it has any."""
    box = bounds(area) if (area & ~is_known).any() and (area & is_known).any() else None
    if box:
        inside = np.s_[box[1] : box[3], box[0] : box[2]]
        np.copyto(values[inside], filled(values[inside], (area & is_known)[inside]), where=area[inside])


def _mean_width(area: Bitmap) -> float:
    """In samples: its size over its length."""
    return area.sum() / np.sqrt(12 * np.linalg.eigvalsh(np.cov(np.nonzero(area), bias=True))[-1] + 1)


def _floats(depth: Floats, spacing: float) -> Bitmap:
    step = _STEEPEST * spacing
    return (depth - spread(depth, np.fmin) > step) & (spread(depth, np.fmax) - depth > step)


def _with_fringe(is_own: Bitmap, depth: Floats, is_free: Bitmap) -> Bitmap:
    """A mask is a little off its object's edges in the depth, which would then stand in its own way."""
    own = np.where(is_own, depth, np.float32(np.nan))
    nearest, farthest = spread(own, np.fmin, _FRINGE), spread(own, np.fmax, _FRINGE)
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
