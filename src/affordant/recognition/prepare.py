"""`affordant prepare`: the front end over many clips, in parallel, into a folder that can be added to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_
from pathlib import Path
from typing import TypeVar
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import cv2
import msgspec
import numpy as np
from PIL import Image

from affordant import cluster
from affordant.errors import AffordantError, InputError, OutputError
from affordant.files import atomic, children, read_text, stamp, sweep, walk, write_json
from affordant.interaction.footage import Footage
from affordant.interaction.front_end import Separation, Streams
from affordant.interaction.separation import HAND, OBJECT
from affordant.interaction.sighted_streams import streams_of
from affordant.io.clips import PREPARED_FILE, Clip
from affordant.io.images import read_photo, write_image
from affordant.parallel import in_order, in_processes, usable_cores
from affordant.progress import Track, silent
from affordant.recognition.fingerprints import fingerprints
from affordant.recognition.pictures import Ranges, contact_sheet, tile, untile
from affordant.structures.camera import Camera

FORMAT_VERSION = 1
CLIP_FILE = "clip.json"
_STREAMS_FILE = "streams.npz"
_COLOUR_FILE = "colour.jpg"
_SHEET_FILE = "contact-sheet.jpg"
_ARRAYS = ("depth", "labels", "moves", "focal", "up", "hands")  # the last is not always there
_Stored = TypeVar("_Stored", "Collection", "PreparedClip")


@dataclass(frozen=True, kw_only=True)
class Collection:
    """`prepared.json`."""

    format_version: int = FORMAT_VERSION
    separation: Separation
    ranges: Ranges | None = None


@dataclass(frozen=True, kw_only=True)
class PreparedClip:
    """`clip.json`, which is written last."""

    format_version: int = FORMAT_VERSION
    source: str
    fingerprint: str
    split: str
    labels: dict[str, str]
    frames: int
    depth_unit: float  # 0 for a video, which has no depth
    separated: bool
    ranges: Ranges  # its own extremes
    coloured_with: Ranges | None = None


@dataclass
class Outcome:
    done: list[PreparedClip]
    skipped: list[PreparedClip]
    errors: list[AffordantError]
    damage: list[str]  # a message for each clip that was cut short, and prepared as far as it goes


def prepare(
    clips: Sequence[Clip],
    out: Path,
    *,
    separation: Separation = "geometry",
    camera: Camera | None = None,
    depth_unit: float | None = None,
    workers: int | None = None,
    ray: str | None = None,
    pictures: bool = True,
    track: Track = silent,
) -> Outcome:
    """Run the front end on each clip that is new or has changed.

    `pictures` are for people and other programs: each clip's contact sheet, and its streams in the training range.
    """
    _claim(out, separation)
    outcome = Outcome([], [], [], [])
    unique: dict[str, Clip] = {}
    for clip in clips:
        if (first := unique.setdefault(clip.name, clip)).depth.resolve() != clip.depth.resolve():
            outcome.errors.append(InputError(f"{clip.depth}: has the same name as {first.depth}"))
    work = partial(_extract, out=out, separation=separation, camera=camera, unit=depth_unit, sheet=pictures)
    todo = list(unique.values())
    results = cluster.in_order(work, todo, ray) if ray else in_processes(work, todo, workers, _one_thread)
    for result in track(results, "Preparing", len(unique)):
        if isinstance(result, AffordantError):
            outcome.errors.append(result)
        else:
            (outcome.done if result[1] else outcome.skipped).append(result[0])
            outcome.damage += filter(None, result[2:])

    stored = read_prepared(out)[1]
    # Test clips must not set the scale. Only a collection with no training clips at all uses its own.
    if basis := [clip for clip in stored.values() if clip.split == "train"] or list(stored.values()):
        ranges = reduce(or_, (clip.ranges for clip in basis))
        write_json(out / PREPARED_FILE, Collection(separation=separation, ranges=ranges))
        stale = [folder for folder, clip in stored.items() if pictures and clip.coloured_with != ranges]
        coloured = in_order(partial(_colour, ranges=ranges), stale, workers or usable_cores())  # zlib frees the lock
        errors = track(coloured, "Colouring", len(stale))
        outcome.errors += filter(None, errors)
    for folder in (out, *stored):
        sweep(folder)
    return outcome


def read_streams(folder: Path, with_colour: bool = True) -> Streams:
    """A prepared clip's streams, in physical units."""
    separated, path = _read(folder / CLIP_FILE, PreparedClip).separated, folder / _STREAMS_FILE
    try:
        with np.load(path) as arrays:
            depth, labels, moves, focal, up = (arrays[name] for name in _ARRAYS[:-1])
            hands = arrays.get("hands")
    except (OSError, ValueError, KeyError, BadZipFile) as error:
        raise InputError(f"{path}: can't be read ({error}); delete its folder and prepare it again") from error
    has_colour = with_colour and (folder / _COLOUR_FILE).exists()
    colour = untile(np.asarray(read_photo(folder / _COLOUR_FILE).decoded)) if has_colour else None
    return Streams(depth, labels, moves, colour, separated, float(focal), up, hands)


