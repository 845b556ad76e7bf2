"""Labelled clips for training and evaluation, from raw or prepared data."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from affordant.errors import DatasetError, InputError
from affordant.files import find_child, sha256
from affordant.interaction.front_end import Separation, Streams
from affordant.interaction.stage import SIDE
from affordant.io.clips import PREPARED_FILE, find_clips, sor3d_labels
from affordant.io.images import open_image_file, read_photo
from affordant.io.splits import split_of
from affordant.progress import Track, silent
from affordant.recognition.inputs import stream_pictures
from affordant.recognition.pictures import Ranges
from affordant.recognition.prepare import prepare, read_prepared, read_streams
from affordant.structures.camera import Camera

log = logging.getLogger(__name__)

_SOR3D_PICTURES = {"appearance": "003.png", "flow": "001.png"}


@dataclass(frozen=True, eq=False)
class LabelledClip:
    name: str
    folder: Path
    split: str
    labels: dict[str, str]
    fingerprint: str
    ranges: Ranges | None  # None: prepared SOR3D, which has two finished pictures and no depth

    @property
    def group(self) -> str:
        """Clips of one group are too alike to stand on both sides of a split."""
        return self.labels.get("subject") or self.labels.get("recording") or self.name

    def streams(self, with_colour: bool = True) -> Streams:
        if self.ranges is None:
            raise InputError(
                f"{self.folder}: prepared SOR3D has only the appearance and flow pictures, not the streams"
            )
        return read_streams(self.folder, with_colour)

    def pictures(self, names: Sequence[str], ranges: Ranges | None, frames: int) -> dict[str, list[Image.Image]]:
        if self.ranges is None and set(names) <= set(_SOR3D_PICTURES):
            photos = {name: read_photo(self.folder / _SOR3D_PICTURES[name]) for name in names}
            return {name: [Image.fromarray(photo.resized((SIDE, SIDE)))] for name, photo in photos.items()}
        streams = self.streams(with_colour=False)
        return {name: stream_pictures(streams, name, ranges, frames, self.name) for name in names}


@dataclass(frozen=True)
class ClipSet:
    root: Path
    clips: list[LabelledClip]
    separation: Separation
    failures: list[str]

    def select(self, split: str) -> list[LabelledClip]:
        return [clip for clip in self.clips if clip.split == split]


def read_clips(
    source: Path,
    work: Path,
    *,
    separation: Separation = "geometry",
    camera: Camera | None = None,
    depth_unit: float | None = None,
    splits: Sequence[str] = ("train", "val", "test"),
    track: Track = silent,
) -> ClipSet:
    """Read a prepared folder, prepared SOR3D, or raw clips, which go through the front end into `work`."""
    if (source / PREPARED_FILE).is_file():
        collection, stored = read_prepared(source)
        clips = [
            LabelledClip(
                folder.relative_to(source).as_posix(), folder, each.split, each.labels, each.fingerprint, each.ranges
            )
            for folder, each in stored.items()
        ]
        return ClipSet(source, _with_splits(clips, source), collection.separation, [])
    if pictures := prepared_sor3d(source):
        return ClipSet(
            source, _with_splits([_sor3d_clip(source, path.parent) for path in pictures], source), "paper", []
        )

    raw = find_clips(source)
    listed = _with_splits(
        [LabelledClip(each.name, work / each.name, each.split, each.labels, "", None) for each in raw], source
    )
    wanted = [replace(each, split=clip.split) for each, clip in zip(raw, listed, strict=True) if clip.split in splits]
    outcome = prepare(
        wanted, work, separation=separation, camera=camera, depth_unit=depth_unit, pictures=False, track=track
    )
    stored = read_prepared(work)[1]
    clips = [
        replace(clip, fingerprint=stored[clip.folder].fingerprint, ranges=stored[clip.folder].ranges)
        for clip in listed
        if clip.split in splits and clip.folder in stored
    ]
    return ClipSet(source, clips, separation, list(map(str, outcome.errors)))


def prepared_sor3d(root: Path) -> list[Path]:
    """The appearance pictures of `<split>/<class>/<recording>/`."""
    pictures = sorted(root.glob(f"*/*/*/{_SOR3D_PICTURES['appearance']}"))
    return [] if pictures and _is_raw_frame(pictures[0]) else pictures


def _is_raw_frame(path: Path) -> bool:
    """A raw clip's frame can have the same name, but its clip has a depth folder, or it is 16-bit depth itself."""
    with open_image_file(path) as image:
        return image.mode.startswith("I") or find_child(path.parent.parent, "depth") is not None


def _sor3d_clip(root: Path, folder: Path) -> LabelledClip:
    relative = folder.relative_to(root)
    # The folder above is the class, and "Subject" in a name may be the camera, so no subject is known.
    named = sor3d_labels(relative)
    labels = {"object": relative.parts[1].casefold(), "recording": named.get("recording", "/".join(relative.parts[1:]))}
    labels |= {"affordance": named["affordance"]} if named.get("affordance") else {}
    content = "".join(sha256(path) for name in _SOR3D_PICTURES.values() if (path := folder / name).exists())
    return LabelledClip(relative.as_posix(), folder, split_of(Path(relative.parts[0])) or "", labels, content, None)


def _with_splits(clips: list[LabelledClip], source: Path) -> list[LabelledClip]:
    """Check the given splits. If there are none, make the paper's: 25, 25 and 50% of the subjects."""
    if not any(clip.split for clip in clips):
        subjects = sorted({clip.labels.get("subject", "") for clip in clips})
        if len(subjects) < 4 or "" in subjects:
            log.info("No clip has a split and there are under four subjects, so all clips are for training.")
            return [replace(clip, split="train") for clip in clips]
        log.info("No clip has a split, so the subjects are split 25 / 25 / 50 for training, validation and test.")
        order = np.random.default_rng(0).permutation(subjects).tolist()
        split = {name: ("train", "test", "val", "test")[index % 4] for index, name in enumerate(order)}
        clips = [replace(clip, split=split[clip.labels["subject"]]) for clip in clips]
    if unsplit := [clip.name for clip in clips if not clip.split]:
        raise DatasetError(f"{source}: {len(unsplit)} clips have no split while others do, such as {unsplit[0]}")
    _check_apart(clips, source, "subject", lambda labels: labels.get("subject"))
    _check_apart(
        clips,
        source,
        "recording",
        lambda labels: labels.get("recording") and f"{labels.get('subject', '')} {labels['recording']}".strip(),
    )
    return clips


def _check_apart(
    clips: list[LabelledClip], source: Path, kind: str, key: Callable[[dict[str, str]], str | None]
) -> None:
    splits = defaultdict(set)
    for clip in clips:
        splits[key(clip.labels)].add(clip.split)
    for name, found in splits.items():
        if name and len(found) > 1:
            raise DatasetError(f"{source}: {kind} {name} is in two splits: {' and '.join(sorted(found))}")
