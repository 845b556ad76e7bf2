"""What is round a part, in 3D: the surface behind it, its own object, and what else is in the way."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.geometry.plane import Plane
from affordant.grasping.ownership import FRINGE, mended
from affordant.grasping.patch import PART_LEVEL, NoGrasp, Patch
from affordant.grasping.rasters import looked_up, spread
from affordant.grasping.support import LEAST_RELIEF, noise_of, settle_in_air, settle_on_plane, surface_behind
from affordant.structures.arrays import Floats
from affordant.structures.grasp import Target
from affordant.structures.mask import Bitmap

_DEEPEST = 0.35  # metres from the part's distance; what its mask has further off is the background
_BEHIND = 0.008  # metres behind a surface, from which a point counts as hidden by it
_BODY_DENSITY = 1.6  # over the part's
_USUAL_SIZE = 0.06  # the side of a cube as bulky as a hammer or a tin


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
    noise: float  # what is no further than this from the plane may be the plane
    depth: Floats  # with the objects' holes filled, and the plane without its noise
    is_whole: Bitmap  # the object's mask,
    is_own: Bitmap  # and what the depth makes of it
    own: Floats  # N x 3, of the part's object
    heat: Floats  # N
    obstacles: Floats  # M x 3, without the plane
    middle: NDArray[np.float64]  # a guess at the object's centre of mass

    @cached_property
    def part(self) -> Floats:
        return self.own[self.heat >= PART_LEVEL]

    @cached_property
    def bulk(self) -> float:
        """How large the object is, and so how heavy, against the usual."""
        heights = self.plane.above(self.own).clip(0, _USUAL_SIZE) if self.plane else _USUAL_SIZE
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
        is_neighbour = _neighbours(patch, target) & ~is_whole
        plane = surface_behind(patch, is_part)
        depth, noise = patch.depth.copy(), noise_of(patch, plane)
        if plane:
            is_raised, is_own = settle_on_plane(depth, patch, plane, noise, is_whole, is_part, is_neighbour)
        else:
            is_raised, is_own = settle_in_air(depth, is_whole, is_part, is_neighbour)
        is_raised, is_own = mended(is_raised, is_own, is_neighbour, depth, patch.spacing)
        heat = spread(heat * is_whole, np.maximum, FRINGE) * ~is_whole + heat * is_whole
        if not (heat[is_own] >= PART_LEVEL).any():
            raise NoGrasp("the part has no valid depth; only the surface behind it does")
        own, obstacles = (patch.rays[each] * depth[each][:, None] for each in (is_own, is_raised & ~is_own))
        heat = heat[is_own]
        return cls(patch, plane, noise, depth, is_whole, is_own, own, heat, obstacles, _middle(own, heat, plane))


def _middle(points: Floats, heat: Floats, plane: Plane | None) -> NDArray[np.float64]:
    """A handle is light, and what is higher is thicker."""
    heights = plane.above(points).clip(LEAST_RELIEF) if plane else 1
    return np.average(points, 0, np.where(heat < PART_LEVEL, _BODY_DENSITY, 1) * heights)


def _neighbours(patch: Patch, target: Target) -> Bitmap:
    """The other objects, without a tray or a table that the target is on."""
    is_neighbour, box = np.zeros(patch.depth.shape, bool), np.array(target.whole.covers)
    for mask in target.neighbours:
        if not (np.all(mask.covers[:2] <= box[:2]) and np.all(mask.covers[2:] >= box[2:])):
            is_neighbour |= patch.sample(mask) > 0.5
    return is_neighbour
