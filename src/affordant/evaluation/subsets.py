"""The subsets that the paper reports on: the part's size, and what makes a photo hard."""

import logging
from collections import defaultdict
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

log = logging.getLogger(__name__)

SIZES = ("Big", "Middle", "Small")
CLUTTER, OFF_CENTRE, SEVERAL = "background_clutter", "off_centre", "multiple_objects"

BIG_ABOVE, SMALL_BELOW = 0.1, 0.03  # the part's share of the photo, as in the paper
_BORDER, _EDGE, _CLUTTERED = SIDE // 8, 10, 0.2  # pixels, grey levels a pixel, and the border's share that is edges
_OFF_CENTRE = 0.25  # of the side
_GAP, _LEAST_PIECE = 4, 0.1  # pixels by which pieces are grown, and a piece's share of the largest
_SPELLINGS = {"bc": CLUTTER, "ncp": OFF_CENTRE, "off_center": OFF_CENTRE, "mo": SEVERAL}
_REMARKS = {"remark", "remarks", "note", "notes", "comment", "comments", "description"}
_YES, _NO = {"1", "1.0", "true", "yes", "y", "x"}, {"0", "0.0", "false", "no", "n", ""}


@dataclass(frozen=True)
class Subsets:
    members: dict[str, set[Example]]
    computed: set[str]  # attributes that are estimates, since no file gave them

    def title(self, name: str) -> str:
        return f"{name} (computed)" if name in self.computed else name

    def overlap(self) -> list[list[int]]:
        return [[len(first & second) for second in self.members.values()] for first in self.members.values()]


def find_subsets(examples: Sequence[Example], attribute_file: Path | None, others: Sequence[Example] = ()) -> Subsets:
    """Sort readable, annotated examples into subsets. What the file does not give is computed.

    Args:
        others: The rest of the dataset, which the file may have rows for too.
    """
    given = _read_attributes(attribute_file, examples, others) if attribute_file else {}
    computed = {CLUTTER, OFF_CENTRE, SEVERAL} - set(given)
    members: dict[str, set[Example]] = {name: set() for name in (*SIZES, CLUTTER, OFF_CENTRE, SEVERAL)} | given
    for example in examples:
        assert example.annotation
        photo = read_photo(example.photo, min_side=SIDE)
        region = truth_region(to_scoring_size(example.annotation.render(photo.size), "averaged"))
        share = region.mean()
        members["Big" if share > BIG_ABOVE else "Middle" if share >= SMALL_BELOW else "Small"].add(example)
        for name in computed & _estimate(photo.resized((SIDE, SIDE)), region):
            members[name].add(example)
    return Subsets(members, computed)


def _estimate(pixels: Pixels, region: NDArray[np.bool_]) -> set[str]:
    """The paper's annotators judged these by eye, and it states no thresholds; these rules are ours."""
    border = np.pad(np.zeros((SIDE - 2 * _BORDER,) * 2, bool), _BORDER, constant_values=True) & ~region
    edges = np.hypot(*np.gradient(pixels.mean(axis=2))) > _EDGE
    offset = np.linalg.norm(np.argwhere(region).mean(axis=0) / SIDE - 0.5)
    grown = region
    for _ in range(_GAP):  # pieces that nearly touch are one part
        around = np.pad(grown, 1)
        grown = grown | around[:-2, 1:-1] | around[2:, 1:-1] | around[1:-1, :-2] | around[1:-1, 2:]
    parts = np.bincount(label_components(grown)[0][region])
    found = {
        CLUTTER: edges[border].sum() > _CLUTTERED * border.sum(),
        OFF_CENTRE: offset > _OFF_CENTRE,
        SEVERAL: (parts > _LEAST_PIECE * parts.max()).sum() > 1,
    }
    return {name for name, holds in found.items() if holds}


def _read_attributes(path: Path, examples: Sequence[Example], others: Sequence[Example]) -> dict[str, set[Example]]:
    """A CSV with `image`, optionally `action` and `object`, and a yes-or-no column for each attribute."""
    rows, scored = read_table(path, "image"), set(examples)
    columns = _attribute_columns(path, rows)
    by_ending = _by_ending(list(dict.fromkeys([*examples, *others])))
    members: dict[str, set[Example]] = {name: set() for name in columns.values()}
    unmatched, unclear, is_used = [], [], False
    for row in rows:
        action, name = normalise(row.get("action", "")), normalise(row.get("object", ""))
        named = _named(by_ending, row["image"])
        meant = {each for each in named if action in ("", each.action) and name in ("", each.object)}
        if not meant:
            unmatched.append(" ".join(filter(None, (row["image"], action, name))) or "(no image)")
        meant &= scored
        if len({each.photo for each in meant}) > 1 and len({each.photo_key for each in meant}) > 1:
            unclear.append(row["image"])
            continue
        is_used |= bool(meant)
        for column, attribute in columns.items():
            members[attribute] |= meant if row[column].lower() in _YES else set()
    if unclear:
        log.warning("%s: these rows match several photos, and need a folder too: %s", path, ", ".join(unclear))
    if not is_used:
        raise InputError(f"{path}: none of its images is among the photos that are scored")
    if unmatched:
        log.warning("%s: these rows match no photo: %s", path, ", ".join(unmatched))
    return members


def _attribute_columns(path: Path, rows: list[dict[str, str]]) -> dict[str, str]:
    """The attribute of each column that holds one. A column that is mostly words holds remarks."""
    columns = {}
    for column in (name for name in next(iter(rows), ()) if name not in ("image", "action", "object")):
        attribute = _SPELLINGS.get(normalise(column), normalise(column))
        filled = [row for row in rows if row[column]]
        wrong = [row for row in filled if row[column].lower() not in _YES | _NO]
        is_wordy = attribute in _REMARKS or not filled or 2 * len(wrong) > len(filled)
        if is_wordy and attribute not in _SPELLINGS.values():
            log.info("%s: the column %r is taken for remarks, and not for an attribute", path, column)
        elif wrong:
            image, value = wrong[0]["image"], wrong[0][column]
            raise InputError(f"{path}: {image} has {value!r} under {column!r}, where 1 or 0 is expected")
        else:
            columns[column] = attribute
    return columns


def _by_ending(examples: Sequence[Example]) -> dict[tuple[str, ...], list[Example]]:
    """Each example under every ending of its photo's path, without the suffix."""
    by_ending = defaultdict(list)
    for example in examples:
        parts = tuple(part.casefold() for part in example.photo.absolute().with_suffix("").parts)
        for start in range(len(parts)):
            by_ending[parts[start:]].append(example)
    return by_ending


def _named(by_ending: dict[tuple[str, ...], list[Example]], image: str) -> list[Example]:
    """A path may start on another machine, but a photo's own folder must be the one that it states."""
    stated = PureWindowsPath(image.casefold())
    for start in range(max(len(stated.parts) - 1, 1)):
        for name in (stated.name, stated.stem):
            if found := by_ending.get((*stated.parts[start:-1], name)):
                return found
    return []
