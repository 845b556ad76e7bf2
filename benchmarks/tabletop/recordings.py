"""Simulated recordings in raw SOR3D layout, with their truth."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree
from trimesh import Trimesh, sample, util

from affordant.files import write_bytes
from affordant.interaction.separation import HAND, OBJECT
from tabletop.motion import Subject, Take
from tabletop.objects import PAIRS, SIZES, THINGS
from tabletop.sensor import CAMERA, Frame, Sensor, measure

TABLE_COLOURS = {"green": (52, 140, 70), "white": (225, 222, 215), "wood": (165, 115, 70), "black": (38, 38, 42)}
SHAPE_SPREAD = 0.15  # how much each specimen's proportions differ: the simulator's difficulty
SPLITS = ("train", "test", "val", "test")  # 25 / 25 / 50 by subject
_FRAMES = 32  # at 15 frames a second


@dataclass(frozen=True)
class Recording:
    """One subject, object and affordance. Its three views show the same movement."""

    subject: int
    name: str
    affordance: str
    seed: int = 0
    table: str | None = None  # by default, drawn at random
    skin: tuple[int, ...] | None = None  # by default, the subject's

    def __post_init__(self) -> None:
        # Every draw comes from the same distribution whatever the labels, so none can leak through one.
        random = np.random.default_rng([self.seed, self.subject, PAIRS.index((self.name, self.affordance))])
        person = Subject.draw(self.seed, self.subject)
        size, table = random.choice(list(SIZES)), random.choice(list(TABLE_COLOURS))
        take = Take(
            THINGS[self.name],
            SIZES[size] * np.exp(SHAPE_SPREAD * random.normal(size=3).clip(-2, 2)),
            self.affordance,
            person,
            place=np.append(random.uniform(-0.05, 0.05, 2), 0),
            heading=random.uniform(-30, 30),
            vigour=person.vigour * random.uniform(0.85, 1.15),
            beats=random.uniform(1.5, 2.5),
            frames=round(_FRAMES / person.speed * random.uniform(0.9, 1.1)),
        )
        paints = {f"part {index}": random.integers(15, 245, 3) for index in range(2)}
        paints |= {"skin": self.skin or person.skin, "sleeve": person.sleeve}
        vars(self).update(take=take, size=str(size), paints=paints, cloth=TABLE_COLOURS[self.table or table])

    def folder(self, view: int) -> Path:
        split = SPLITS[self.subject % len(SPLITS)]
        return Path(split, f"subject{self.subject:03}", f"{self.name}_{self.size}_{self.affordance}_view{view + 1}")

    def sensor(self, view: int) -> Sensor:
        return Sensor(view, self.cloth, self._random(view))

    def frames(self, view: int) -> Iterator[tuple[np.ndarray, np.ndarray, Frame]]:
        """Each frame's RGB and millimetres as measured, and its truth."""
        sensor, random = self.sensor(view), self._random(view)
        pieces = self.take.pieces(0)
        for index in range(self.take.frames):
            following = self.take.pieces(min(index + 1, self.take.frames - 1))
            frame, pieces = sensor.render(pieces, following, self.paints), following
            yield *measure(frame, random), frame

    def contacts(self, view: int) -> np.ndarray:
        """Where the hand's surface first meets the object's, in the camera's frame."""
        pieces = self.take.pieces(self.take.touch_frame)
        meshes = [Trimesh(piece.vertices, piece.faces, process=False) for piece in pieces if piece.label == OBJECT]
        surface = sample.sample_surface(util.concatenate(meshes), 4000, seed=0)[0]
        gaps = KDTree(np.concatenate([each.vertices for each in pieces if each.label == HAND])).query(surface)[0]
        return self.sensor(view).to_camera(surface[gaps < gaps.min() + 0.003])

    def write(self, root: Path, view: int) -> Path:
        """Write one view, unless it is there already."""
        folder = root / self.folder(view)
        if folder.exists():
            return folder
        draft = folder.with_name(f".{folder.name}")
        shutil.rmtree(draft, ignore_errors=True)
        labels, flows = [], []
        for index, (colour, depth, truth) in enumerate(self.frames(view)):
            write_bytes(
                draft / "rgb" / f"{index:03}.jpg",
                cv2.imencode(".jpg", colour[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes(),
            )
            write_bytes(draft / "depth" / f"{index:03}.png", cv2.imencode(".png", depth)[1].tobytes())
            labels.append(truth.labels)
            flows.append(truth.flow)
        np.savez_compressed(
            draft / "truth.npz",
            labels=labels,  # frames x height x width: 1 for the hand and arm, 2 for the object
            flow=(np.concatenate(flows) * 1e4).round().astype(np.int16),  # 0.1 mm, for each of labels.nonzero()
            contacts=self.contacts(view),
            touch_frame=self.take.touch_frame,
        )
        camera = {"width": 512, "height": 424, "fx": CAMERA.fx, "fy": CAMERA.fy, "cx": CAMERA.cx, "cy": CAMERA.cy}
        write_bytes(root / "camera.json", json.dumps(camera).encode())
        return draft.rename(folder)

    def _random(self, view: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.subject, PAIRS.index((self.name, self.affordance)), view, 1])
