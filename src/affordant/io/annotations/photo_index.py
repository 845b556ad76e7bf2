"""Finds the photo that an annotation file means: by its path or beside the file, never as a namesake elsewhere.

Folders that differ only in saying what they hold count as one place: `labels/day1` lies beside `images/day1`.
Every look-up is a few dictionary reads, however many photos share a name.
"""

import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path, PurePath, PureWindowsPath
from typing import TypeAlias

from affordant.errors import InputError
from affordant.io.depth import is_depth_file
from affordant.io.images import is_photo
from affordant.io.splits import ANNOTATION_WORDS, PHOTO_WORDS, split_of, words_of

Parts: TypeAlias = tuple[str, ...]  # a path relative to the dataset's folder

_KINDS_OF_FILE = PHOTO_WORDS | ANNOTATION_WORDS | {"color", "colour"}


class PhotoIndex:
    def __init__(self, root: Path, files: Iterable[Path]) -> None:
        self.root = root
        self._by_path: dict[Parts, list[Path]] = defaultdict(list)
        self._by_stem: dict[tuple[Parts, str], list[Path]] = defaultdict(list)
        self._inside: dict[Parts, list[Path]] = defaultdict(list)
        self._subfolders: dict[Parts, set[Parts]] = defaultdict(set)  # those with photos at any depth
        self._annotated: set[Parts] = set()  # places that some JSON file lies in or is named for
        for path in files:
            parts = self.parts(path)
            if is_photo(path):
                self._by_path[_folded(parts)].append(path)
                self._by_stem[parts[:-1], _fold(path.stem)].append(path)
                self._inside[parts[:-1]].append(path)
            elif path.suffix.lower() == ".json":
                self._annotated.update([_place(parts[:-1]), *_places_named_by(parts)])
        for folder in self._inside:
            for depth in range(len(folder)):
                self._subfolders[folder[:depth]].add(folder[: depth + 1])
        self._by_place: dict[Parts, list[Parts]] = defaultdict(list)
        self._by_split: dict[tuple[Parts, str], list[Parts]] = defaultdict(list)
        for folder in sorted({*self._inside, *self._subfolders}):
            self._by_place[_place(folder)].append(folder)
            if split := split_of(PurePath(*folder)):
                self._by_split[_place(tuple(n for n in folder if not split_of(PurePath(n)))), split].append(folder)

    def parts(self, path: Path) -> Parts:
        return path.parts[len(self.root.parts) :]

    def beside(self, photo: Path) -> list[Path]:
        """All the photos in this one's folder."""
        return self._inside.get(self.parts(photo)[:-1], [])

    def below(self, folder: Parts) -> Iterator[Path]:
        yield from self._inside.get(folder, ())
        for child in sorted(self._subfolders.get(folder, ())):
            yield from self.below(child)

    def at(self, folder: Parts, relative: Parts) -> list[Path]:
        """The photos at this path. Letter case counts only where it tells two apart."""
        parts = joined(folder, relative)
        found = self._by_path.get(_folded(parts), [])
        if not found and parts[:1] == ("..",) and is_photo(path := self.root.joinpath(*parts)):
            return [path] if os.path.isfile(path) else []  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return [path for path in found if self.parts(path) == parts] or found

    def find_stated(self, file: Path, stated: str) -> Path:
        """For a file that points to its one photo. If that has been renamed, the photo of the file's own name."""
        found = self._pointed_to(file, stated)
        own = self._by_stem.get((self.parts(file)[:-1], _fold(file.stem)))
        if found and own and _fold(found[0].stem) != _fold(file.stem):
            raise InputError(f"{file}: names the photo {stated}, but {own[0].name} lies beside it; correct imagePath")
        return _only(found or self.namesakes(file), file, stated)

    def find_namesake(self, file: Path, stated: str = "") -> Path:
        """For a file that is named after its one photo. What it states is often out of date, and comes second."""
        own, name = self.namesakes(file), _fold(PureWindowsPath(stated).name)
        found = [path for path in own if _fold(path.name) == name] or own or self._pointed_to(file, stated)
        return _only(found, file, stated)

    def find_listed(self, file: Path, names: Sequence[str]) -> Callable[[str], Path]:
        """For a file whose many paths start at one folder that it does not state. That is settled once for them all."""
        stated = {name: portable(name) for name in names}
        folders, tails = self._starting_folders(self.parts(file), stated)
        return lambda name: _only(_unique(self.at(folder, tails[name]) for folder in folders), file, name)

    def namesakes(self, file: Path) -> list[Path]:
        folder, stem = self.parts(file)[:-1], _fold(file.stem)
        for folders in ([folder], [twin(folder, "labels", "images")], self._alongside(folder)):
            if found := _unique(self._by_stem.get((each, stem), []) for each in folders):
                if len(found) > 1:
                    found = [path for path in found if not is_depth_file(path)] or found
                return [path for path in found if path.stem == file.stem] or found
        return []

    def _alongside(self, folder: Parts) -> list[Parts]:
        """The same place's folders of photos. A file that is in one itself has its photo there or nowhere."""
        words, others = set(words_of("/".join(folder))), self._by_place.get(_place(folder), [])
        if words & ANNOTATION_WORDS:
            return others
        return [] if folder in self._inside else [each for each in others if words <= set(words_of("/".join(each)))]

    def _pointed_to(self, file: Path, stated: str) -> list[Path]:
        folder, parts = self.parts(file)[:-1], portable(stated)
        if not parts:
            return []
        if found := self.at(folder, parts) or self.at(folder, parts[-1:]):
            return found
        # A path from another machine or working folder: its end must name a folder of ours, beyond a mere `images`.
        for tail in tails_of(parts) if ".." not in parts else ():
            for above in _upwards(folder) if _place(tail[:-1]) else ():
                if found := self.at(above, tail):
                    return found
        return _unique(self.at(each, parts[-1:]) for each in self._alongside(folder))

    def _starting_folders(self, file: Parts, stated: dict[str, Parts]) -> tuple[list[Parts], dict[str, Parts]]:
        """The likeliest folders that hold any of the paths, once as few as can be of their leading folders are cut."""
        folder, split = file[:-1], split_of(PurePath(file[-1]))
        longest = max(map(len, stated.values()), default=0)
        named_for = [self._by_place.get(place, []) for place in _places_named_by(file)]
        named_for.append(self._by_split.get((_place(folder), split or ""), []))
        for length in range(longest, 0, -1):
            tails = {name: parts[-length:] for name, parts in stated.items()}
            if len(set(tails.values())) < len(set(stated.values())):
                break
            tiers = [*named_for, list(dict.fromkeys([folder, *self._by_place.get(_place(folder), [])]))]
            if length > 1 and (length == longest or any(_place(tail[:-1]) for tail in tails.values())):
                tiers += [[above] for above in _upwards(folder)]
            if length == longest:
                tiers += [[each] for each in self._only_folders(folder)]
            for tier in tiers:
                hits = {each: sum(bool(self.at(each, tail)) for tail in tails.values()) for each in tier}
                if most := max(hits.values(), default=0):
                    return [folder] if hits.get(folder) == most else [f for f in tier if hits[f] == most], tails
        return [], stated

    def _only_folders(self, folder: Parts) -> Iterator[Parts]:
        """Where all the photos are, if that is one folder, of any name, which belongs to no other file or split."""
        place = _place(folder)
        folder = next(above for above in reversed(_upwards(folder)) if _place(above) == place)
        while folder not in self._inside and len(self._subfolders.get(folder, ())) == 1:
            (folder,) = self._subfolders[folder]
            if split_of(PurePath(folder[-1])) or (_place(folder) != place and _place(folder) in self._annotated):
                return
            yield folder


