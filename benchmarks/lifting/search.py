"""Find a grasp that lifts an object, knowing every mesh and where it lies."""

from collections.abc import Iterator

import numpy as np

from lifting import hand
from lifting.dropping import rotation_of, to_world
from lifting.hand import Grasp
from lifting.physics import HAND, STAND_OFF, Simulator
from lifting.solids import Solid

RAYS = 2000
MOST_CHECKED, MOST_TRIED = 6000, 100  # poses checked for room, and attempts simulated
TILTS = np.radians([0, -20, 20, -45, 45, -70, 70, -90, 90])  # about the closing direction, from the most downward
ROOM = (0.006, 0.02)  # how much wider than the part the fingers open
TABLE_GAP = 0.0005


def find_lift(
    simulator: Simulator, state: np.ndarray, target: int, by_handle: bool, rng: np.random.Generator
) -> tuple[Grasp, bool] | None:
    """A grasp that touches nothing on its way in and lifts the target, and whether it does so by the handle."""
    tried = 0
    for grasp in _candidates(simulator.solids[target], state[target], by_handle, rng):
        if any(simulator.overlaps(state, HAND, grasp, back) for back in (0, 0.01, 0.025, 0.05, STAND_OFF)):
            continue
        outcome = simulator.attempt(state, target, grasp)
        if outcome.by_handle if by_handle else outcome.lifted:
            return grasp, outcome.by_handle
        if (tried := tried + 1) == MOST_TRIED:
            break
    return None


def _candidates(solid: Solid, pose: np.ndarray, by_handle: bool, rng: np.random.Generator) -> Iterator[Grasp]:
    """Likeliest first, loosely: near the centre of mass, from above, and with the pads square on the surface."""
    centres, closings, widths, squareness = _pinches(solid, pose, by_handle, rng)
    pinch, tilt = (each.ravel() for each in np.meshgrid(np.arange(len(centres)), TILTS))
    centres, closings = centres[pinch], closings[pinch]
    down = closings * closings[:, 2:] - (0, 0, 1 - 1e-9)
    down /= np.linalg.norm(down, axis=1, keepdims=True)
    approaches = np.cos(tilt)[:, None] * down + np.sin(tilt)[:, None] * np.cross(closings, down)
    openings = (widths[pinch] + rng.uniform(*ROOM, len(pinch))).clip(0, hand.MAX_OPENING)
    positions = centres - approaches * rng.uniform(-0.012, 0.005, (len(pinch), 1))

    upward = np.column_stack([np.cross(closings, approaches)[:, 2], closings[:, 2], approaches[:, 2]])
    lowest = positions[:, 2] + (upward @ hand.outline(hand.MAX_OPENING).T).min(axis=1)
    lever = np.linalg.norm((centres - to_world(solid.surface.center_mass, pose))[:, :2], axis=1)
    cost = lever * solid.mass * 30 + approaches[:, 2] - 2 * squareness[pinch] + rng.normal(0, 0.4, len(pinch))
    order = np.argsort(cost)
    for index in order[lowest[order] > -0.025][:MOST_CHECKED]:
        grasp = Grasp.at(positions[index], approaches[index], closings[index], openings[index])
        raised = grasp.clear_of_table(TABLE_GAP)
        if raised.pose[2, 3] - centres[index, 2] < 0.009:  # else the pads miss the part
            yield raised


def _pinches(solid: Solid, pose: np.ndarray, by_handle: bool, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Chords that fit between the fingers: their centres and directions in the world, lengths and squareness.

    A chord goes in along the normal, or along the normal made level, and ends at any of the surfaces behind.
    """
    surface, rotation = solid.surface, rotation_of(pose)
    areas = surface.area_faces * (solid.on_handle(surface.triangles_center) if by_handle else 1)
    faces = rng.choice(len(areas), RAYS, p=areas / areas.sum())
    starts, normals = surface.triangles_center[faces], surface.face_normals[faces]
    inward = -rotation.apply(normals)
    inward[::2, 2] *= 1e-3
    inward /= np.linalg.norm(inward, axis=1, keepdims=True)
    rays = rotation.apply(inward, inverse=True)
    ends, ray, far_faces = surface.ray.intersects_location(starts + 1e-4 * rays, rays)
    ends, widths = ends.reshape(-1, 3), np.linalg.norm(ends.reshape(-1, 3) - starts[ray], axis=1)
    squareness = np.minimum(
        -(normals * rays).sum(axis=1)[ray], (surface.face_normals[far_faces] * rays[ray]).sum(axis=1)
    )
    fits = (widths < hand.MAX_OPENING - 0.002) & (squareness > 0.1)
    if by_handle:
        fits &= solid.on_handle(ends)
    return to_world((starts[ray] + ends)[fits] / 2, pose), inward[ray][fits], widths[fits], squareness[fits]
