"""The subsets that the paper reports on: the part's size, and what makes a photo hard."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from affordant.datasets.examples import Example
from affordant.errors import InputError
from affordant.grounding.metrics import SIDE, to_scoring_size, truth_region
from affordant.io.images import read_photo
from affordant.io.tables import read_table
from affordant.structures.arrays import Pixels
from affordant.structures.mask import label_components
from affordant.structures.names import normalise

SIZES = ("Big", "Middle", "Small")
CLUTTER, OFF_CENTRE, SEVERAL = "background_clutter", "off_centre", "multiple_objects"

_SPELLINGS = {"bc": CLUTTER, "ncp": OFF_CENTRE, "off_center": OFF_CENTRE, "mo": SEVERAL}
_YES, _NO = {"1", "1.0", "true", "yes", "y", "x"}, {"0", "0.0", "false", "no", "n", ""}


@dataclass(frozen=True)
class Subsets:
    members: dict[str, set[Example]]
    computed: set[str]  # attributes that are estimates, since no file gave them

    def title(self, name: str) -> str:
        return f"{name} (computed)" if name in self.computed else name

    def overlap(self) -> list[list[int]]:
        return [[len(first & second) for second in self.members.values()] for first in self.members.values()]


def find_subsets(examples: Sequence[Example], attribute_file: Path | None) -> Subsets:
    """Sort readable, marked examples into subsets. What the file does not give is computed."""
    given = _read_attributes(attribute_file, examples) if attribute_file else {}
    computed = {CLUTTER, OFF_CENTRE, SEVERAL} - set(given)
    members: dict[str, set[Example]] = {name: set() for name in (*SIZES, CLUTTER, OFF_CENTRE, SEVERAL)} | given
    for example in examples:
        assert example.annotation
        photo = read_photo(example.photo, min_side=SIDE)
        region = truth_region(to_scoring_size(example.annotation.render(photo.size)))
        members["Big" if region.mean() > 0.1 else "Middle" if region.mean() >= 0.03 else "Small"].add(example)
        for name in computed & _estimate(photo.resized((SIDE, SIDE)), region):
            members[name].add(example)
    return Subsets(members, computed)


def _estimate(pixels: Pixels, region: NDArray[np.bool_]) -> set[str]:
    """The paper's annotators judged these by eye, and it states no thresholds; these rules are ours."""
    border = np.pad(np.zeros((SIDE - 56, SIDE - 56), bool), 28, constant_values=True) & ~region
    edges = np.hypot(*np.gradient(pixels.mean(axis=2))) > 10
    offset = np.linalg.norm(np.argwhere(region).mean(axis=0) / SIDE - 0.5)
    grown = region
    for _ in range(4):  # pieces that nearly touch are one part
        around = np.pad(grown, 1)
        grown = grown | around[:-2, 1:-1] | around[2:, 1:-1] | around[1:-1, :-2] | around[1:-1, 2:]
    parts = np.bincount(label_components(grown)[0][region])
    found = {
        CLUTTER: edges[border].sum() > 0.2 * border.sum(),
        OFF_CENTRE: offset > 0.25,
        SEVERAL: (parts > 0.1 * parts.max()).sum() > 1,
    }
    return {name for name, holds in found.items() if holds}


def _read_attributes(path: Path, examples: Sequence[Example]) -> dict[str, set[Example]]:
    """A CSV with `image`, optionally `action` and `object`, and a yes-or-no column for each attribute."""
    by_stem: dict[str, list[Example]] = {}
    for example in examples:
        by_stem.setdefault(example.photo.stem.lower(), []).append(example)
    members: dict[str, set[Example]] = {}
    matched = False
    for row in read_table(path, "image"):
        image = row.pop("image")
        action, name = normalise(row.pop("action", "")), normalise(row.pop("object", ""))
        stated = PureWindowsPath(image.lower())
        namesakes = by_stem.get(stated.name) or by_stem.get(stated.stem, [])
        meant = {each for each in namesakes if action in ("", each.action) and name in ("", each.object)}
        matched |= bool(meant)
        for column, value in row.items():
            if value.lower() not in _YES | _NO:
                raise InputError(f"{path}: {image} has {value!r} under {column!r}, where 1 or 0 is expected")
            subset = members.setdefault(_SPELLINGS.get(normalise(column), normalise(column)), set())
            subset |= meant if value.lower() in _YES else set()
    if not matched:
        raise InputError(f"{path}: none of its images is among the photos that are scored")
    return members
