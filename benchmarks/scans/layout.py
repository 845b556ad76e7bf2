"""Where the camera, the furniture and the props are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from scans.catalogue import AS_SCANNED, Tilt
from scans.world import BIN_WALLS, Prop, World

WIDTH, HEIGHT = 640, 480
CENTRE = ((WIDTH - 1) / 2, (HEIGHT - 1) / 2)
FLAT = 0.04  # metres; only things this low are piled, since a hull would hold them up over a bowl
TABLE_HEIGHT = 0.72


@dataclass(frozen=True)
class View:
    """A pinhole camera that looks at the origin. Angles are degrees; at azimuth 0 it looks along +y."""

    elevation: float
    distance: float
    focal: float = 615
    azimuth: float = 0
    roll: float = 0

    @cached_property
    def rotation(self) -> Rotation:
        """Camera (x right, y down, z forward) to world."""
        return Rotation.from_euler("ZXZ", (self.azimuth, -90 - self.elevation, self.roll), degrees=True)

    @cached_property
    def position(self) -> np.ndarray:
        return self.rotation.apply((0, 0, -self.distance))

    def rays(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The step in the world, N x 3, for each metre of depth at these pixels."""
        forward = np.full(np.shape(x), self.focal)
        return self.rotation.apply(np.stack([x - CENTRE[0], y - CENTRE[1], forward], axis=-1) / self.focal)

    def project(self, point: np.ndarray) -> np.ndarray:
        seen = self.rotation.inv().apply(point - self.position)
        return seen[:2] / seen[2] * self.focal + CENTRE


def random_view(rng: np.random.Generator) -> View:
    focal, pixels_a_metre = rng.uniform(520, 800), rng.uniform(480, 880)
    return View(rng.uniform(25, 90), focal / pixels_a_metre, focal, rng.uniform(0, 360), rng.normal(0, 4))


def set_table(world: World, half_size: Sequence[float] | None) -> None:
    """With no size, things lie on the floor."""
    table, floor = world.model.geom("table"), world.model.geom("floor")
    table.size[:2] = half_size if half_size is not None else 1
    table.pos[2], floor.pos[2] = (-0.02, -TABLE_HEIGHT) if half_size is not None else (-1, 0)


def set_bin(world: World, half_size: Sequence[float], height: float) -> None:
    for side, name in enumerate(BIN_WALLS):
        axis, wall = side % 2, world.model.geom(name)
        wall.size, wall.pos = (*np.add(half_size, 0.006), height / 2), (0, 0, height / 2)
        wall.size[axis], wall.pos[axis] = 0.006, half_size[axis] * (1 if side < 2 else -1)
        world.show(name, True)


def rest(world: World, prop: Prop, at: Sequence[float], yaw: float, tilt: Tilt = AS_SCANNED, lift: float = 0) -> None:
    """Stand it with its middle over `at` (x, y) and its lowest point `lift` above the table."""
    tilted = Rotation.from_rotvec(tilt, degrees=True)
    points = tilted.apply(world.extremes[prop.name])
    foot = [*(points.min(axis=0) + points.max(axis=0))[:2] / 2, points[:, 2].min()]
    turn = Rotation.from_euler("z", yaw, degrees=True)
    world.put(prop, np.array([*at, lift]) - turn.apply(foot), np.roll((turn * tilted).as_quat(), 1))


def scatter(world: World, props: Sequence[Prop], view: View, rng: np.random.Generator) -> None:
    """A new scene on a table, in a bin or on the floor. A prop for which there is no room is left out."""
    world.clear()
    setting = rng.choice(["table", "bin", "floor"], p=[0.6, 0.2, 0.2])
    table = rng.uniform((0.42, 0.36), (0.9, 0.7))
    set_table(world, None if setting == "floor" else table)
    room = np.minimum(table - 0.12, rng.uniform(0.15, 0.45))
    if setting == "bin":
        room = rng.uniform((0.27, 0.21), (0.38, 0.3))
        set_bin(world, room, rng.uniform(0.04, 0.13))
    flat: set[str] = set()
    for prop in props:
        tilt = prop.entry.tilts[rng.integers(len(prop.entry.tilts))]
        is_flat = np.ptp(Rotation.from_rotvec(tilt, degrees=True).apply(world.extremes[prop.name])[:, 2]) < FLAT
        may_lie_on = flat if is_flat and rng.random() < 0.35 else set()
        if _find_room(world, prop, tilt, room, view, may_lie_on, rng) and is_flat:
            flat.add(prop.name)
    world.settle()


def _find_room(
    world: World, prop: Prop, tilt: Tilt, room: np.ndarray, view: View, may_lie_on: set[str], rng: np.random.Generator
) -> bool:
    for _ in range(60):
        at, yaw = rng.uniform(-room, room), rng.uniform(0, 360)
        if (np.abs(view.project(np.array([*at, 0.03])) - CENTRE) > np.subtract(CENTRE, 40)).any():
            continue
        rest(world, prop, at, yaw, tilt)
        if not (met := world.touching(prop)):
            return True
        if met <= may_lie_on:
            rest(world, prop, at, yaw, tilt, lift=FLAT)
            if not world.touching(prop):
                return True
    world.remove(prop)
    return False
