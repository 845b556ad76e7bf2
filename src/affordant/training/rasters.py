"""A labelled photo as two pictures that can be cut, turned and pasted alike: its colours, and a code for each pixel."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affordant.datasets.kinds import Kinds
from affordant.datasets.scene_labels import SURE, LabelledObject, Scene
from affordant.datasets.scenes import places_of
from affordant.files import atomic
from affordant.io.images import read_photo
from affordant.structures.arrays import Size, fit_within
from affordant.structures.boxes import areas, intersections
from affordant.structures.mask import Bitmap
from affordant.training.targets import UNKNOWN

# A code's low byte says whose pixel it is. Each bit of its high byte says that it is in one of that object's places.
BACKGROUND, PERHAPS_BACKGROUND, IGNORED, FIRST_OBJECT = range(4)
OWNER_BITS, PLACE_BITS, FIRST_PLACE, PLACES = 0x00FF, 0xFF00, 0x0100, 8
MAX_OBJECTS = 120
_MAX_SIDE = 896
_MOST_COVERED, _LEAST_CUTOUT = 0.25, 44  # of a cutout's box by smaller objects' boxes, and its length in pixels


@dataclass(frozen=True, eq=False)
class Objects:
    """What is known of each of N objects."""

    boxes: NDArray[np.float32]  # N x 4, in pixels
    names: NDArray[np.int64]  # N: the place in the table of kinds, or one past it
    offers: NDArray[np.int8]  # N x actions: 1, 0 or UNKNOWN
    places: NDArray[np.int8]  # N x actions: which bit of the code, or UNKNOWN

    def __len__(self) -> int:
        return len(self.boxes)


@dataclass(frozen=True, eq=False)
class Raster:
    path: Path  # of the two pictures' bytes, so that memory does not grow with the data
    size: Size
    objects: Objects
    stands_alone: NDArray[np.bool_]  # for each object: whole, outlined and large enough to be pasted elsewhere

    @classmethod
    def write(cls, scene: Scene, kinds: Kinds, folder: Path) -> "Raster":
        codes = np.full(scene.size[::-1], BACKGROUND if scene.is_complete else PERHAPS_BACKGROUND, np.uint16)
        for left, top, right, bottom in (each.box for each in scene.objects if each.score < SURE):
            codes[top:bottom, left:right] = IGNORED
        # Small things are painted last, since they usually stand on or in the large ones.
        sure = sorted((each for each in scene.objects if each.score >= SURE), key=lambda each: -areas(each.box).item())
        del sure[MAX_OBJECTS:]
        offers, places = (np.full((len(sure), len(kinds.actions)), UNKNOWN, np.int8) for _ in range(2))
        for number, each in enumerate(sure):
            body, found = places_of(each, scene.size, kinds)
            codes[body] = FIRST_OBJECT + number
            distinct = list({id(bitmap): bitmap for bitmap in found.values()}.values())  # actions may share a place
            for bit, bitmap in enumerate(distinct[:PLACES]):
                codes[bitmap] |= FIRST_PLACE << bit
                places[number, [kinds.actions.index(action) for action in found if found[action] is bitmap]] = bit
            offers[number] = _offers(each, found, kinds)

        size = fit_within(scene.size, _MAX_SIDE)
        boxes = np.array([each.box for each in sure], np.float32).reshape(-1, 4)
        colours = np.asarray(Image.fromarray(read_photo(scene.photo, max(size)).resized(size)).convert("RGBX"))
        codes = np.asarray(Image.fromarray(codes).resize(size, Image.Resampling.NEAREST))
        with atomic(path := folder / f"{scene.key}.npy") as temporary:
            np.save(temporary, np.concatenate([colours.ravel(), codes.view(np.uint8).ravel()]))
        numbers = {kind.name: number for number, kind in enumerate(kinds.named)}
        names = np.array([numbers.get(each.name, len(numbers)) for each in sure], np.int64)
        objects = Objects(boxes * np.float32(size[0] / scene.size[0]), names, offers, places)
        return cls(path, size, objects, _stand_alone(sure, boxes, scene.size))

    def open(self) -> tuple[Image.Image, Image.Image]:
        """The colours and the codes."""
        content, split = np.load(self.path, mmap_mode="r"), 4 * self.size[0] * self.size[1]
        return (
            Image.frombuffer("RGBX", self.size, content[:split], "raw", "RGBX", 0, 1),
            Image.frombuffer("I;16", self.size, content[split:], "raw", "I;16", 0, 1),
        )


def _offers(labelled: LabelledObject, found: dict[str, Bitmap], kinds: Kinds) -> list[int]:
    """A kind's first action is offered even if its part is hidden. For the others, the part must be there."""
    kind = kinds.find(labelled.name)
    assert kind
    known = dict.fromkeys(kind.actions, UNKNOWN)
    for position, (action, parts) in enumerate(kind.actions.items()):
        if action in found or (parts and not position):
            known[action] = 1
        elif parts and labelled.is_examined:
            known[action] = 0
    return [known.get(action, 0) for action in kinds.actions]


def _stand_alone(objects: list[LabelledObject], boxes: NDArray[np.float32], size: Size) -> NDArray[np.bool_]:
    covered = np.triu(intersections(boxes, boxes), 1).sum(axis=1) / areas(boxes)
    is_inside = (boxes[:, :2] > 1).all(axis=1) & (boxes[:, 2:] < np.subtract(size, 1)).all(axis=1)
    is_outlined = np.array([bool(each.outline) for each in objects], bool)
    is_large = (boxes[:, 2:] - boxes[:, :2]).max(axis=1) > _LEAST_CUTOUT
    return is_outlined & is_inside & is_large & (covered < _MOST_COVERED)
