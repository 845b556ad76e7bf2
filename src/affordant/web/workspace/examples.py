"""The folder of photos and marks. Each call looks at the disk again, and a file's trouble stays with that photo."""

import hashlib
import re
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from affordant.errors import InputError, MissingExtraError, OutputError, UsageError
from affordant.files import children, stamp, write_bytes
from affordant.io.annotations.documents import read_json
from affordant.io.annotations.labelme import NO_CLASS, is_labelme, read_sidecar
from affordant.io.annotations.shapes import Position, Shapes
from affordant.io.images import PHOTO_SUFFIXES, is_photo, read_photo
from affordant.structures.arrays import Size
from affordant.structures.names import normalise
from affordant.web.workspace.index import IndexFile, PhotoEntry, portable
from affordant.web.workspace.marks import Edit, Mark, MarksFile

MAX_PHOTOS = 200
_TAG_LENGTH = 10


class NoSuchPhotoError(InputError):
    pass


@dataclass(frozen=True)
class Example:
    path: Path
    name: str
    origin: str
    stamps: tuple[object, object]  # of the photo and its marks, as they were read
    size: Size | None = None  # None if the photo can't be read
    marks: Sequence[Mark] = ()
    shapes: dict[str, Shapes] = field(default_factory=dict)  # the same marks by action, as teaching takes them
    problems: Sequence[str] = ()

    @property
    def id(self) -> str:
        """Requests name photos by this, which is no path."""
        return hashlib.sha256(ascii(self.path.stem).encode()).hexdigest()[:16]


