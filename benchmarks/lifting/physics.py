"""One attempt: the hand moves in, closes, lifts and shakes. The world's z is up, and the table's top is at z = 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from lifting import hand
from lifting.hand import Grasp
from lifting.solids import Solid

STEP = 0.004  # seconds
STAND_OFF, APPROACH_SECONDS = 0.10, 0.8
LIFT, LIFT_SECONDS = 0.15, 0.6
SHAKE, SHAKE_HERTZ, SHAKE_SECONDS = 0.015, 4, 0.75  # about 1 g sideways and 1 g up and down
STOP_FORCE = 50  # newtons on the way in at which the arm gives up
ARM_STIFFNESS, ARM_DAMPING, ARM_MASS = 10_000, 350, 3
TABLE_FRICTION = 0.5  # also between objects
TABLE, HAND = -1, -2  # what a geom belongs to, if not to an object
_EVERY = 5  # steps between looks at the contacts
_SLIDE = mujoco.mjtJoint.mjJNT_SLIDE


class Result(StrEnum):
    LIFTED = "lifted"
    NONE_OFFERED = "none offered"
    HIT_TABLE = "hit the table"
    HIT_NEIGHBOUR = "hit a neighbour"
    HIT_OBJECT = "hit the object"
    CLOSED_ON_NOTHING = "closed on nothing"
    WRONG_OBJECT = "wrong object"
    SLIPPED_IN_LIFT = "slipped in the lift"
    SLIPPED_IN_SHAKE = "slipped in the shake"


@dataclass(frozen=True)
class Outcome:
    result: Result
    by_handle: bool = False  # lifted, with most of each finger's force on the handle once they had closed
    touched: bool = False  # anything, on the way in

    @property
    def lifted(self) -> bool:
        return self.result == Result.LIFTED


class Simulator:
    """A table with these solids, and the hand. A state is N x 7: each one's position and quaternion (w, x, y, z)."""

    def __init__(self, solids: Sequence[Solid]) -> None:
        self.solids = solids
        self.model = model = _build(solids).compile()
        self.data = mujoco.MjData(model)
        self._hand, self._count = model.body("hand"), len(solids)
        bodies = model.geom_bodyid
        self._owners = np.where(bodies >= self._hand.id, HAND, bodies - 1)
        self._fingers = [bodies == model.body(name).id for name in ("left", "right")]
        self._joints = slice(7 * len(solids), None)  # the hand's three slides and two fingers

    def reset(self, state: np.ndarray, grasp: Grasp | None = None, back: float = 0) -> None:
        """With no grasp, the hand is out of the way."""
        mujoco.mj_resetData(self.model, self.data)
        pose, opening = (grasp.pose, grasp.opening) if grasp else (np.eye(4), hand.MAX_OPENING)
        self._hand.pos = pose[:3, 3] if grasp else (0, 0, 5)
        mujoco.mju_mat2Quat(self._hand.quat, pose[:3, :3].ravel())
        half = np.clip(opening, 0, hand.MAX_OPENING) / 2
        self.data.qpos = [*state.ravel(), 0, 0, -back, half, half]
        mujoco.mj_kinematics(self.model, self.data)

    def settle(self, state: np.ndarray, seconds: float) -> np.ndarray | None:
        """Where things come to rest, or None if they still move."""
        self.reset(state)
        for _ in range(round(seconds / STEP / _EVERY)):
            mujoco.mj_step(self.model, self.data, _EVERY)
            if (self.data.tree_asleep[: self._count] >= 0).all():
                return self.data.qpos[: 7 * self._count].reshape(-1, 7).copy()
        return None

    def overlaps(self, state: np.ndarray, owner: int, grasp: Grasp | None = None, back: float = 0) -> bool:
        self.reset(state, grasp, back)
        mujoco.mj_collision(self.model, self.data)
        return bool(self._meeting(owner))

    def attempt(self, state: np.ndarray, target: int, grasp: Grasp) -> Outcome:
        self.reset(state, grasp, STAND_OFF)
        height = self.data.xipos[target + 1, 2]
        touched, is_stopped = self._move_in()
        hit = _name_hit(touched, target) if touched else None
        if is_stopped:
            return Outcome(hit, touched=True)
        self._close()
        pinched = self._pinched()
        on_handle = target in pinched and self._is_on_handle(target)
        if not pinched:
            return Outcome(hit or Result.CLOSED_ON_NOTHING, touched=bool(hit))
        for path, slip in ((_LIFT_PATH, Result.SLIPPED_IN_LIFT), (_SHAKE_PATH, Result.SLIPPED_IN_SHAKE)):
            self._follow(path @ grasp.pose[:3, :3])
            has_risen = self.data.xipos[target + 1, 2] - height > LIFT / 2
            if not (has_risen and target in self._pinched() and TABLE not in self._meeting(target)):
                return Outcome(hit or (slip if target in pinched else Result.WRONG_OBJECT), touched=bool(hit))
        return Outcome(Result.LIFTED, on_handle, bool(hit))

    def _move_in(self) -> tuple[set[int], bool]:
        """What the hand touched, and whether that stopped it."""
        data, touched = self.data, set()
        self.model.dof_frictionloss[-2:] = 1000  # the drive holds the fingers still
        mujoco.mj_collision(self.model, data)
        if inside := self._meeting(HAND):
            return inside, True
        for command in _commands(_APPROACH_PATH):
            data.ctrl[:3] = command
            mujoco.mj_step(self.model, data)
            if data.ncon and (met := self._meeting(HAND)):
                touched |= met
                if np.linalg.norm(data.qfrc_constraint[-5:-2]) > STOP_FORCE and self._is_held_back(command):
                    return touched, True
        return touched, False

    def _is_held_back(self, command: np.ndarray) -> bool:
        """Tells a steady force from the jolt of a first touch."""
        return np.linalg.norm(command - self.data.qpos[self._joints][:3]) * ARM_STIFFNESS > STOP_FORCE

    def _close(self) -> None:
        self.model.dof_frictionloss[-2:] = 0
        self.data.ctrl[:] = (0, 0, 0, -hand.FORCE, -hand.FORCE)
        still = 0
        for _ in range(round(1.5 / STEP / _EVERY)):
            mujoco.mj_step(self.model, self.data, _EVERY)
            still = still + 1 if np.abs(self.data.qvel[-2:]).max() < hand.FINGER_SPEED / 20 else 0
            if still == 3:
                return

    def _follow(self, path: np.ndarray) -> None:
        for command in _commands(path):
            self.data.ctrl[:3] = command
            mujoco.mj_step(self.model, self.data)

    def _meeting(self, owner: int) -> set[int]:
        pairs = self._owners[self.data.contact.geom]
        return set(pairs[(pairs == owner).any(axis=1)].ravel().tolist()) - {owner}

    def _pinched(self) -> set[int]:
        """The objects that are squeezed: both fingers press on objects, and these are the ones that they press."""
        pairs = self.data.contact.geom
        left, right = (
            {each for each in self._owners[pairs[finger[pairs].any(axis=1)]].ravel().tolist() if each >= 0}
            for finger in self._fingers
        )
        return left | right if left and right else set()

    def _is_on_handle(self, target: int) -> bool:
        data, body, wrench = self.data, self.data.body(target + 1), np.zeros(6)
        pairs, forces = data.contact.geom, np.zeros(data.ncon)
        for index in range(data.ncon):
            mujoco.mj_contactForce(self.model, data, index, wrench)
            forces[index] = wrench[0]
        forces *= (self._owners[pairs] == target).any(axis=1)
        on_handle = self.solids[target].on_handle((data.contact.pos - body.xpos) @ body.xmat.reshape(3, 3))
        by_finger = [forces * finger[pairs].any(axis=1) for finger in self._fingers]
        return all(each[on_handle].sum() >= each[~on_handle].sum() for each in by_finger)


