"""The names that people give to the parts of a dataset. A whole name decides, so `test_tube` is no split."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath
from typing import Literal, TypeAlias

Split: TypeAlias = Literal["train", "val", "test"]

SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "trainset", "training", "trainingset", "trainval"), "train"),
    **dict.fromkeys(("val", "valset", "valid", "validset", "validation", "validationset", "minival"), "val"),
    **dict.fromkeys(("test", "testset", "testing"), "test"),
}


def _any_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Words that say what kind of file a folder holds, and not which ones.
PHOTO_WORDS = _any_of("image images img imgs photo photos pictures pics frames jpegimages pngimages jpg rgb data")
ANNOTATION_WORDS = _any_of(
    "label labels annotation annotations ann anns anno annos annots marks json jsons xml xmls txt txts splits "
    "coco labelme voc yolo"
)
_OTHER_WORDS = _any_of("set split dataset dev obj instances person keypoints stuff maps clips videos")
_FILLER = PHOTO_WORDS | ANNOTATION_WORDS | _OTHER_WORDS


def words_of(name: str) -> list[str]:
    """`instances_Val2017` -> instances, val, 2017."""
    return re.findall(r"[^\W\d_]+|\d+", name.casefold())


def split_of(path: PurePath) -> Split | None:
    """The split that a folder or file in a relative path is named for, as `val/` or `instances_val2017.json`."""
    return next(filter(None, map(_named_split, path.parts)), None)


def _named_split(name: str) -> Split | None:
    telling = [word for word in words_of(name) if word not in _FILLER and not re.fullmatch(r"(19|20)\d\d", word)]
    return SPLIT_WORDS.get(telling[0]) if len(telling) == 1 else None


class SplitNames:
    """`split_of`, and also siblings whose names differ in nothing but the split, as `mugs_train` and `mugs_val`."""

    def __init__(self, paths: Iterable[PurePath]) -> None:
        families: dict[tuple[PurePath, tuple[str, ...]], dict[PurePath, Split]] = defaultdict(dict)
        for path in {each for given in set(paths) for each in (given, *given.parents)}:
            words = words_of(path.name)
            for at, word in enumerate(words):
                if word in SPLIT_WORDS:
                    families[path.parent, (*words[:at], "", *words[at + 1 :])][path] = SPLIT_WORDS[word]
        self._siblings = {
            path: split for family in families.values() if len({*family.values()}) > 1 for path, split in family.items()
        }
        self._known: dict[PurePath, Split | None] = {}

    def of(self, path: PurePath) -> Split | None:
        if path.name and path not in self._known:
            self._known[path] = self.of(path.parent) or _named_split(path.name) or self._siblings.get(path)
        return self._known.get(path)
