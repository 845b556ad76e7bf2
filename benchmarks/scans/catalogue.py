"""What each scan is, how it rests, and where its parts are. The parts are model-labelled, and checked on renders."""

from dataclasses import dataclass, field

import numpy as np

Point = tuple[float, float, float]  # millimetres, in the mesh's frame
Tilt = tuple[float, float, float]  # a rotation vector in degrees, from the pose in which it was scanned
AS_SCANNED: Tilt = (0, 0, 0)
FLIPPED: Tilt = (180, 0, 0)
ON_SIDE: Tilt = (0, 90, 0)


@dataclass(frozen=True)
class Rod:
    """The surface that lies within a cylinder."""

    start: Point
    end: Point
    radius: float

    def holds(self, points: np.ndarray, eye: np.ndarray | None = None) -> np.ndarray:
        """`points` are N x 3, in metres in the mesh's frame."""
        axis, offsets = np.subtract(self.end, self.start), points * 1000 - self.start
        along = offsets @ axis / (axis @ axis)
        return (along >= 0) & (along <= 1) & (np.linalg.norm(offsets - np.outer(along, axis), axis=1) <= self.radius)


@dataclass(frozen=True)
class Mouth:
    """The surface that is seen through a level disc. A thin wall's two sides can't be told apart by position."""

    centre: Point
    radius: float

    def holds(self, points: np.ndarray, eye: np.ndarray) -> np.ndarray:
        """`points` are N x 3 and `eye` is the camera's position, in metres in the mesh's frame."""
        points, eye = points * 1000 - self.centre, eye * 1000 - self.centre
        crossings = points + (eye - points) * (points[:, 2:] / (points[:, 2:] - eye[2]))
        return (eye[2] > 0) & (points[:, 2] < 0) & (np.linalg.norm(crossings, axis=1) <= self.radius)


@dataclass(frozen=True)
class Entry:
    """Where two of its parts overlap, the first has the overlap."""

    kind: str
    parts: dict[str, Rod | Mouth] = field(default_factory=dict)
    tilts: tuple[Tilt, ...] = (AS_SCANNED, AS_SCANNED, FLIPPED)  # equally likely
    is_reserved: bool = False  # never to be trained or tuned on
    lacks: tuple[str, ...] = ()  # parts that others of its kind have


SCANS = {
    "adjustable_wrench": Entry(
        "adjustable spanner",
        {"handle": Rod((-62, 80, 5), (8, -37, 5), 22), "head": Rod((12, -43, 5), (54, -103, 5), 45)},
    ),
    "banana": Entry("banana"),
    "bowl": Entry("bowl", {"opening": Mouth((-15, -43.5, 53), 74)}, (AS_SCANNED,)),
    "flat_screwdriver": Entry(
        "screwdriver",
        {"handle": Rod((-15, 18, 17), (68, -66, 17), 26), "head": Rod((-96, 93, 12), (-68, 66, 12), 22)},
        is_reserved=True,
    ),
    "fork": Entry(
        "fork", {"handle": Rod((-17, -22, 7), (75, -22, 7), 20), "head": Rod((-126, -22, 7), (-56, -22, 7), 22)}
    ),
    "hammer": Entry(
        "hammer", {"handle": Rod((-64, 74, 16), (41, -193, 16), 30), "head": Rod((-51, 40, 16), (-95, 154, 16), 85)}
    ),
    "knife": Entry(
        "knife", {"handle": Rod((-5, -27, 5), (90, -27, 5), 20), "head": Rod((-129, -27, 5), (-20, -27, 5), 20)}
    ),
    "large_marker": Entry("pen", {"head": Rod((-35, 28, 9), (-35, 57, 9), 16)}),
    "mug": Entry(
        "mug",
        {"opening": Mouth((-21, 17.5, 80), 40), "handle": Rod((23, 17, 42), (52, 17, 42), 34)},
        (AS_SCANNED,),
        is_reserved=True,
    ),
    "mustard_bottle": Entry(
        "bottle",
        {"cap": Rod((-15, -23, 162), (-15, -23, 190), 22)},
        (AS_SCANNED,),
        is_reserved=True,
        lacks=("handle", "spout", "button"),
    ),
    "pitcher_base": Entry(
        "pitcher",
        {
            "handle": Rod((33, 81, 145), (75, 123, 145), 85),
            "spout": Rod((-57, -10, 225), (-84, -37, 225), 30),
            "cap": Mouth((-13, 34, 238), 63),
        },
        (AS_SCANNED,),
        lacks=("opening",),  # it was scanned with its lid on
    ),
    "power_drill": Entry(
        "drill",
        {
            "button": Rod((-57, 31, 25), (-40, 31, 25), 14),
            "handle": Rod((-18, 38, 25), (-3, -42, 25), 30),
            "head": Rod((-140, 80, 25), (-95, 80, 25), 32),
        },
        (AS_SCANNED, FLIPPED, (90, 0, 0)),
    ),
    "scissors": Entry(
        "scissors", {"handle": Rod((20, 20, 7), (0, -75, 7), 58), "head": Rod((32, 53, 7), (56, 140, 7), 20)}
    ),
    "spatula": Entry(
        "spatula",
        {"handle": Rod((-184, -41, 15), (10, -92, 15), 28), "head": Rod((24, -96, 15), (134, -126, 15), 62)},
        is_reserved=True,
    ),
    "spoon": Entry(
        "spoon", {"handle": Rod((-20, -10, 9), (70, -40, 9), 20), "head": Rod((-61, 7, 9), (-123, 27, 9), 30)}
    ),
    "sugar_box": Entry("box", tilts=(AS_SCANNED, ON_SIDE, (0, -90, 0))),
    "tomato_soup_can": Entry("can", {"cap": Mouth((-9, 84, 102), 34)}, (AS_SCANNED, AS_SCANNED, ON_SIDE)),
}
TRAINING_SCANS = tuple(name for name, entry in SCANS.items() if not entry.is_reserved)
