"""Which depth file goes with which colour frame: by relative path, and by frame number or time. Never by position.

- Photos: `PhotoDepth(depth, inputs).find(photo)`, and `depth_test(depth)` for depth that lies among the photos.
- A video: `VideoDepth(folder, frame_count).find(number, time)`.
- A clip's two streams: `pair_frames(colour_frames(folder), depth_frames(folder), name)`.
- One folder's frames in order: `in_frame_order(paths)`.
"""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from statistics import median_low

from affordant.errors import InputError
from affordant.files import children, walk_lazily
from affordant.io.depth import is_depth_file
from affordant.io.depth_formats import DEPTH_SUFFIXES, HEADERLESS_SUFFIXES
from affordant.io.frame_names import Key, in_frame_order, name_key, time_of
from affordant.io.images import is_photo

__all__ = [
    "PhotoDepth",
    "VideoDepth",
    "absolute",
    "colour_frames",
    "depth_frames",
    "depth_test",
    "in_frame_order",
    "pair_frames",
]

# Two frames are of one moment if they are under 0.6 frames apart, so a dropped frame's neighbour never stands in.
_SHARE_OF_PERIOD = 0.6
_USUAL_PERIOD = 1 / 30
_MAX_GAP = 0.05  # seconds, however slow the streams are
_SUFFIXES = DEPTH_SUFFIXES | HEADERLESS_SUFFIXES  # found, so that the message can name their format


class PhotoDepth:
    """The depth files of photos.

    Args:
        depth: A folder, which is searched once.
        inputs: The photos and folders that the user named. A photo's path below them is its depth's path below
            `depth`, leaving aside folders such as `color/` and `depth/`.
    """

    def __init__(self, depth: Path, inputs: Iterable[Path] = ()) -> None:
        self._depth, self._root = depth, _folder_key(absolute(depth))
        tops = {absolute(path if os.path.isdir(path) else path.parent) for path in inputs}  # noqa: PTH112
        self._top = Path(os.path.commonpath(tops)) if len({top.anchor for top in tops}) == 1 else None
        self._files: defaultdict[Key, list[Path]] = defaultdict(list)
        keys: dict[Path, Key] = {}
        for path in walk_lazily(depth):
            if isinstance(path, Path) and path.suffix.lower() in _SUFFIXES:
                if (folder := path.parent) not in keys:
                    keys[folder] = _folder_key(folder.relative_to(depth))
                self._files[keys[folder]].append(path)
        self._streams: dict[tuple[Key, bool], _Stream] = {}
        self._by_folder: dict[Path, _Stream] = {}
        self._periods: dict[Path, float | None] = {}

    def find(self, photo: Path) -> Path:
        """Raises `InputError` unless exactly one file is the photo's."""
        folder, key = photo.parent, name_key(photo.stem)
        if folder not in self._by_folder:
            self._by_folder[folder] = self._stream(folder)
        stream = self._by_folder[folder]
        if time_of(key) is not None and folder not in self._periods:
            self._periods[folder] = _Stream(filter(is_photo, children(folder)), skip=stream).period
        found = stream.at(key, self._periods.get(folder))
        if len(found) > 1:
            found = [path for path in found if is_depth_file(path)] or found
            found = [path for path in found if path.stem == photo.stem] or found
        if not found:
            kind = "name" if time_of(key) is None else "name or time"
            raise InputError(f"{photo}: no depth files of that {kind} in {self._depth}, at the same relative path")
        if len(found) > 1:
            raise InputError(f"{photo}: {len(found)} depth files of that name: {', '.join(map(str, found[:4]))}")
        return found[0]

    def _stream(self, folder: Path) -> "_Stream":
        """The depth folder whose path ends as this one's does, over the whole of both relative paths."""
        full = absolute(folder)
        key = _folder_key(full)
        needed = len(_folder_key(full.relative_to(self._top))) if self._top and full.is_relative_to(self._top) else 0
        for tail in (key[start:] for start in range(len(key) + 1)):
            if tail in self._files and (not needed or (self._root + tail)[-needed:] == key[-needed:]):
                is_shared, files = _is_within(folder, self._depth), self._files[tail]
                if (tail, is_shared) not in self._streams:
                    self._streams[tail, is_shared] = _Stream(filter(is_depth_file, files) if is_shared else files)
                return self._streams[tail, is_shared]
        return _Stream(())


class VideoDepth:
    """A folder with a depth file for each of a video's frames, named by number or by seconds from its start.

    Args:
        frame_count: The video's, if known. It tells files that count from 1 from those that lack frame 0.
    """

    def __init__(self, folder: Path, frame_count: int | None = None) -> None:
        files = depth_frames(folder)
        if not files:
            raise InputError(f"{folder}: no depth files")
        keys = _frame_keys(files)
        numbers = [key[0] for key in keys if len(key) == 1 and not isinstance(key[0], str)]
        if len(set(numbers)) < len(files):
            raise InputError(f"{folder}: each depth file must be named by its own frame's number or time")
        self._stream = _Stream(files, keys)
        self._is_timed = any(isinstance(number, Decimal) for number in numbers)
        first, last = min(numbers), max(numbers)
        if first > (1 if self._is_timed else frame_count or first):
            raise InputError(
                f"{folder}: {files[0].name} is the first depth file, and nothing says which of the video's frames "
                "it goes with. Name the files by frame number, or by seconds from the video's start."
            )
        self._first = int(first == 1 and last + 1 != frame_count)

    def find(self, number: int, time: float | None = None) -> Path | None:
        """For the frame `number`, from 0, which is `time` seconds from the start. None if its depth was dropped."""
        if self._is_timed:
            found = [] if time is None else self._stream.at((Decimal(time),))
        else:
            found = self._stream.at((number + self._first,))
        return found[0] if found else None


