"""The file of model-labelled hands: JSON lines under xz, a line a picture."""

import lzma

import cv2
import msgspec
import numpy as np

from affordant.datasets.scene_labels import Area
from hands.pictures import LABELS

FILE = LABELS / "hands.jsonl.xz"
KNUCKLES = [5, 9, 13, 17]  # of MediaPipe's 21 joints; the wrist is the first
TIPS = [4, 8, 12, 16]  # from the thumb's
_FINGERS = [[0, *range(first, first + 4)] for first in range(1, 21, 4)]


class Hand(msgspec.Struct, omit_defaults=True):
    joints: list[tuple[int, int]]
    skin: Area | None = None  # with some of the bare arm; None if SAM's outline does not fit the joints

    @property
    def points(self) -> np.ndarray:
        return np.array(self.joints, np.float32)

    @property
    def size(self) -> float:
        return 1.15 * float(np.linalg.norm(self.points[:, None] - self.points, axis=2).max())

    @property
    def forward(self) -> np.ndarray:
        """From the wrist towards the knuckles."""
        step = self.points[KNUCKLES].mean(axis=0) - self.points[0]
        return step / (np.linalg.norm(step) + 1e-6)

    def bones(self, shape: tuple[int, ...], thickness: float) -> np.ndarray:
        """Height x width. `thickness` is a share of the hand's size."""
        canvas, points = np.zeros(shape[:2], np.uint8), self.points.astype(int)
        cv2.fillPoly(canvas, [points[[0, 1, 2, *KNUCKLES]]], 1)
        fingers = [points[each] for each in _FINGERS]
        return cv2.polylines(canvas, fingers, False, 1, max(1, round(thickness * self.size))) > 0

    def beyond_wrist(self, shape: tuple[int, ...]) -> np.ndarray:
        """Height x width: the fingers' side of the wrist. Bent fingers may reach back past it."""
        rows, columns = np.ogrid[: shape[0], : shape[1]]
        (x, y), (across, down) = self.points[0], self.forward
        beyond = ((columns - x) * across + (rows - y) * down > -0.08 * self.size).view(np.uint8)
        for joint in self.points[[3, 4, 7, 8, 11, 12, 16, 20]]:
            cv2.circle(beyond, joint.astype(int).tolist(), round(0.14 * self.size), 1, cv2.FILLED)
        return beyond > 0


class Picture(msgspec.Struct, omit_defaults=True):
    picture: str  # its path in the data
    frame: int
    hands: list[Hand]  # there may be others
    body: Area | None = None  # of one person, in a photo
    knuckles: list[tuple[int, int]] = []  # roughly where that person's hands are


def read() -> list[Picture]:
    return msgspec.json.Decoder(Picture).decode_lines(lzma.decompress(FILE.read_bytes()))


def write(pictures: list[Picture]) -> None:
    FILE.write_bytes(lzma.compress(msgspec.json.Encoder().encode_lines(pictures)))
