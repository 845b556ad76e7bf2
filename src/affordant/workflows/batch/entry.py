"""One photo's result, with what it was made from and what was written of it."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from json import dumps
from pathlib import Path
from typing import Any
from zlib import compress, decompress

import numpy as np

from affordant.files import stamp
from affordant.structures.arrays import Size
from affordant.structures.mask import Mask
from affordant.structures.records import ObjectRecord, Record

_MASK_LEVELS = 255


def pack_mask(mask: Mask) -> list[Any]:
    """On its own cells it is small and quick, and is enlarged only if COCO is asked for."""
    cells = np.rint(mask.cells * _MASK_LEVELS).astype(np.uint8)
    return [mask.covers, cells.shape, b64encode(compress(cells.tobytes())).decode(), _MASK_LEVELS]


def unpack_mask(packed: list[Any], size: Size) -> Mask:
    covers, shape, text, *stated = packed
    levels = stated[0] if stated else 1
    cells = np.frombuffer(decompress(b64decode(text)), np.uint8).reshape(shape)
    return Mask(size, tuple(covers), cells.astype(np.float32) / levels)


@dataclass(frozen=True)
class Entry:
    stem: str  # of its output files; with `settings`, its key
    settings: str  # a digest of the model and the options
    image: str  # the photo's name
    actions: list[str]
    records: list[Record]  # none, if objects were asked for and none is there
    size: list[int]
    depth_unit: float | None
    missing: str | None = None  # in words, the objects that were asked for and are not there
    objects: list[tuple[ObjectRecord, Any]] = field(default_factory=list)  # those that `records` are of, with masks
    masks: list[Any] = field(default_factory=list)  # each record's regions' in turn, packed
    inputs: dict[str, Any] = field(default_factory=dict)  # stamps by full path, taken before reading
    outputs: dict[str, Any] = field(default_factory=dict)  # stamps by name
    drawn: list[str] = field(default_factory=list)  # the actions that `outputs` show

    def with_masks(self) -> Iterator[tuple[Record, list[Any]]]:
        masks = iter(self.masks)
        return ((record, list(islice(masks, len(record["regions"])))) for record in self.records)

    def narrowed(self, actions: list[str], image: str) -> "Entry":
        """With these actions alone, in their order, for a photo of this name."""
        return self._with(self.with_masks(), actions, image)

    def _with(self, pairs: Iterable[tuple[Record, list[Any]]], actions: list[str], image: str) -> "Entry":
        ids = [each["object"]["id"] for each in self.records if "object" in each]

        def place(record: Record) -> tuple[int, int]:
            return ids.index(record["object"]["id"]) if "object" in record else 0, actions.index(record["action"])

        kept = sorted((pair for pair in pairs if pair[0]["action"] in actions), key=lambda pair: place(pair[0]))
        return replace(
            self,
            image=image,
            actions=actions,
            records=[record | {"image": image} for record, _ in kept],
            masks=[mask for _, masks in kept for mask in masks],
        )

    def is_from(self, inputs: dict[str, Any]) -> bool:
        return dumps(self.inputs) == dumps(inputs)  # stored stamps come back as lists

    def is_outdated(self) -> bool:
        """Whether an input is now another file. One that has been moved away doesn't make its result wrong."""
        return any(stamp(Path(path)) not in (None, was and tuple(was)) for path, was in self.inputs.items())

    def outputs_are_whole(self, out: Path) -> bool:
        return all(stamp(out / name) == tuple(was) for name, was in self.outputs.items())

    def added_to(self, earlier: "Entry | None") -> "Entry":
        """With the actions and pictures that an earlier run made of the same inputs, and this one didn't ask for."""
        if not (earlier and earlier.is_from(self.inputs)):
            return self
        if [each["id"] for each, _ in self.objects] != [each["id"] for each, _ in earlier.objects]:
            return self  # followed frames' ids depend on the frames before them
        order = list(dict.fromkeys([*earlier.actions, *self.actions]))
        pairs = [*self.with_masks(), *(pair for pair in earlier.with_masks() if pair[0]["action"] not in self.actions)]
        merged = self._with(pairs, order, self.image)
        return merged if self.outputs else replace(merged, outputs=earlier.outputs, drawn=earlier.drawn)
