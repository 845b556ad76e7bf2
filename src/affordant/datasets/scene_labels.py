"""Photos with their objects and parts, and the file that keeps what models have labelled in them.

The file is JSON lines under xz: a header, then a line a photo, which is known by its content and not by its path. It
holds nothing of a dataset's own annotations; an object of those is known by its place in their list.
"""

import lzma
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from affordant.errors import DatasetError
from affordant.files import MAX_FILE_BYTES, read_bytes, write_bytes
from affordant.io.annotations.run_lengths import RunLengths
from affordant.io.splits import Split
from affordant.structures.arrays import Box, Size, fit_within, resize_map
from affordant.structures.mask import Bitmap, Mask, bounds

FORMAT_VERSION = 1
SURE = 0.7  # a proposal under this score is neither an object nor background
_MAX_SIDE = 160  # of a stored outline


class Area(msgspec.Struct, array_like=True, omit_defaults=True, frozen=True):
    """A box in the photo's pixels, or a mask of `size` stretched over it, as COCO's run lengths."""

    box: Box
    size: Size | None = None
    runs: tuple[int, ...] = ()

    @classmethod
    def of(cls, bitmap: Bitmap, origin: tuple[int, int] = (0, 0)) -> "Area | None":
        """`bitmap`'s corner is at `origin` in the photo. None if it is empty."""
        if not (box := bounds(bitmap)):
            return None
        (left, top, right, bottom), (x, y) = box, origin
        size = fit_within((right - left, bottom - top), _MAX_SIDE)
        small = resize_map(bitmap[top:bottom, left:right].astype(np.float32), size) > 0.45
        runs = np.frombuffer(RunLengths.encode(small).runs, "<u4")
        return cls((left + x, top + y, right + x, bottom + y), size, tuple(runs.tolist()))

    def bitmap(self, photo_size: Size) -> Bitmap:
        """Height x width."""
        cells = RunLengths.parse(self.runs, self.size, "a label").decode() if self.size else np.ones((1, 1))
        return Mask(photo_size, self.box, cells.astype(np.float32)).bitmap()


class Part(msgspec.Struct, omit_defaults=True):
    name: str  # a part in the table of kinds, or an action, whose place it then is
    area: Area
    is_given: bool = False  # by the dataset


class LabelledObject(msgspec.Struct, omit_defaults=True):
    name: str  # of its kind; empty if it has none
    box: Box = (0, 0, 0, 0)
    index: int | None = None  # among the photo's instances, if the dataset has it
    outline: Area | None = None
    outline_is_given: bool = False
    parts: list[Part] = []
    is_examined: bool = False  # each part that can be seen is listed
    score: float = 1.0  # a detector's, if it is only a proposal


class Scene(msgspec.Struct, omit_defaults=True):
    key: str  # the start of the photo's SHA-256
    split: Split = "train"
    objects: list[LabelledObject] = []
    is_complete: bool = False  # what is not labelled is background
    steps: list[str] = []  # the teachers that have seen it
    annotations: str = ""  # a hash of the dataset's own, as they were when it was labelled
    photo: str = ""  # where it was found this time,
    source: str = ""  # in which dataset,
    size: Size = (0, 0)  # and how large it is, upright


class _Header(msgspec.Struct):
    format_version: int
    about: str = "Model-labelled objects and parts, for affordant."


def read_labels(path: Path) -> dict[str, Scene]:
    try:
        header, _, lines = lzma.LZMADecompressor().decompress(read_bytes(path), MAX_FILE_BYTES).partition(b"\n")
        if (version := msgspec.json.decode(header, type=_Header).format_version) > FORMAT_VERSION:
            raise DatasetError(f"{path}: format version {version} is newer than this release reads; upgrade affordant")
        return {scene.key: scene for scene in msgspec.json.Decoder(Scene).decode_lines(lines)}
    except (lzma.LZMAError, msgspec.DecodeError) as error:
        raise DatasetError(f"{path}: not a file of labels from `affordant label` ({error})") from error


def write_labels(path: Path, scenes: Iterable[Scene]) -> None:
    lines = (
        Scene(each.key, each.split, list(map(_own, each.objects)), each.is_complete, each.steps, each.annotations)
        for each in sorted(scenes, key=lambda scene: scene.key)
    )
    write_bytes(path, lzma.compress(msgspec.json.Encoder().encode_lines([_Header(FORMAT_VERSION), *lines]), preset=3))


def _own(labelled: LabelledObject) -> LabelledObject:
    return replace(
        labelled,
        box=labelled.box if labelled.index is None else (0, 0, 0, 0),
        outline=None if labelled.outline_is_given else labelled.outline,
        outline_is_given=False,
        parts=[part for part in labelled.parts if not part.is_given],
    )
