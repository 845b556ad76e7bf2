"""The visible masks of a shot's objects and parts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from affordant.structures.arrays import Box
from affordant.structures.boxes import areas, intersections
from affordant.structures.mask import bounds
from scans.rendering import Shot
from scans.world import World

FEWEST_OBJECT_PIXELS, FEWEST_PART_PIXELS = 30, 12


@dataclass(frozen=True)
class Labelled:
    kind: str
    mask: np.ndarray
    parts: dict[str, np.ndarray] = field(default_factory=dict)  # every part that its kind may have; some are empty


def label(world: World, shot: Shot) -> list[Labelled]:
    found = []
    for prop in world.present:
        mask = shot.geoms == world.model.geom(prop.name).id
        y, x = np.nonzero(mask)
        if len(x) < FEWEST_OBJECT_PIXELS:
            continue
        points = world.to_mesh_frame(prop, shot.view.position + shot.view.rays(x, y) * shot.depth[y, x, None])
        eye, free = world.to_mesh_frame(prop, shot.view.position), np.ones(len(x), bool)
        parts = {name: np.zeros_like(mask) for name in (*prop.entry.parts, *prop.entry.lacks)}
        for name, region in prop.entry.parts.items():
            inside = free & region.holds(points, eye)
            free &= ~inside
            parts[name][y, x] = inside
        found.append(Labelled(prop.entry.kind, mask, parts))
    return found


def unambiguous_parts(owner: Labelled, objects: Sequence[Labelled]) -> dict[str, np.ndarray]:
    """The visible parts for which `owner` has the smallest box that holds most of theirs, of those with such a part."""
    area = areas(bounds(owner.mask))
    rivals = [(each, box) for each in objects if each is not owner and areas(box := bounds(each.mask)) <= area]
    return {
        name: mask
        for name, mask in owner.parts.items()
        if np.count_nonzero(mask) >= FEWEST_PART_PIXELS
        and not any(name in each.parts and _holds_most(box, bounds(mask)) for each, box in rivals)
    }


def _holds_most(outer: Box, inner: Box) -> bool:
    return intersections(outer, inner).item() > areas(inner).item() / 2