def portable(stated: str) -> Parts:
    """A path as any system writes it. An absolute one starts with "/", which matches no folder."""
    path = PureWindowsPath(stated)
    return ("/", *path.parts[1:]) if path.anchor else path.parts


def joined(folder: Parts, relative: Parts) -> Parts:
    parts = folder + relative
    return tuple(posixpath.normpath("/".join(parts)).split("/")) if ".." in relative and "/" not in parts else parts


def tails_of(parts: Parts) -> Iterator[Parts]:
    """The path's ends, longest first."""
    return (parts[start:] for start in range(len(parts)) if not {"/", ".."} & set(parts[start:]))


def twin(folder: Parts, name: str, other: str) -> Parts:
    """The folder with its last `name` swapped, as Ultralytics goes between images and labels."""
    at = max((at for at, part in enumerate(folder) if part.lower() == name), default=None)
    return folder if at is None else (*folder[:at], other, *folder[at + 1 :])


@lru_cache(maxsize=1024)
def _place(folder: Parts) -> Parts:
    return _telling(words_of("/".join(folder)))


def _telling(words: Iterable[str]) -> Parts:
    return tuple(word for word in words if word not in _KINDS_OF_FILE)


def _places_named_by(file: Parts) -> list[Parts]:
    """`annotations/instances_val2017.json` may be named for `val2017` or `images/val2017`."""
    words = _telling(words_of(file[-1]))
    starts = [at for at, word in enumerate(words) if not at or not word.isdigit()]
    return [_place(file[:-1]) + words[at:] for at in starts]


def _upwards(folder: Parts) -> list[Parts]:
    return [folder[:depth] for depth in range(len(folder), -1, -1)]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _folded(parts: Parts) -> Parts:
    return tuple(map(_fold, parts))


def _unique(groups: Iterable[list[Path]]) -> list[Path]:
    return list(dict.fromkeys(path for group in groups for path in group))


def _only(found: list[Path], file: Path, stated: str) -> Path:
    photo = f"its photo {stated}".rstrip()
    if len(found) > 1:
        raise InputError(f"{file}: {photo} matches several photos: {', '.join(map(str, found[:5]))}")
    if not found:
        raise InputError(f"{file}: {photo} is missing")
    return found[0]