class Examples:
    def __init__(self, folder: Path, index: IndexFile) -> None:
        self._folder, self._index, self._lock = folder, index, threading.RLock()
        self._seen: dict[Path, Example] = {}

    def all(self) -> list[Example]:
        """The oldest first. A photo that has gone missing is among them, so that the page can name it."""
        with self._lock:
            entries = self._index.read().photos
            self._seen = {path: self._read(path, entries.get(path.name)) for path in self._paths()}
            return list(self._seen.values())

    def find(self, photo_id: str) -> Example:
        if example := next((each for each in self.all() if each.id == photo_id), None):
            return example
        raise NoSuchPhotoError("that photo has been removed")

    def add(self, content: bytes, name: str, origin: str = "") -> Example:
        """A photo that is there already stays as it is, and one that was lost or damaged gets its marks back."""
        read_photo(content, 1, name)
        given, tag = PureWindowsPath(name), hashlib.sha256(content).hexdigest()[:_TAG_LENGTH]
        suffix = given.suffix.lower() if given.suffix.lower() in PHOTO_SUFFIXES else ".jpg"
        with self._lock:
            examples = self.all()
            known = next((each for each in examples if each.path.stem.endswith(f".{tag}")), None)
            if known and known.size:
                return known
            if not known and len(examples) >= MAX_PHOTOS:
                raise InputError(f"{name}: the page holds {MAX_PHOTOS} photos; use `affordant teach` for more")
            path = known.path if known else self._folder / f"{portable(given.stem or 'photo')}.{tag}{suffix}"
            with self._index.editing() as index:
                index.photos.setdefault(path.name, PhotoEntry(name, origin))
            write_bytes(path, content)
            return next(each for each in self.all() if each.path == path)

    def remove(self, photo_id: str, marks: int) -> None:
        """`marks` is how many the user was told would go with it."""
        with self._lock:
            example = self.find(photo_id)
            if len(example.marks) > marks:
                raise UsageError(f"{example.name}: was not removed, since it has just been given more marks")
            try:
                example.path.with_suffix(".json").unlink(missing_ok=True)
                example.path.unlink(missing_ok=True)
            except OSError as error:
                raise OutputError(f"{error.filename}: can't be deleted: {error.strerror}") from error
            del self._seen[example.path]
            with self._index.editing() as index:
                index.photos.pop(example.path.name, None)

    def mark(self, photo_id: str, action: str, points: Sequence[Position], negative: bool) -> list[Edit]:
        """A negative area round a new mark of the part goes, since it would cancel that mark."""
        with self._lock:
            example = self.find(photo_id)
            if example.size is None:
                raise InputError(example.problems[0])
            width, height = example.size
            for x, y in points:
                if not (0 <= x <= width and 0 <= y <= height):
                    raise InputError(f"{example.name}: ({x:g}, {y:g}) is outside the {width} x {height} photo")
            addition = MarksFile(example.path, example.size).addition(photo_id, spelt(action), points, negative)
            overruled = [
                Edit(photo_id, each.shape, None, each.index)
                for each in example.marks
                if each.action == spelt(action) and each.negative and not negative and all(map(each.encloses, points))
            ]
            return self.edit([*overruled, addition])

    def relabel(self, action: str, to: str | None) -> list[Edit]:
        """Move an action's marks to another name, or with None delete them."""
        label = None if to is None else {"label": spelt(to)}
        with self._lock:
            return self.edit(
                Edit(example.id, mark.shape, label and mark.shape | label, mark.index)
                for example in self.all()
                for mark in example.marks
                if mark.action == normalise(action)
            )

    def edit(self, edits: Iterable[Edit]) -> list[Edit]:
        """Gives those that were made."""
        made = []
        with self._lock:
            examples = {each.id: each for each in self.all()}
            for photo_id, own in groupby(edits, lambda edit: edit.photo):
                if example := examples.get(photo_id):
                    made += MarksFile(example.path, example.size or (1, 1)).apply(list(own))
                    # Two writes within one tick of the clock can leave the same stamp.
                    self._seen[example.path] = replace(example, stamps=(example.stamps[0], "edited"))
        return made

    def _paths(self) -> list[Path]:
        if not self._folder.is_dir():
            return []
        files = children(self._folder)
        photos = sorted(filter(is_photo, files), key=lambda path: (stamp(path) or (0, 0))[1])
        present = set(photos)
        stems = {path.stem for path in photos}
        known = [path for path in self._seen if path in present or path.stem not in stems]
        stems |= {path.stem for path in known}
        orphans = (_photo_of(path) for path in files if path.suffix == ".json" and path.stem not in stems)
        return list(dict.fromkeys([*known, *photos, *filter(None, orphans)]))

    def _read(self, path: Path, entry: PhotoEntry | None) -> Example:
        entry = entry or PhotoEntry(unquote(re.sub(rf"\.[0-9a-f]{{{_TAG_LENGTH}}}$", "", path.stem)) + path.suffix)
        stamps, last = (stamp(path), stamp(path.with_suffix(".json"))), self._seen.get(path)
        if last and (last.stamps, last.name) == (stamps, entry.name):
            return last
        example = Example(path, entry.name, entry.origin, stamps)
        try:
            if not stamps[0]:
                raise InputError(f"{entry.name}: is missing from {path.parent}. Add it again, and it has its marks.")
            is_same = last and last.size and last.stamps[0] == stamps[0]
            example = replace(example, size=last.size if last and is_same else read_photo(path, 1, entry.name).size)
        except (InputError, MissingExtraError) as error:
            example = replace(example, problems=[str(error)])
        return _with_marks(example)


def spelt(action: str) -> str:
    if not (name := normalise(action)).strip("_") or name in NO_CLASS:
        raise UsageError(f"{action!r} can't be an action's name")
    return name


def _with_marks(example: Example) -> Example:
    try:
        example = replace(example, marks=MarksFile(example.path, example.size or (1, 1)).marks())
    except InputError as error:
        return replace(example, problems=[*example.problems, f"{example.name}: its marks can't be read. {error}"])
    if example.size is None:
        return example
    annotated, shapes = read_sidecar(example.path), dict[str, Shapes]()
    for label, own in annotated.by_label().items():
        shapes[normalise(label)] = shapes.get(normalise(label), Shapes()) + own
    return replace(example, shapes=shapes, problems=[f"{example.name}: {each}" for each in annotated.problems])


def _photo_of(marks: Path) -> Path | None:
    """Where the photo of a LabelMe file should be. None for any other file."""
    with suppress(InputError):
        if is_labelme(document := read_json(marks)):
            stated = Path(str(document.get("imagePath")))
            return marks.with_suffix(stated.suffix if is_photo(stated) else ".jpg")
    return None
