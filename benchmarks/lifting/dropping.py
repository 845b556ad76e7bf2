"""Drop solids on the table, and let them come to rest."""

import numpy as np
from scipy.spatial.transform import Rotation

from lifting.physics import Simulator
from lifting.solids import Solid

RADIUS = 0.17  # of the disc over which they are let go
TUMBLED = 0.35  # the share that are let go at any angle, and not the usual way up
PLACES_TRIED = 3  # before one is dropped on top of others


def drop(simulator: Simulator, rng: np.random.Generator) -> np.ndarray:
    """Their state. A drop is made again if something never settles, or rolls away."""
    while True:
        state = simulator.settle(_let_go(simulator, rng), seconds=3)
        if state is not None and _farthest(simulator, state) < 2 * RADIUS:
            return state


def to_world(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """From a mesh's frame. `pose` is its row of a state."""
    return rotation_of(pose).apply(np.array(points)) + pose[:3]


def to_mesh(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    return rotation_of(pose).apply(points - pose[:3], inverse=True)


def rotation_of(pose: np.ndarray) -> Rotation:
    return Rotation.from_quat(pose[3:], scalar_first=True)


def _farthest(simulator: Simulator, state: np.ndarray) -> float:
    centres = [to_world(each.surface.center_mass, pose) for each, pose in zip(simulator.solids, state, strict=True)]
    return np.linalg.norm(centres, axis=1).max()


def _let_go(simulator: Simulator, rng: np.random.Generator) -> np.ndarray:
    state = np.array([(number, 0, 2, 1, 0, 0, 0) for number in range(len(simulator.solids))], float)
    for number, solid in enumerate(simulator.solids):
        for _ in range(PLACES_TRIED):
            state[number] = _hover(solid, rng)
            if not simulator.overlaps(state, number):
                break
        while simulator.overlaps(state, number):
            state[number, 2] += 0.01
    return state


def _hover(solid: Solid, rng: np.random.Generator) -> np.ndarray:
    usual = Rotation.from_rotvec(solid.entry.tilts[rng.integers(len(solid.entry.tilts))], degrees=True)
    turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi))
    rotation = Rotation.from_quat(rng.standard_normal(4)) if rng.random() < TUMBLED else turn * usual
    points = rotation.apply(np.concatenate(solid.pieces))
    reach, bearing = RADIUS * np.sqrt(rng.random()), rng.uniform(0, 2 * np.pi)
    middle = (points.min(axis=0) + points.max(axis=0))[:2] / 2
    position = (*(reach * np.array([np.cos(bearing), np.sin(bearing)]) - middle), 0.01 - points[:, 2].min())
    return np.array([*position, *rotation.as_quat(scalar_first=True)])
