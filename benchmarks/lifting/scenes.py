"""The frozen sets of scenes. Each is made once from its set's seed and its number, and then read from the cache."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import msgspec
import numpy as np

from affordant.files import atomic, sha256, write_json
from lifting.dropping import drop
from lifting.hand import Grasp
from lifting.photography import Picture, Studio
from lifting.physics import Outcome, Result, Simulator
from lifting.search import find_lift
from lifting.solids import Solid, read_solids

VERSION = 1  # of the scenes, the physics and the search
OBJECTS = 5
SETS = {"development": (1, 60), "test": (2, 100)}  # the seed, and how many scenes
FEWEST_PIXELS = 100  # of an object that can be clicked


@dataclass(frozen=True)
class Target:
    """One object of a scene. It is an attempt if it can be clicked and `liftable`."""

    index: int  # in the scene's solids, state and `instances`
    name: str
    click: tuple[int, int] | None  # x and y, deepest inside what is seen of it; None if it is hidden
    liftable: bool
    liftable_by_handle: bool
    has_handle: bool
    is_reserved: bool
    proof: tuple[list[list[float]], float] | None  # the pose and opening with which the search lifted it


@dataclass(frozen=True)
class _Record:
    state: list[list[float]]
    targets: list[Target]


@dataclass(frozen=True, eq=False)
class Scene:
    number: int
    solids: list[Solid]
    state: np.ndarray
    targets: list[Target]
    picture: Picture

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.solids)

    def attempt(self, target: Target, grasp: Grasp | None) -> Outcome:
        return self.simulator.attempt(self.state, target.index, grasp) if grasp else Outcome(Result.NONE_OFFERED)


class SceneSet:
    """Making a scene needs `MUJOCO_GL=osmesa`; reading one does not. Close it before exit."""

    def __init__(self, name: str, meshes: Path, cache: Path) -> None:
        self.seed, self.count = SETS[name]
        solids = read_solids(meshes, cache)
        self.solids = {key: each for key, each in solids.items() if name == "test" or not each.entry.is_reserved}
        if len(self.solids) < OBJECTS:
            raise ValueError(f"{meshes} has {len(self.solids)} scans for the {name} set, and a scene needs {OBJECTS}")
        facts = [(sha256(each.path), each.mass, each.entry.parts.get("handle")) for each in self.solids.values()]
        self.folder = cache / f"{name}-v{VERSION}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:8]}"
        self._studio: Studio | None = None

    def close(self) -> None:
        if self._studio:
            self._studio.close()

    def __iter__(self) -> Iterator[Scene]:
        return (self[number] for number in range(self.count))

    def __getitem__(self, number: int) -> Scene:
        path = self.folder / f"{number:03}.json"
        if not path.exists():
            write_json(path, self._make(number))
        record = msgspec.json.decode(path.read_bytes(), type=_Record)
        solids, state = [self.solids[each.name] for each in record.targets], np.array(record.state)
        return Scene(number, solids, state, record.targets, self._picture(number, solids, state))

    def second_view(self, scene: Scene) -> Picture:
        return self._picture(scene.number, scene.solids, scene.state, view=1)

    def _make(self, number: int) -> _Record:
        rng = np.random.default_rng([self.seed, number])
        solids = [self.solids[name] for name in rng.choice(list(self.solids), OBJECTS, replace=False)]
        simulator = Simulator(solids)
        state = drop(simulator, rng)
        picture = self._picture(number, solids, state)
        targets = [_survey(simulator, state, index, picture, rng) for index in range(OBJECTS)]
        return _Record(state.tolist(), targets)

    def _picture(self, number: int, solids: Sequence[Solid], state: np.ndarray, view: int = 0) -> Picture:
        path = self.folder / f"{number:03}-view{view}.npz"
        if not path.exists():
            self._studio = self._studio or Studio(self.solids.values())
            with atomic(path) as partial:
                np.savez_compressed(partial, **vars(self._studio.photograph(solids, state, (self.seed, number), view)))
        with np.load(path) as stored:
            return Picture(**{name: array[()] for name, array in stored.items()})


def click_on(mask: np.ndarray) -> tuple[int, int] | None:
    if np.count_nonzero(mask) < FEWEST_PIXELS:
        return None
    inside = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    y, x = np.unravel_index(inside.argmax(), inside.shape)
    return int(x), int(y)


def _survey(simulator: Simulator, state: np.ndarray, index: int, picture: Picture, rng: np.random.Generator) -> Target:
    solid = simulator.solids[index]
    found = find_lift(simulator, state, index, True, rng) if solid.has_handle else None
    grasp, by_handle = found or find_lift(simulator, state, index, False, rng) or (None, False)
    proof = grasp and (grasp.pose.tolist(), float(grasp.opening))
    click = click_on(picture.instances == index)
    return Target(index, solid.name, click, bool(grasp), by_handle, solid.has_handle, solid.entry.is_reserved, proof)
