"""A folder of examples that a person corrects, and that later runs add to."""

import hashlib
import os
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path

from PIL import Image

from affordant.errors import InputError, MissingExtraError
from affordant.files import children, read_bytes, write_bytes
from affordant.io.annotations.clicks import Click, Excluded, clicks_file
from affordant.io.images import is_photo, read_photo, write_image


class ExamplesFolder:
    """A hidden file beside each example has its digest as it was written. Any that now differs is the user's."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        photos = [path for path in (children(folder) if folder.is_dir() else ()) if is_photo(path)]
        self.corrected = [path for path in photos if path.with_suffix(".json").is_file() and not _is_as_written(path)]
        # By content, since a clip's number changes when others are added.
        self._by_pixels = {pixels: path for path in self.corrected if (pixels := _pixels_of_file(path))}

    def add(self, stem: str, picture: Image.Image, shapes: Sequence[Click | Excluded]) -> Path:
        """The photo's path: a new one, or that of the same picture with the user's annotations."""
        if kept := self._by_pixels.get(_pixels(picture)):
            return kept
        stems = chain([stem], (f"{stem}-{number}" for number in count(2)))
        photo = next(path for each in stems if self._is_free(path := self._folder / f"{each}.png"))
        photo.with_suffix(".json").unlink(missing_ok=True)  # after a kill, it must not pass for a correction
        write_image(photo, picture)
        marks = clicks_file(photo, picture.size, shapes)
        write_bytes(_note(photo), _digest(photo, marks))  # nor must the new one
        write_bytes(photo.with_suffix(".json"), marks)
        return photo

    def _is_free(self, photo: Path) -> bool:
        return not os.path.lexists(photo.with_suffix(".json")) or _is_as_written(photo)


def _note(photo: Path) -> Path:
    return photo.with_name(f".{photo.stem}.sha256")


def _digest(photo: Path, marks: bytes) -> bytes:
    return hashlib.sha256(read_bytes(photo) + marks).hexdigest().encode()


def _is_as_written(photo: Path) -> bool:
    try:
        return read_bytes(_note(photo)) == _digest(photo, read_bytes(photo.with_suffix(".json")))
    except InputError:
        return False


def _pixels(picture: Image.Image) -> bytes:
    return hashlib.sha256(picture.tobytes()).digest()


def _pixels_of_file(photo: Path) -> bytes | None:
    try:
        return _pixels(read_photo(photo).full())
    except (InputError, MissingExtraError):  # teaching names it
        return None
