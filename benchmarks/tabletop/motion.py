"""A person, and how their hand and the object move for each affordance."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation
from trimesh import creation

from affordant.interaction.separation import HAND, OBJECT
from tabletop.objects import Thing

# Light to dark, as sRGB.
SKIN_TONES = ((246, 214, 190), (224, 178, 140), (190, 138, 96), (146, 96, 62), (100, 64, 44), (62, 42, 32))

_CAPSULE = creation.capsule(1, 1, count=(8, 6))
_CAPSULE_END = (_CAPSULE.vertices[:, 2] > _CAPSULE.vertices[:, 2].mean()).astype(float)
_CAPSULE_ROUND = _CAPSULE.vertices - _CAPSULE.vertices.mean(axis=0) - np.outer(_CAPSULE_END - 0.5, (0, 0, 1))
_FINGER = 0.0085  # radius
_REST, _TOUCH = 0.12, 0.42  # shares of the clip


@dataclass(frozen=True)
class Subject:
    hand_size: float
    skin: tuple[int, ...]
    sleeve: tuple[int, ...]
    speed: float
    vigour: float  # how large the movements are
    slant: float  # of the approach, in degrees
    side: int  # 1 for the left hand, -1 for the right

    @classmethod
    def draw(cls, seed: int, number: int) -> "Subject":
        random = np.random.default_rng([seed, number])
        skin = SKIN_TONES[number * 5 % len(SKIN_TONES)]  # every few subjects span the range
        sleeve = tuple(random.integers(20, 235, 3).tolist())
        style = random.uniform((0.85, 0.75, -10), (1.15, 1.25, 10)).tolist()
        return cls(random.uniform(0.88, 1.12), skin, sleeve, *style, 1 if random.random() < 0.2 else -1)


@dataclass(frozen=True)
class Piece:
    """One rigid or bending mesh in one frame. A piece keeps its vertices' order from frame to frame."""

    vertices: np.ndarray
    faces: np.ndarray
    label: int
    paint: str


