"""A scene's picture from a random viewpoint, with its true depth and masks. It needs `MUJOCO_GL=osmesa`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scans import appearance, layout
from scans.layout import CENTRE, HEIGHT, WIDTH, View
from scans.rendering import Renderer
from scans.world import Prop, World

from affordant import Camera
from affordant.structures.pose import moved
from lifting import stereo
from lifting.dropping import to_mesh, to_world
from lifting.solids import Solid

FOCAL = 615
CAMERA = Camera(FOCAL, FOCAL, *CENTRE, size=(WIDTH, HEIGHT))
DISTANCES, ELEVATIONS = (0.45, 0.9), (30, 85)
IN_FRAME = 0.9  # the least share of each object
METAL = {  # by kind, the parts that are bare metal
    "adjustable spanner": ("head", "handle"),
    "can": ("cap",),
    **dict.fromkeys(("fork", "hammer", "knife", "scissors", "screwdriver", "spoon"), ("head",)),
}
CUTLERY, STEEL_CUTLERY = ("fork", "knife", "spoon"), 1 / 3  # the share of it whose handle gives depth as steel does


@dataclass(frozen=True)
class Picture:
    """Arrays are height x width."""

    colour: np.ndarray
    depth: np.ndarray  # as measured: millimetres, with 0 for holes
    true_depth: np.ndarray  # metres
    instances: np.ndarray  # the object's place in the scene, or -1
    handles: np.ndarray  # true on any object's handle
    metal: np.ndarray
    camera_pose: np.ndarray  # 4 x 4, camera to world
    sensor_seed: int

    @property
    def camera(self) -> Camera:
        return CAMERA

    def points(self, mask: np.ndarray) -> np.ndarray:
        """The true points in the world, N x 3, of these pixels."""
        seen = CAMERA.ray_grid(CAMERA.size)[mask] * self.true_depth[mask, None]
        return moved(self.camera_pose, seen.astype(float))


class Studio:
    """Close it before exit."""

    def __init__(self, solids: Iterable[Solid]) -> None:
        self._world = World([Prop(solid.name, solid.entry, solid.path) for solid in solids])
        self._renderer = Renderer(self._world)

    def close(self) -> None:
        self._renderer.close()

    def photograph(self, solids: Sequence[Solid], state: np.ndarray, seed: Sequence[int], view: int = 0) -> Picture:
        """Each `view` of a seed has the same table and light."""
        world, looks, rng = self._world, np.random.default_rng([*seed, 1]), np.random.default_rng([*seed, 2, view])
        world.clear()
        layout.set_table(world, looks.uniform((0.5, 0.45), (0.9, 0.7)))
        for solid, pose in zip(solids, state, strict=True):
            world.put(world.props[solid.name], pose[:3], pose[3:])
        appearance.dress(self._renderer, looks)
        shot = self._renderer.shoot(_choose_view(solids, state, rng))

        instances = np.full(shot.geoms.shape, -1, np.int8)
        handles, metal = np.zeros((2, *instances.shape), bool)
        for number, (solid, pose) in enumerate(zip(solids, state, strict=True)):
            y, x = np.nonzero(shot.geoms == world.model.geom(solid.name).id)
            points = to_mesh(shot.view.position + shot.view.rays(x, y) * shot.depth[y, x, None], pose)
            instances[y, x], handles[y, x] = number, solid.on_handle(points)
            metal[y, x] = solid.entry.kind in CUTLERY and looks.random() < STEEL_CUTLERY
            for part in METAL.get(solid.entry.kind, ()):
                metal[y, x] |= solid.entry.parts[part].holds(points, to_mesh(shot.view.position, pose))
        camera_pose, sensor_seed = np.eye(4), int(rng.integers(2**31))
        camera_pose[:3] = np.column_stack([shot.view.rotation.as_matrix(), shot.view.position])
        colour, depth = appearance.photograph(shot.colour, rng), shot.depth.astype(np.float32)
        measured = stereo.measure(depth, metal, CAMERA, sensor_seed)
        return Picture(colour, measured, depth, instances, handles, metal, camera_pose, sensor_seed)


def _choose_view(solids: Sequence[Solid], state: np.ndarray, rng: np.random.Generator) -> View:
    """The first that has every object in its frame, or else the best of those drawn."""
    clouds = [to_world(solid.surface.vertices[::20], pose) for solid, pose in zip(solids, state, strict=True)]

    def framed(view: View) -> float:
        pixels = (CAMERA.project(view.rotation.apply(cloud - view.position, inverse=True)) for cloud in clouds)
        return min(IN_FRAME, *((np.abs(each - CENTRE) < CENTRE).all(axis=1).mean() for each in pixels))

    views = [
        View(rng.uniform(*ELEVATIONS), rng.uniform(*DISTANCES), FOCAL, rng.uniform(0, 360), rng.normal(0, 4))
        for _ in range(20)
    ]
    return max(views, key=framed)
