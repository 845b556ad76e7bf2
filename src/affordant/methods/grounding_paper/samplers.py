"""The three kinds of training sample in the grounding paper's comparison."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from affordant.datasets import Example, by_photo
from affordant.io.images import read_photo
from affordant.methods.grounding_paper.transforms import Reader
from affordant.structures.arrays import resize_map


class LabelledPhotos:
    """One photo and its action."""

    def __init__(self, examples: Sequence[Example], actions: Sequence[str], reader: Reader) -> None:
        self._examples, self._actions, self._reader = examples, actions, reader

    def __len__(self) -> int:
        return len(self._examples)

    def draw(self, index: int, random: np.random.Generator) -> dict[str, Any]:
        example = self._examples[index]
        return {"photo": self._reader.draw(example.photo, random)[0], "action": self._actions.index(example.action)}


class CrossViewGroups:
    """`count` exocentric photos and one egocentric photo, of the same action and object.

    Each exocentric photo leads one sample an epoch. An object that was photographed in one view only is paired
    with other objects of its action, and its egocentric photos then lead samples too.
    """

    def __init__(self, examples: Sequence[Example], actions: Sequence[str], reader: Reader, count: int) -> None:
        self._actions, self._reader, self._count = actions, reader, count
        pools: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for each in examples:
            pools[each.view, each.action].append(each.photo)
            pools[each.view, each.action, each.object].append(each.photo)
        self._pools = dict(pools)
        self._leaders = [
            each
            for each in examples
            if each.view == "exocentric" or ("exocentric", each.action, each.object) not in self._pools
        ]

    def __len__(self) -> int:
        return len(self._leaders)

    def draw(self, index: int, random: np.random.Generator) -> dict[str, Any]:
        leader = self._leaders[index]

        def read(view: str, count: int) -> Any:
            pool = self._pools.get((view, leader.action, leader.object)) or self._pools[view, leader.action]
            drawn = [pool[position] for position in random.choice(len(pool), count, replace=len(pool) < count)]
            if view == leader.view and leader.photo not in drawn:
                drawn[0] = leader.photo
            return np.stack([self._reader.draw(photo, random)[0] for photo in drawn])

        return {
            "exocentric": read("exocentric", self._count),
            "egocentric": read("egocentric", 1)[0],
            "action": self._actions.index(leader.action),
        }


class PhotosWithMaps:
    """One photo, and the union of its annotations whatever their action, at `side` x `side`."""

    def __init__(self, examples: Sequence[Example], reader: Reader, side: int) -> None:
        self._groups, self._reader, self._side = by_photo(examples), reader, side

    def __len__(self) -> int:
        return len(self._groups)

    def draw(self, index: int, random: np.random.Generator) -> dict[str, Any]:
        group = self._groups[index]
        photo, crop = self._reader.draw(group[0].photo, random)
        size = read_photo(group[0].photo, min_side=1).size
        union = np.max([each.annotation.render(size) for each in group if each.annotation], axis=0)
        cropped = crop.of(resize_map(union, crop.stretched))
        return {"photo": photo, "map": resize_map(cropped, (self._side,) * 2).clip(0, 1)}
