"""Which photos a call means, and which depth file goes with each."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from pathlib import Path

from affordant.errors import InputError, UsageError
from affordant.files import is_litter, walk_lazily
from affordant.io.images import is_photo
from affordant.io.pairing import PhotoDepth, absolute, depth_test
from affordant.workflows.batch.outputs import is_output


def find_photos(inputs: Iterable[Path], depth: Path | None = None) -> Iterator[Path | InputError]:
    """Each named file and each photo below each named folder, once.

    Our own outputs are passed over, and so are the depth files of `depth`, where they lie among the photos.
    """
    is_depth = depth_test(depth) if depth else lambda path: False
    earlier: set[Path] = set()  # the inputs, and not their millions of photos

    def is_new(path: Path, as_named: bool = False) -> bool:
        if not earlier:
            return True
        full = absolute(path)
        # A search passes hidden files and other suffixes over, so an earlier folder did not bring those.
        above = [] if as_named and not is_photo(path) else [full, *full.parents]
        visible = takewhile(lambda each: not each.name.startswith("."), above)
        return full not in earlier and earlier.isdisjoint(each.parent for each in visible)

    for given in inputs:
        if os.path.isdir(given):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
            is_empty = True
            for found in walk_lazily(given):
                if isinstance(found, InputError):
                    is_empty = False
                    yield found
                elif is_photo(found) and not is_output(found) and not is_depth(found):
                    is_empty = False
                    if is_new(found):
                        yield _checked(found)
            if is_empty:
                yield InputError(f"{given}: there are no photos in this folder; videos and bags are named one by one")
        elif not is_output(given) and not is_litter(given) and not is_depth(given) and is_new(given, as_named=True):
            yield _checked(given, may_be_pipe=not is_photo(given))  # as /dev/stdin and the shell's <(...) are
        earlier.add(absolute(given))


def _checked(photo: Path, may_be_pipe: bool = False) -> Path | InputError:
    """Opening a FIFO would wait for ever, and a link to itself can't be resolved."""
    try:
        mode = photo.stat().st_mode
    except FileNotFoundError:
        return photo  # named when it is read
    except OSError as error:
        return InputError(f"{photo}: {error.strerror}")
    return photo if may_be_pipe or stat.S_ISREG(mode) else InputError(f"{photo}: a pipe or a device, not a photo")


def depth_finder(depth: Path, is_one_photo: bool, inputs: Iterable[Path] = ()) -> Callable[[Path], Path]:
    """Gives each photo's depth file: the one file, or its counterpart in a folder. `inputs` are `find_photos`'s."""
    if os.path.isdir(depth):  # noqa: PTH112
        return PhotoDepth(depth, inputs).find
    if not is_one_photo:
        cause = "one depth file for several photos" if os.path.lexists(depth) else "no such folder"
        raise UsageError(f"{depth}: {cause}; give a folder of depth files")
    return lambda photo: depth
