"""A parallel gripper's sizes. Its frame has the origin between the fingertips' pads, z the approach, y the closing."""

from dataclasses import dataclass, fields, replace
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from affordant.errors import UsageError
from affordant.structures.names import normalise

_SMALLEST, _LARGEST = 0.001, 0.5


@dataclass(frozen=True)
class Gripper:
    """Sizes in metres. The defaults are the Franka hand's.

    Attributes:
        max_width: The widest gap between the fingers.
        finger_length: From a finger's end to the palm: how deep a part can go in.
        finger_width: Across the closing direction (x).
        finger_thickness: Along the closing direction (y), behind the fingertip.
        tip_length: Of the fingertip's pad, whose middle is the origin.
        tip_thickness: Of the fingertip, along y.
        palm_width: Along y.
        palm_thickness: Along x.
        palm_length: Along z, up to the flange.
    """

    max_width: float = 0.08
    finger_length: float = 0.046
    finger_width: float = 0.021
    finger_thickness: float = 0.026
    tip_length: float = 0.018
    tip_thickness: float = 0.015
    palm_width: float = 0.208
    palm_thickness: float = 0.064
    palm_length: float = 0.066

    def __post_init__(self) -> None:
        for name in (each.name for each in fields(self)):
            size = getattr(self, name)
            if not (isinstance(size, Real) and _SMALLEST <= float(size) <= _LARGEST):
                raise UsageError(f"a gripper's {name} is in metres, from {_SMALLEST} to {_LARGEST}, not {size!r}")
        if self.tip_length > self.finger_length:
            raise UsageError(f"a gripper's tip_length, {self.tip_length}, can't be more than its finger_length")

    @classmethod
    def named(cls, name: str) -> "Gripper":
        """The preset "franka" or "robotiq-2f-85"."""
        for known, gripper in GRIPPERS.items():
            if normalise(known) == normalise(name):
                return gripper
        raise UsageError(f"unknown gripper {name!r}. Known grippers: {', '.join(GRIPPERS)}")

    @classmethod
    def parse(cls, text: str) -> "Gripper":
        """A preset's name, sizes in metres, or both: "robotiq-2f-85, max_width=0.07"."""
        parts = [each.strip() for each in text.split(",") if each.strip()]
        preset = cls.named(parts.pop(0)) if parts and "=" not in parts[0] else FRANKA
        known, sizes = [each.name for each in fields(cls)], {}
        for part in parts:
            name, _, value = part.partition("=")
            try:
                sizes[known[known.index(normalise(name))]] = float(value)
            except ValueError:
                raise UsageError(
                    f"a gripper's size looks like max_width=0.07, not {part!r}. Its sizes: {', '.join(known)}"
                ) from None
        return replace(preset, **sizes)

    def boxes(self, width: float) -> NDArray[np.float64]:
        """5 x 2 x 3 lowest and highest corners, open to `width`: two fingertips, the two fingers, and the palm."""
        end, gap, side = self.tip_length / 2, width / 2, self.finger_width / 2
        root, palm = end - self.finger_length, np.array([self.palm_thickness, self.palm_width]) / 2
        tip = np.array([[-side, gap, -end], [side, gap + self.tip_thickness, end]])
        finger = np.array([[-side, gap, root], [side, gap + self.finger_thickness, -end]])
        mirrored = [np.sort(each * (1, -1, 1), axis=0) for each in (tip, finger)]
        return np.array([tip, mirrored[0], finger, mirrored[1], [[*-palm, root - self.palm_length], [*palm, root]]])


FRANKA = Gripper()
GRIPPERS = {
    "franka": FRANKA,
    # As it is when closed, where its fingertips reach furthest, with the room that its links take when open.
    "robotiq-2f-85": Gripper(0.085, 0.06, 0.027, 0.033, 0.0375, 0.014, 0.15, 0.075, 0.103),
}
