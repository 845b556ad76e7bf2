"""Examples and datasets, whatever the layout that they were read from."""

import hashlib
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from affordant.errors import DatasetError, InputError, UsageError
from affordant.files import find_child, read_bytes
from affordant.io.annotations.shapes import Annotation, MaskFile
from affordant.io.splits import Split
from affordant.progress import Item
from affordant.structures.names import normalise

log = logging.getLogger(__name__)

View: TypeAlias = Literal["egocentric", "exocentric"]


@dataclass(frozen=True)
class Example:
    """One photo filed under one action. A photo with several actions makes several examples."""

    photo: Path
    action: str
    object: str
    split: Split
    view: View = "egocentric"
    annotation: Annotation | None = None
    split_is_stated: bool = True  # by a folder or file, and not by the photo's name

    @cached_property
    def photo_key(self) -> bytes:
        """The same for the copies of a photo that are filed under different actions or names."""
        try:
            content = read_bytes(self.photo)
        except InputError:  # whoever reads the photo will report it
            content = bytes(self.photo)
        return hashlib.blake2b(content, digest_size=16).digest()

    @property
    def files(self) -> list[Path]:
        return [self.photo, self.annotation.path] if isinstance(self.annotation, MaskFile) else [self.photo]


def by_photo(examples: Iterable[Example]) -> list[list[Example]]:
    groups: dict[bytes, list[Example]] = {}
    for example in examples:
        groups.setdefault(example.photo_key, []).append(example)
    return list(groups.values())


@dataclass(frozen=True)
class Dataset:
    root: Path
    examples: tuple[Example, ...]
    orphans: tuple[str, ...] = ()  # annotations without a photo, and the like: one message each

    def select(self, split: Split, view: View = "egocentric") -> list[Example]:
        return [example for example in self.examples if (example.split, example.view) == (split, view)]

    def annotated(self, split: Split) -> list[Example]:
        """The examples of a split that can be scored."""
        examples = [example for example in self.select(split) if example.annotation]
        if not examples:
            others = sorted({example.split for example in self.examples if example.annotation})
            found = f"; the {' and '.join(others)} split has some" if others else ""
            raise DatasetError(f"{self.root}: no photo of the {split} split has a mask or box{found}")
        return examples

    def report_left_out(self, examples: Sequence[Example], job: str) -> None:
        """Say which photos `job` doesn't use because of their split, and which actions go with them."""
        left_out = set(map(id, examples))
        kept = {each.action for each in self.examples if id(each) not in left_out}
        for split in dict.fromkeys(each.split for each in examples):
            own = [each for each in examples if each.split == split]
            count, lost = len({each.photo for each in own}), sorted({each.action for each in own} - kept)
            log.warning(
                "%s: left out of %s as the %s split%s: %s%s%s",
                self.root,
                job,
                split,
                "" if all(each.split_is_stated for each in own) else " (by the last digit of the name)",
                own[0].photo,
                f" and {count - 1} more" if count > 1 else "",
                f". No other photo shows {', '.join(lost)}." if lost else "",
            )

    @property
    def attribute_file(self) -> Path | None:
        return find_child(self.root, "attributes.csv")


def hold_out(datasets: Sequence[Dataset], objects: Iterable[str]) -> list[Dataset]:
    """An Unseen split: these objects leave training and validation, and are all that is tested."""
    held = {normalise(name) for name in objects}
    examples = [example for dataset in datasets for example in dataset.examples]
    present = {example.object for example in examples}
    if unknown := held - present:
        raise UsageError(f"no object {', '.join(sorted(unknown))} to hold out; there are: {', '.join(sorted(present))}")
    # A held-out object's photo may also be filed under another object.
    banned = {example.photo_key for example in examples if example.object in held}

    def stays(example: Example) -> bool:
        return not held or (example.object in held if example.split == "test" else example.photo_key not in banned)

    return [replace(dataset, examples=tuple(filter(stays, dataset.examples))) for dataset in datasets]


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """Up to `count` items, evenly from first to last."""
    return [items[index] for index in np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]


def check_folder(path: str | os.PathLike[str]) -> Path:
    root = Path(path)
    if not root.is_dir():
        cause = "an archive; unpack it" if root.suffix.lower() == ".zip" else "a file; give the folder that holds it"
        raise DatasetError(f"{root}: {cause if root.exists() else 'no such folder'}")
    return root
