"""The MuJoCo model: a floor, a table, a bin, and a free body for each prop. The table's top is at z = 0."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
from PIL import Image

from scans.catalogue import AS_SCANNED, ON_SIDE, SCANS, Entry, Rod

SHOWN, HIDDEN = 0, 5  # geom groups
BIN_WALLS = tuple(f"bin{side}" for side in range(4))
SURFACE_TEXELS, WRAPPER_TEXELS = 512, 96
Shape = mujoco.mjtGeom


@dataclass(frozen=True)
class Prop:
    """A scan, whose body has the mesh file's frame, or else a plain shape with MuJoCo's half sizes."""

    name: str
    entry: Entry
    mesh: Path | None = None
    shape: Shape = Shape.mjGEOM_MESH
    size: tuple[float, float, float] = (0, 0, 0)


def scanned_props(folder: Path, names: Iterable[str]) -> list[Prop]:
    return [Prop(name, SCANS[name], folder / f"{name}.obj") for name in names]


def plain_props(rng: np.random.Generator, of_each: int = 5) -> list[Prop]:
    """Cuboids, cylinders and balls of various sizes."""
    props = []
    for number in range(of_each):
        sides = tuple(rng.uniform((0.015, 0.03, 0.04), (0.035, 0.07, 0.1)))
        radius, height = rng.uniform((0.026, 0.03), (0.045, 0.075))
        ball = rng.uniform(0.033, 0.06)
        top = Rod((0, 0, height * 1000 - 1), (0, 0, height * 1000 + 1), radius * 1000 + 1)
        box, can = Entry("box", tilts=(AS_SCANNED, ON_SIDE)), Entry("can", {"cap": top}, (AS_SCANNED,))
        props += [
            Prop(f"box{number}", box, None, Shape.mjGEOM_BOX, sides),
            Prop(f"can{number}", can, None, Shape.mjGEOM_CYLINDER, (radius, height, 0)),
            Prop(f"ball{number}", Entry("sports ball"), None, Shape.mjGEOM_SPHERE, (ball, 0, 0)),
        ]
    return props


def _build_spec(props: Sequence[Prop]) -> mujoco.MjSpec:
    """A prop's body, joint, geom and texture all have its name. Scans collide as their convex hulls."""
    spec = mujoco.MjSpec()
    spec.option.timestep = 0.004
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE  # its tree goes stale when the bin is resized
    spec.stat.extent, spec.stat.center = 1, (0, 0, 0)
    spec.visual.map.znear, spec.visual.map.zfar, spec.visual.map.shadowclip = 0.1, 30, 0.9
    world = spec.worldbody
    world.add_camera(name="eye")
    world.add_light(name="sun", type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL)
    for name in ("floor", "table", "bin"):
        _add_material(spec, name, np.zeros((SURFACE_TEXELS, SURFACE_TEXELS, 3), np.uint8)).texuniform = True
    unfelt = {"contype": 0, "conaffinity": 0}
    world.add_geom(name="support", type=Shape.mjGEOM_PLANE, size=(1, 1, 1), group=HIDDEN)
    world.add_geom(name="floor", type=Shape.mjGEOM_PLANE, size=(12, 12, 1), pos=(0, 0, -1), material="floor", **unfelt)
    world.add_geom(
        name="table", type=Shape.mjGEOM_BOX, size=(1, 1, 0.02), pos=(0, 0, -0.02), material="table", **unfelt
    )
    for name in BIN_WALLS:
        world.add_geom(name=name, type=Shape.mjGEOM_BOX, size=(0.5, 0.5, 0.2), pos=(0, 0, -1), material="bin")
    for prop in props:
        _add_prop(spec, prop)
    return spec


