"""Writes each demonstration as a photo with a LabelMe file, and all of them on one sheet to check."""

import logging
import os
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from PIL import Image

from affordant.demonstrations.finding import demonstrations_in
from affordant.demonstrations.folder import ExamplesFolder
from affordant.demonstrations.sheet import contact_sheet, tile
from affordant.errors import InputError, MissingExtraError, UsageError
from affordant.files import file_safe
from affordant.interaction.footage import Footage
from affordant.interaction.observer import Observer
from affordant.interaction.sighted_streams import streams_and_touch_of
from affordant.interaction.touch import Touch, touch_if_any
from affordant.io.clips import Clip, find_clips
from affordant.io.images import write_image
from affordant.progress import Track, silent
from affordant.recognition.runtime import RecognitionModel
from affordant.structures.camera import Camera

log = logging.getLogger(__name__)

SHEET_FILE = "contact-sheet.jpg"
_SHEET_TILES = 150  # a JPEG ends at 65,500 pixels, and a reader's patience sooner


def write_examples(
    clips: str | os.PathLike[str] | Sequence[Clip],
    out: str | os.PathLike[str],
    action: str | RecognitionModel,
    *,
    camera: Camera | None = None,
    depth_unit: float | None = None,
    observer: Observer | None = None,
    track: Track = silent,
) -> tuple[list[Path], list[str]]:
    """Find where each thing in the clips is first taken, and mark that on a frame from before the hand came.

    An example in `out` that has been corrected or added by hand is never replaced.

    Args:
        action: What the clips show, or a recognition model that names each clip's affordance.

    Returns:
        The photos, corrected ones included, and a message for each clip that is damaged or teaches nothing.
    """
    if not isinstance(action, str) and "affordance" not in action.config.labels:
        raise UsageError(f"{action.name}: names objects only, not what is done with them; give the action")
    found = find_clips(Path(clips)) if isinstance(clips, str | os.PathLike) else clips
    folder, observer = ExamplesFolder(Path(out)), observer or Observer()
    written: list[Path] = []
    problems: list[str] = []
    tiles: list[Image.Image] = []
    for number, clip in enumerate(track(found, "Finding contacts", len(found)), start=1):
        title = clip.name.removesuffix(clip.depth.suffix).replace("/", "_")
        stem, footage = f"{number}-{file_safe(title)}", None
        try:
            footage = Footage(clip, camera, depth_unit)
            name, touch = _action_and_touch(action, footage)
            by_frame = groupby(demonstrations_in(footage, observer, touch), lambda each: each.frame)
            for index, (_, same_frame) in enumerate(by_frame, start=1):
                contacts = list(same_frame)
                shapes = [shape for each in contacts for shape in each.shapes(name, contacts)]
                written.append(path := folder.add(stem + f"-{index}" * (index > 1), contacts[0].photo, shapes))
                note = "; your correction is used instead" * (path in folder.corrected)
                for each in contacts[: _SHEET_TILES - len(tiles)]:
                    frames = f"frames {each.frame} and {each.start_frame}"
                    tiles.append(tile(each, f"{path.name}\n{name}, {each.object or 'unnamed'}: {frames}{note}"))
        except (InputError, MissingExtraError) as error:
            problems.append(str(error))
        problems += filter(None, [footage.damage if footage else None])
    if folder.corrected:
        log.info("Kept as you corrected them: %s", ", ".join(path.name for path in folder.corrected))
    if tiles:
        write_image(Path(out) / SHEET_FILE, contact_sheet(tiles))
    return list(dict.fromkeys([*written, *folder.corrected])), problems


def _action_and_touch(action: str | RecognitionModel, footage: Footage) -> tuple[str, Touch | None]:
    if isinstance(action, str):
        return action, touch_if_any(footage.frames)
    streams, touch = streams_and_touch_of(footage, action.config.separation)
    result = action.recognize_streams(streams, footage.name)
    if result.affordance is None or not result.is_sure_of("affordance"):
        raise InputError(f"{result.clip}: {action.name} can't tell what is done in it; give the action")
    return result.affordance, touch