def _name_hit(touched: set[int], target: int) -> Result:
    return Result.HIT_TABLE if TABLE in touched else Result.HIT_NEIGHBOUR if touched - {target} else Result.HIT_OBJECT


def _commands(path: np.ndarray) -> np.ndarray:
    """Ahead of the path by what the arm's damping costs."""
    return path + np.gradient(path, STEP, axis=0) * ARM_DAMPING / ARM_STIFFNESS


def _ease(seconds: float) -> np.ndarray:
    return (1 - np.cos(np.linspace(0, np.pi, round(seconds / STEP))))[:, None] / 2


def _shake() -> np.ndarray:
    times = np.arange(0, SHAKE_SECONDS, STEP)
    phase, ramp = 2 * np.pi * SHAKE_HERTZ * times, np.minimum(times, times[::-1]) * SHAKE_HERTZ
    swing = np.column_stack([np.sin(phase), np.cos(phase), np.sin(phase + np.pi / 4)])
    return SHAKE * swing * np.sin(ramp.clip(0, 1) * np.pi / 2)[:, None] ** 2


_APPROACH_PATH = (_ease(APPROACH_SECONDS) - 1) * (0, 0, STAND_OFF)  # in the hand's frame; the others in the world's
_LIFT_PATH, _SHAKE_PATH = _ease(LIFT_SECONDS) * (0, 0, LIFT), np.add(_shake(), (0, 0, LIFT))