def read_prepared(root: Path) -> tuple[Collection, dict[Path, PreparedClip]]:
    """A prepared folder's settings, and its clips by folder."""
    clips = {path.parent: _read(path, PreparedClip) for path in walk(root) if path.name == CLIP_FILE}
    return _read(root / PREPARED_FILE, Collection), clips


def _one_thread() -> None:
    cv2.setNumThreads(1)


def _claim(out: Path, separation: Separation) -> None:
    marker = out / PREPARED_FILE
    if marker.exists():
        if (used := _read(marker, Collection).separation) != separation:
            raise OutputError(f"{out}: was prepared with --separation {used}; choose another folder")
    elif out.exists() and (not out.is_dir() or children(out)):
        raise OutputError(f"{out}: holds other files; choose a new or empty folder")
    else:
        write_json(marker, Collection(separation=separation))


def _extract(
    clip: Clip, out: Path, separation: Separation, camera: Camera | None, unit: float | None, sheet: bool
) -> tuple[PreparedClip, bool, str | None] | AffordantError:
    """The clip's record, whether any work was needed, and what is wrong with its recording."""
    folder, source = out / clip.name, ascii(str(clip.depth.resolve()))[1:-1]
    record = folder / CLIP_FILE
    try:
        earlier = _read(record, PreparedClip) if record.exists() else None
        if earlier and earlier.source != source and Path(earlier.source).exists():
            raise OutputError(f"{clip.depth}: {folder} already holds another clip of that name, {earlier.source}")
        footage = Footage(clip, camera, unit)
        frames = footage.frames
        known_by = fingerprints(frames, clip.topics) if frames else (ascii(stamp(clip.depth)),)
        if earlier and earlier.fingerprint in known_by and (folder / _STREAMS_FILE).exists():
            current = replace(earlier, source=source, split=clip.split, labels=clip.labels)
            if current != earlier:
                write_json(record, current)
            return current, False, footage.damage

        streams = streams_of(footage, separation)
        record.unlink(missing_ok=True)  # only now that there is something to replace it with
        _write_streams(folder, streams)
        if sheet:
            write_image(folder / _SHEET_FILE, contact_sheet(streams))
        prepared = PreparedClip(
            source=source,
            fingerprint=known_by[0],
            split=clip.split,
            labels=clip.labels,
            frames=footage.count,
            depth_unit=frames.unit if frames else 0.0,
            separated=streams.separated,
            ranges=Ranges.of(streams),
        )
        write_json(record, prepared)
    except AffordantError as error:
        return error
    except Exception as error:  # one odd clip must not cost a night's run
        return InputError(f"{clip.depth}: the front end failed on it ({type(error).__name__}: {error})")
    return prepared, True, footage.damage


def _write_streams(folder: Path, streams: Streams) -> None:
    # As np.savez_compressed writes it, but at zlib's quickest level.
    with atomic(folder / _STREAMS_FILE) as temporary, ZipFile(temporary, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name in _ARRAYS:
            if (array := getattr(streams, name)) is not None:
                with archive.open(f"{name}.npy", "w") as file:
                    np.save(file, array)
    for stale in (_COLOUR_FILE, _SHEET_FILE):
        (folder / stale).unlink(missing_ok=True)
    if streams.colour is not None:
        write_image(folder / _COLOUR_FILE, Image.fromarray(tile(streams.colour)))


def _colour(folder: Path, ranges: Ranges) -> AffordantError | None:
    try:
        has_sheet = (folder / _SHEET_FILE).exists()  # not if it was first prepared without pictures
        streams = read_streams(folder, with_colour=not has_sheet)
        if not has_sheet:
            write_image(folder / _SHEET_FILE, contact_sheet(streams))
        for name, label in (("hand", HAND), ("object", OBJECT))[: 1 + streams.separated]:
            write_image(folder / f"{name}.png", ranges.colour_depth(tile(streams.depth_of(label))))
        write_image(folder / "flow.png", ranges.colour_motion(streams.motion))
        write_json(folder / CLIP_FILE, replace(_read(folder / CLIP_FILE, PreparedClip), coloured_with=ranges))
    except AffordantError as error:
        return error
    return None


def _read(path: Path, kind: type[_Stored]) -> _Stored:
    try:
        document = msgspec.json.decode(read_text(path), type=dict)
        if document.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{path}: this release reads format version {FORMAT_VERSION}; upgrade affordant")
        return msgspec.convert(document, kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: damaged ({error}); delete it and prepare again") from error
