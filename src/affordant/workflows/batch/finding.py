"""Which photos a call means, and which depth file goes with each."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from pathlib import Path

from affordant.errors import InputError, UsageError
from affordant.files import is_litter, walk, walk_lazily
from affordant.io.depth import DEPTH_SUFFIXES
from affordant.io.images import is_photo
from affordant.workflows.batch.outputs import is_output


def find_photos(inputs: Iterable[Path]) -> Iterator[Path | InputError]:
    """Each named file and each photo below each named folder, once. Our own outputs are passed over."""
    earlier: set[Path] = set()  # the inputs, and not their millions of photos

    def is_new(path: Path, as_named: bool = False) -> bool:
        if not earlier:
            return True
        full = _absolute(path)
        # A search passes hidden files and other suffixes over, so an earlier folder did not bring those.
        above = [] if as_named and not is_photo(path) else [full, *full.parents]
        visible = takewhile(lambda each: not each.name.startswith("."), above)
        return full not in earlier and earlier.isdisjoint(each.parent for each in visible)

    for given in inputs:
        if os.path.isdir(given):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
            is_empty = True
            for found in walk_lazily(given):
                if isinstance(found, InputError) or (is_photo(found) and not is_output(found)):
                    is_empty = False
                    if isinstance(found, InputError) or is_new(found):
                        yield found
            if is_empty:
                yield InputError(f"{given}: there are no photos in this folder; videos and bags are named one by one")
        elif not is_output(given) and not is_litter(given) and is_new(given, as_named=True):
            yield given
        earlier.add(_absolute(given))


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolve() would merge links)


def depth_finder(depth: Path, is_one_photo: bool) -> Callable[[Path], Path]:
    """Gives each photo's depth file: the one file, or its namesake in a folder (7_color.jpg has 7_depth.png)."""
    if not depth.is_dir():
        if not is_one_photo:
            raise UsageError(f"{depth}: one depth file for several photos; give a folder of depth files")
        return lambda photo: depth

    def key(path: Path) -> str:
        return re.sub(r"[-_. ]?(colou?r|rgb|depth)[-_. ]?", "", path.stem.lower())

    by_key: dict[str, list[Path]] = {}
    for path in walk(depth):
        if path.suffix.lower() in DEPTH_SUFFIXES and not is_output(path):
            by_key.setdefault(key(path), []).append(path)

    def find(photo: Path) -> Path:
        found = [path for path in by_key.get(key(photo), []) if not path.samefile(photo)]
        if len(found) != 1:
            raise InputError(f"{photo}: {len(found) or 'no'} depth files of that name in {depth}")
        return found[0]

    return find