def depth_test(depth: Path) -> Callable[[Path], bool]:
    """Tells whether a file that was found as a photo is the depth file `depth`, or one in the folder `depth`."""
    if not os.path.isdir(depth):  # noqa: PTH112
        return lambda path: absolute(path) == absolute(depth) and is_depth_file(path)
    is_shared = lru_cache(partial(_is_within, top=depth))
    return lambda path: is_shared(path.parent) and is_depth_file(path)


def depth_frames(folder: Path) -> list[Path]:
    """A folder's depth files in order, without the colour frames, masks or previews that lie among them."""
    files = in_frame_order(path for path in children(folder) if path.suffix.lower() in _SUFFIXES)
    series: defaultdict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in files:
        series[tuple(filter(str.isalpha, path.name))].append(path)
    # By series, so that one damaged frame is reported when it is read, and not passed over.
    others = {path for paths in series.values() if not any(map(is_depth_file, paths)) for path in paths}
    return [path for path in files if path not in others] or files


def colour_frames(folder: Path, depth: Sequence[Path] = ()) -> list[Path]:
    """A folder's photos in order. If the `depth` files lie there too, those that are named as they are."""
    photos = list(filter(is_photo, children(folder)))
    if own := {path for path in depth if path.parent == folder}:
        series = set(map(_words, own))
        photos = [path for path in photos if path not in own and _words(path) in series]
    return in_frame_order(photos)


def pair_frames(colour: Sequence[Path], depth: Sequence[Path], name: str) -> list[tuple[Path, Path]]:
    """A clip's (colour, depth) files in order. A frame that the other stream dropped is left out."""
    colour, depth = in_frame_order(colour), in_frame_order(depth)
    colours, depths = (_Stream(paths, _frame_keys(paths)) for paths in (colour, depth))
    pairs = []
    for key, paths in depths.files.items():
        found = colours.at(key, depths.period)
        if twins := next((each for each in (paths, found) if len(each) > 1), None):
            raise InputError(f"{name}: {twins[0].name} and {twins[1].name} are the same frame")
        if found and depths.at(colours.keys[found[0]], colours.period) == paths:
            pairs.append((found[0], paths[0]))
    starts = {_counted_from(stream) for stream in (colours, depths)}
    if starts == {0, 1} and len(colour) == len(depth):
        raise InputError(f"{name}: one stream counts its frames from 0 and the other from 1; number them alike")
    if not pairs or 2 * len(pairs) < len(depth):
        examples = f", such as {colour[0].name} and {depth[0].name}," if colour and depth else ""
        raise InputError(
            f"{name}: of {len(colour)} colour and {len(depth)} depth frames{examples} only {len(pairs)} share a "
            "number or a time. Name each frame's two files alike."
        )
    return pairs


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolve() would merge links)


class _Stream:
    """Files by the keys of their names, and by time."""

    def __init__(self, paths: Iterable[Path], keys: Iterable[Key] | None = None, skip: "_Stream | None" = None) -> None:
        self.keys: dict[Path, Key]
        if keys is None:
            self.keys = {path: name_key(path.stem) for path in paths if not (skip and path in skip.keys)}
        else:
            self.keys = dict(zip(paths, keys, strict=True))
        self.files: dict[Key, list[Path]] = {}
        for path, key in self.keys.items():
            self.files.setdefault(key, []).append(path)
        self._timed: dict[Key, list[tuple[Decimal, Key]]] = {}
        for key in self.files:
            if (time := time_of(key)) is not None:
                self._timed.setdefault(_series(key), []).append((time, key))
        for timed in self._timed.values():
            timed.sort(key=lambda each: each[0])
        gaps = [b[0] - a[0] for timed in self._timed.values() for a, b in pairwise(timed) if b[0] > a[0]]
        self.period = float(median_low(gaps)) if gaps else None

    def at(self, key: Key, other_period: float | None = None) -> list[Path]:
        """The files with that key, or else those of the same moment."""
        if key in self.files or (time := time_of(key)) is None:
            return self.files.get(key, [])
        timed = self._timed.get(_series(key), [])
        after = bisect_left(timed, time, key=lambda each: each[0])
        nearest = min(timed[max(after - 1, 0) : after + 1], key=lambda each: abs(each[0] - time), default=None)
        period = min(filter(None, (self.period, other_period)), default=_USUAL_PERIOD)
        if nearest and abs(nearest[0] - time) <= min(_SHARE_OF_PERIOD * period, _MAX_GAP):
            return self.files[nearest[1]]
        return []


def _is_within(folder: Path, top: Path) -> bool:
    return Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(top))


def _counted_from(stream: _Stream) -> int | None:
    """The first number of a stream that counts from 0 or 1 without a gap."""
    count = len(stream.files)
    return next((start for start in (0, 1) if all((start + n,) in stream.files for n in range(count))), None)


def _series(key: Key) -> Key:
    return tuple(token for token in key if not isinstance(token, Decimal))


def _words(path: Path) -> Key:
    return tuple(token for token in name_key(path.stem) if isinstance(token, str))


def _folder_key(folder: Path) -> Key:
    return tuple(repr(key) for key in map(name_key, folder.parts) if key)


def _frame_keys(paths: Sequence[Path]) -> list[Key]:
    """What tells the frames of one stream apart: the time, or the part of their names that varies."""
    keys = [name_key(path.stem) for path in paths]
    times = [time_of(key) for key in keys]
    if None not in times and len(set(times)) == len(keys):
        return [(time,) for time in times if time is not None]
    if len(set(map(len, keys))) != 1:
        return keys
    varying = [place for place, tokens in enumerate(zip(*keys, strict=True)) if len(set(tokens)) > 1]
    return [tuple(key[place] for place in varying) or key[-1:] for key in keys]