@dataclass(frozen=True)
class Take:
    """One recording. All but `thing`, `scale` and `affordance` is drawn without regard to the labels."""

    thing: Thing
    scale: np.ndarray  # along x, y and z
    affordance: str
    subject: Subject
    place: np.ndarray
    heading: float
    vigour: float
    beats: float  # repeats of a back-and-forth movement
    frames: int

    @property
    def touch_frame(self) -> int:
        return int(np.ceil(_TOUCH * (self.frames - 1)))

    def pieces(self, frame: int) -> list[Piece]:
        time = frame / (self.frames - 1)
        reach, act = _ease((time - _REST) / (_TOUCH - _REST)), max(0.0, (time - _TOUCH) / (1 - _TOUCH))
        grip = self.thing.grip * self.scale
        turn, shift, squeeze, lid_angle = self._action(act)
        hinge = self.thing.parts[-1].bounds[[1, 0, 0], [0, 1, 2]] * self.scale
        lid_turn = Rotation.from_euler("y", lid_angle, degrees=True)

        def carry(points: np.ndarray, on_lid: bool) -> np.ndarray:
            points = lid_turn.apply(points - hinge) + hinge if on_lid else points
            return turn.apply(points - grip) + grip + shift

        pieces = []
        for index, part in enumerate(self.thing.parts):
            on_lid = self.thing.has_lid and index == len(self.thing.parts) - 1
            vertices = carry(part.vertices * self.scale * (1, squeeze, 1), on_lid)
            pieces.append(Piece(self._to_table(vertices), part.faces, OBJECT, f"part {index}"))

        joints, bones = self._hand(reach, act, squeeze)
        # The hand rides on a lid without turning over with it.
        joints = joints + carry(grip, on_lid=True) - grip if self.affordance == "open" else carry(joints, on_lid=False)
        joints = self._to_table(joints) + (1 - reach) * (np.array([-0.62, 0.1 * self.subject.side, 0.1]) - self.place)
        joints[:, 2] = np.maximum(joints[:, 2], _FINGER)
        shoulder = np.array([-0.95, 0.18 * self.subject.side, 0.3])
        forearm = (shoulder - joints[0]) / np.linalg.norm(shoulder - joints[0])
        limbs = [(joints[a], joints[b], radius, "skin") for a, b, radius in bones]
        limbs.append((joints[0], joints[0] + 0.17 * forearm, 0.026 * self.subject.hand_size, "skin"))
        limbs.append((joints[0] + 0.18 * forearm, joints[0] + 0.55 * forearm, 0.038, "sleeve"))
        return pieces + [Piece(_capsule(*limb), _CAPSULE.faces, HAND, paint) for *limb, paint in limbs]

    def _to_table(self, points: np.ndarray) -> np.ndarray:
        return Rotation.from_euler("z", self.heading, degrees=True).apply(points) + self.place

    def _action(self, time: float) -> tuple[Rotation, np.ndarray, float, float]:
        """The object's turn about the grip, its shift, its squeeze and its lid's angle."""
        size = self.vigour
        steady, up = _ease(time), _ease(time * 2.5)
        wave = np.sin(2 * np.pi * self.beats * time) * up
        angles, shift, squeeze, lid = (0, 0, 0), (0, 0, 0), 1.0, 0.0
        match self.affordance:
            case "lift":
                shift = (0, 0, 0.16 * steady)
            case "push":
                shift = (0.14 * steady, 0, 0)
            case "rotate":
                angles = (0, 0, 70 * steady * self.subject.side)
            case "open":
                lid = 65 * steady * size
            case "hammer":
                angles, shift = (0, -18 * up - 16 * wave, 0), (0, 0, 0.07 * up + 0.035 * wave)
            case "cut":
                angles, shift = (70 * up * self.subject.side, 0, 0), (0.04 * wave, 0, 0.04 * up)
            case "pour":
                angles, shift = (75 * _ease(time * 1.6 - 0.5) * self.subject.side, 0, 0), (0, 0, 0.11 * up)
            case "squeeze":
                squeeze = 1 - 0.22 * (1 - np.cos(2 * np.pi * self.beats * time))
            case "unlock":
                angles, shift = (80 * _ease(time * 2 - 1), 0, 0), (0.07 * up, 0, 0.08 * up)
            case "paint":
                angles, shift = (0, 18 * up, 0), (0, 0.06 * wave, 0.06 * up)
            case "write":
                angles, shift = (0, 35 * up, 0), (0.012 * wave, -0.08 * steady, 0.06 * up)
        return (
            Rotation.from_euler("xyz", np.multiply(angles, size), degrees=True),
            np.multiply(shift, size),
            squeeze,
            lid,
        )

    def _hand(self, reach: float, act: float, squeeze: float) -> tuple[np.ndarray, list[tuple[int, int, float]]]:
        """Joints in the object's frame (the wrist first), and the bones between them with their radii."""
        thing, size, side = self.thing, self.subject.hand_size, self.subject.side
        grip, half_width = thing.grip * self.scale, thing.half_width * self.scale[1] * squeeze
        pitch = (12 if thing.upright else 48) + self.subject.slant
        if self.affordance == "push":  # closed fingers against the near side
            near_side = min(part.bounds[0, 0] for part in thing.parts) * self.scale[0]
            grip, half_width = np.array([near_side - _FINGER, 0, grip[2]]), 0.0
        elif self.affordance == "type":
            tap = 0.012 * (1 - np.cos(2 * np.pi * (self.beats + 1) * act))
            grip, half_width = np.array([0.025 * np.sin(9 * act), 0, 0.01 * self.scale[2] + _FINGER + tap]), 0.0
        spread = half_width + _FINGER + 0.025 * (1 - reach**2)
        back = -(0.05 * size + 0.55 * half_width)  # where the knuckles are; x is the approach, and y closes

        joints = [(back - 0.075 * size, 0, 0.012)]
        bones = []
        for row, sign in ((0.024, side), (0.008, side), (-0.008, side), (-0.024, side), (0.01, -side)):
            knuckle = (back, sign * (0.012 + 0.45 * half_width), row * size)
            middle = (back * 0.5, sign * (spread + 0.008), row * size * 0.9)
            start = len(joints)
            joints += [knuckle, middle, (0, sign * spread, row * size * 0.75)]
            chain = pairwise((0, start, start + 1, start + 2))
            bones += [(a, b, radius * size) for (a, b), radius in zip(chain, (0.015, _FINGER, _FINGER), strict=True)]
        return Rotation.from_euler("y", pitch, degrees=True).apply(joints) + grip, bones


def _ease(share: float) -> float:
    """A minimum-jerk movement from 0 to 1."""
    share = min(max(share, 0.0), 1.0)
    return share**3 * (10 - 15 * share + 6 * share**2)


def _capsule(start: np.ndarray, end: np.ndarray, radius: float) -> np.ndarray:
    along = (end - start) / np.linalg.norm(end - start)
    across = np.cross(along, (0.1, 1, 0.2))
    across /= np.linalg.norm(across)
    basis = np.stack([across, np.cross(along, across), along])
    return start + np.outer(_CAPSULE_END, end - start) + radius * _CAPSULE_ROUND @ basis