def _build(solids: Sequence[Solid]) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    option, geom = spec.option, spec.default.geom
    option.timestep = STEP
    option.disableflags |= mujoco.mjtDisableBit.mjDSBL_EULERDAMP  # contacts can't see implicit damping, and would slip
    option.cone, option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10  # friction that doesn't creep
    option.enableflags |= mujoco.mjtEnableBit.mjENBL_SLEEP  # what lies still costs nothing
    option.tolerance, option.sleep_tolerance = 1e-6, 0.003
    geom.solref, geom.solimp = (2 * STEP, 1), (0.99, 0.999, 0.0005, 0.5, 2)  # 70 N sinks in by under 0.5 mm
    geom.friction = (TABLE_FRICTION, 0.001, 0.0002)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(1, 1, 1), condim=6)  # so that cans stop rolling
    for solid in solids:
        _add_solid(spec, solid)
    _add_hand(spec)
    return spec


def _add_solid(spec: mujoco.MjSpec, solid: Solid) -> None:
    """Its density is even."""
    surface, body = solid.surface, spec.worldbody.add_body(explicitinertial=True, mass=solid.mass)
    body.add_freejoint()
    inertia = surface.moment_inertia * solid.mass / surface.mass
    body.ipos, body.fullinertia = surface.center_mass, inertia[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)]
    for corners in solid.pieces:
        mesh = spec.add_mesh(name=f"piece{len(spec.meshes)}", uservert=corners.ravel(), maxhullvert=96)
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name)


def _add_hand(spec: mujoco.MjSpec) -> None:
    """The arm is a stiff spring that never turns. The fingers are geared to each other."""
    palm = spec.worldbody.add_body(name="hand", gravcomp=1, sleep=mujoco.mjtSleepPolicy.mjSLEEP_NEVER)
    _add_box(palm, hand.PALM, 0.7)
    for name, axis in zip("xyz", np.eye(3), strict=True):
        palm.add_joint(name=name, type=_SLIDE, axis=axis, armature=ARM_MASS - 0.7)
        spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_position(ARM_STIFFNESS, ARM_DAMPING)
    for name, quaternion in (("left", (1, 0, 0, 0)), ("right", (0, 0, 0, 1))):
        finger = palm.add_body(name=name, quat=quaternion, gravcomp=1)
        drive = {"damping": hand.FORCE / hand.FINGER_SPEED, "armature": 10, "range": (0, hand.MAX_OPENING / 2)}
        finger.add_joint(name=name, type=_SLIDE, axis=(0, 1, 0), frictionloss=1, **drive)
        spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        for box in hand.FINGER:
            _add_box(finger, box, 0.005)
    spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1="left", name2="right", solref=(2 * STEP, 1))


def _add_box(body: mujoco.MjsBody, box: hand.Box, mass: float) -> None:
    quaternion = Rotation.from_euler("x", box.roll).as_quat(scalar_first=True)
    geom = body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=box.centre, size=box.half_size, quat=quaternion, mass=mass)
    geom.friction, geom.condim, geom.priority = (hand.FRICTION, hand.PAD_TORSION, 0), 4, 1
    geom.contype, geom.conaffinity = 1, 0  # the hand doesn't meet itself
