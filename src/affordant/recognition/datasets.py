"""Labelled clips for training and evaluation, from raw or prepared data."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from affordant.errors import DatasetError, InputError
from affordant.files import find_child, sha256
from affordant.interaction.front_end import Separation, Streams
from affordant.interaction.stage import SIDE
from affordant.io.clips import PREPARED_FILE, find_clips, sor3d_labels
from affordant.io.images import read_photo
from affordant.io.splits import split_of
from affordant.progress import Track, silent
from affordant.recognition.inputs import check_separated, stream_pictures
from affordant.recognition.pictures import Ranges
from affordant.recognition.prepare import PreparedClip, prepare, read_prepared, read_streams
from affordant.recognition.sor3d import BOTH_ROOTS, FLOW_FILE, find_recordings, find_roots
from affordant.structures.camera import Camera

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class LabelledClip:
    name: str
    folder: Path
    split: str
    labels: dict[str, str]
    fingerprint: str
    ranges: Ranges | None  # None: prepared SOR3D, which has no depth
    separated: bool = True
    finished: dict[str, Path] = field(default_factory=dict)  # prepared SOR3D's pictures, by stream

    @property
    def group(self) -> str:
        """Clips of one group are too alike to stand on both sides of a split."""
        return self.labels.get("subject") or self.labels.get("recording") or self.name

    def check_has(self, names: Sequence[str]) -> None:
        """Refuse streams that the clip can't give."""
        check_separated(names, self.separated, self.name)
        if self.ranges is None and not set(names) <= {"appearance", "flow"}:
            raise InputError(
                f"{self.folder}: prepared SOR3D has only the appearance and flow pictures, not the streams"
            )
        if self.ranges is None and not set(names) <= set(self.finished):
            raise InputError(
                f"{self.folder}: in prepared SOR3D's appearance root, {FLOW_FILE} is not the flow; {BOTH_ROOTS}"
            )

    def streams(self, with_colour: bool = True) -> Streams:
        self.check_has(["hand_frames"])
        return read_streams(self.folder, with_colour)

    def pictures(self, names: Sequence[str], ranges: Ranges | None, frames: int) -> dict[str, list[Image.Image]]:
        self.check_has(names)
        if self.finished:
            return {name: [Image.fromarray(read_photo(self.finished[name]).resized((SIDE, SIDE)))] for name in names}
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
            _as_stored(
                LabelledClip(folder.relative_to(source).as_posix(), folder, each.split, each.labels, "", None), each
            )
            for folder, each in stored.items()
        ]
        return ClipSet(source, _with_splits(clips, source), collection.separation, [])
    if source.is_dir() and not find_child(source, "clips.csv") and (roots := find_roots(source)):
        recordings, failures = find_recordings(roots)
        clips = [_sor3d_clip(*each) for each in recordings.items()]
        return ClipSet(source, _with_splits(clips, source), "paper", failures)

    raw = find_clips(source)
    listed = _with_splits(
        [LabelledClip(each.name, work / each.name, each.split, each.labels, "", None) for each in raw], source
    )
    wanted = [replace(each, split=clip.split) for each, clip in zip(raw, listed, strict=True) if clip.split in splits]
    outcome = prepare(
        wanted, work, separation=separation, camera=camera, depth_unit=depth_unit, pictures=False, track=track
    )
    stored = read_prepared(work)[1]
    clips = [_as_stored(clip, stored[clip.folder]) for clip in listed if clip.split in splits and clip.folder in stored]
    return ClipSet(source, clips, separation, list(map(str, outcome.errors)))


def _as_stored(clip: LabelledClip, stored: PreparedClip) -> LabelledClip:
    return replace(clip, fingerprint=stored.fingerprint, ranges=stored.ranges, separated=stored.separated)


def _sor3d_clip(relative: Path, pictures: dict[str, Path]) -> LabelledClip:
    # The folder above is the class, and "Subject" in a name may be the camera, so no subject is known.
    named = sor3d_labels(relative)
    labels = {"object": relative.parts[1].casefold(), "recording": named.get("recording", "/".join(relative.parts[1:]))}
    labels |= {"affordance": named["affordance"]} if named.get("affordance") else {}
    folder, split = pictures["appearance"].parent, split_of(Path(relative.parts[0])) or ""
    # Checkpoints know a clip of the appearance root by that root's first frame too.
    hashed = (pictures["appearance"], pictures.get("flow", folder / FLOW_FILE))
    content = "".join(sha256(path) for path in hashed if path.exists())
    return LabelledClip(relative.as_posix(), folder, split, labels, content, None, finished=pictures)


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