def _add_prop(spec: mujoco.MjSpec, prop: Prop) -> None:
    body = spec.worldbody.add_body(name=prop.name)
    body.add_freejoint(name=prop.name)
    geom = body.add_geom(name=prop.name, type=prop.shape, size=prop.size, material=prop.name, condim=6)
    geom.friction = (1, 0.005, 0.002)  # enough that cans and balls stop rolling
    if prop.mesh:
        spec.add_mesh(name=prop.name, file=str(prop.mesh.resolve()), maxhullvert=96, smoothnormal=True)
        geom.meshname = prop.name
        with Image.open(prop.mesh.with_suffix(".jpg")) as image:
            _add_material(spec, prop.name, np.asarray(image.convert("RGB")))
    else:
        faces = np.zeros((6 * WRAPPER_TEXELS, WRAPPER_TEXELS, 3), np.uint8)
        _add_material(spec, prop.name, faces, mujoco.mjtTexture.mjTEXTURE_CUBE)


def _add_material(
    spec: mujoco.MjSpec, name: str, pixels: np.ndarray, kind: mujoco.mjtTexture = mujoco.mjtTexture.mjTEXTURE_2D
) -> mujoco.MjsMaterial:
    texture = spec.add_texture(name=name, type=kind, height=pixels.shape[0], width=pixels.shape[1], nchannel=3)
    texture.data = pixels.tobytes()
    material = spec.add_material(name=name, specular=0.2, shininess=0.4)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    return material


class World:
    """One model serves many scenes, since compiling takes seconds: props that aren't in a scene are put away."""

    def __init__(self, props: Sequence[Prop]) -> None:
        self.props = {prop.name: prop for prop in props}
        self.model = _build_spec(props).compile()
        self.data = mujoco.MjData(self.model)
        self.present: list[Prop] = []
        mujoco.mj_kinematics(self.model, self.data)
        self.extremes = {prop.name: self._extremes(prop) for prop in props}
        self.clear()

    def clear(self) -> None:
        mujoco.mj_resetData(self.model, self.data)
        for prop in self.props.values():
            self.remove(prop)
        for name in BIN_WALLS:
            self.show(name, False)

    def put(self, prop: Prop, position: Sequence[float], quaternion: Sequence[float]) -> None:
        """The quaternion is w, x, y, z."""
        self.data.joint(prop.name).qpos = [*position, *quaternion]
        self.show(prop.name, True)
        if prop not in self.present:
            self.present.append(prop)

    def remove(self, prop: Prop) -> None:
        self.show(prop.name, False)
        self.present = [each for each in self.present if each is not prop]

    def show(self, name: str, is_shown: bool) -> None:
        geom = self.model.geom(name)
        geom.group, geom.contype, geom.conaffinity = SHOWN if is_shown else HIDDEN, is_shown, is_shown

    def touching(self, prop: Prop) -> set[str]:
        """The names of the props and walls that it meets."""
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_collision(self.model, self.data)
        pairs = self.data.contact.geom
        met = pairs[(pairs == self.model.geom(prop.name).id).any(axis=1)]
        return {self.model.geom(geom).name for geom in np.unique(met)} - {prop.name, "support"}

    def settle(self, seconds: float = 0.4) -> None:
        mujoco.mj_step(self.model, self.data, round(seconds / self.model.opt.timestep))
        mujoco.mj_kinematics(self.model, self.data)

    def to_mesh_frame(self, prop: Prop, points: np.ndarray) -> np.ndarray:
        body = self.data.body(prop.name)
        return (points - body.xpos) @ body.xmat.reshape(3, 3)

    def _extremes(self, prop: Prop) -> np.ndarray:
        """Points, N x 3 in the body's frame, that span it."""
        geom, placed = self.model.geom(prop.name), self.data.geom(prop.name)
        if not prop.mesh:
            return np.array([-1, 1])[:, None] * self.model.geom_aabb[geom.id, 3:]
        mesh = self.model.mesh(prop.name)
        vertices = self.model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        return vertices[:: 1 + len(vertices) // 1000] @ placed.xmat.reshape(3, 3).T + placed.xpos
