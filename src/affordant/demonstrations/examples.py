"""Writes each demonstration as a photo with a LabelMe file, and all of them on one sheet to check."""

import logging
import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from affordant.demonstrations.folder import ExamplesFolder
from affordant.errors import InputError, MissingExtraError, UsageError
from affordant.files import file_safe
from affordant.interaction.front_end import FrontEnd
from affordant.interaction.touch import Touch, TouchFinder, find_touch
from affordant.io.annotations.clicks import Click, Excluded
from affordant.io.clips import Clip, ClipFrames, find_clips
from affordant.io.images import write_image
from affordant.progress import Track, silent
from affordant.recognition.runtime import RecognitionModel
from affordant.structures.arrays import Size
from affordant.structures.camera import Array, Camera

log = logging.getLogger(__name__)

SHEET_FILE = "contact-sheet.jpg"
_RADIUS = 0.015  # metres round each contact
_CLEARANCE = 3  # radii from a contact to what counts as untouched
_TILE, _CAPTION, _COLUMNS = 240, 36, 3
_SHEET_CLIPS = 150  # a JPEG ends at 65,500 pixels, and a reader's patience sooner


def write_examples(
    clips: str | os.PathLike[str] | Sequence[Clip],
    out: str | os.PathLike[str],
    action: str | RecognitionModel,
    *,
    camera: Camera | None = None,
    depth_unit: float | None = None,
    track: Track = silent,
) -> tuple[list[Path], list[str]]:
    """Find each clip's first touch, and mark it on a frame from before the hand came.

    An example in `out` that has been corrected or added by hand is never replaced.

    Args:
        action: What the clips show, or a recognition model that names each clip's affordance.

    Returns:
        The photos, corrected ones included, and a message for each clip that is damaged or teaches nothing.
    """
    if not isinstance(action, str) and "affordance" not in action.config.labels:
        raise UsageError(f"{action.name}: names objects only, not what is done with them; give the action")
    found = find_clips(Path(clips)) if isinstance(clips, str | os.PathLike) else clips
    folder = ExamplesFolder(Path(out))
    written: list[Path] = []
    problems: list[str] = []
    tiles: list[Image.Image] = []
    for number, clip in enumerate(track(found, "Finding touches", len(found)), start=1):
        try:
            frames = ClipFrames(clip, camera, depth_unit)
            problems += [frames.damage] if frames.damage else []
            if frames.camera is None or next(iter(frames))[0] is None:
                raise InputError(f"{frames.name}: a demonstration needs colour frames and a camera")
            touch, name = (find_touch(frames), action) if isinstance(action, str) else _recognised(frames, action)
            shown = (touch.clear_frame, touch.frame)
            pictures = {n: colour for n, (colour, _) in enumerate(islice(frames, touch.frame + 1)) if n in shown}
            before, during = (Image.fromarray(np.asarray(pictures[each])) for each in shown)
            clicks = [
                Click(name, x + 0.5, y + 0.5, radius=_RADIUS * frames.camera.fx / point[2].item())
                for point, (x, y) in zip(touch.points, frames.camera.project(touch.points).tolist(), strict=True)
                if 0 <= x < before.width and 0 <= y < before.height
            ]
            if not clicks:
                raise InputError(f"{frames.name}: the touch is outside the colour camera's view")
            outlines = _untouched(frames.camera.project(touch.surface), clicks, before.size)
        except (InputError, MissingExtraError) as error:
            problems.append(str(error))
            continue
        stem = f"{number}-{file_safe(clip.name.replace('/', '_'))}"
        written.append(folder.add(stem, before, [*clicks, *(Excluded(name, each) for each in outlines)]))
        if len(tiles) < _SHEET_CLIPS:
            replaced = "; your correction is used instead" * (written[-1] in folder.corrected)
            caption = f"{written[-1].name}\n{name}: frames {shown[0]} and {shown[1]}{replaced}"
            tiles.append(_tile(before, during, clicks, caption))
    if folder.corrected:
        log.info("Kept as you corrected them: %s", ", ".join(path.name for path in folder.corrected))
    if tiles:
        width, height = tiles[0].size
        sheet = Image.new("RGB", (width * min(len(tiles), _COLUMNS), height * -(-len(tiles) // _COLUMNS)), "white")
        for index, tile in enumerate(tiles):
            sheet.paste(tile, (index % _COLUMNS * width, index // _COLUMNS * height))
        write_image(Path(out) / SHEET_FILE, sheet)
    return list(dict.fromkeys([*written, *folder.corrected])), problems


def _recognised(frames: ClipFrames, recogniser: RecognitionModel) -> tuple[Touch, str]:
    """The touch and what is done, from one pass of the front end if the recogniser separates as touches need."""
    front_end = FrontEnd(frames, recogniser.config.separation)
    finder = TouchFinder(frames, front_end) if recogniser.config.separation == "geometry" else None
    streams = front_end.streams(finder.watch if finder else None)
    touch, result = finder.touch() if finder else find_touch(frames), recogniser.recognize_streams(streams, frames.name)
    if result.affordance is None or not result.is_sure_of("affordance"):
        raise InputError(f"{frames.name}: {recogniser.name} can't tell what is done in it; give the action")
    return touch, result.affordance


def _untouched(pixels: Array, clicks: Sequence[Click], size: Size) -> list[list[list[float]]]:
    """Outlines of the rest of the thing. Without them, a small object's lesson is the object, and not its part."""
    canvas, radius = np.zeros(size[::-1], np.uint8), round(clicks[0].radius)
    columns, rows = pixels[((pixels >= 0) & (pixels < size)).all(axis=1)].astype(int).T
    canvas[rows, columns] = 1
    solid = cv2.morphologyEx(
        canvas, cv2.MORPH_CLOSE, np.ones((radius | 1,) * 2, np.uint8)
    )  # colour may be finer than depth
    for click in clicks:
        cv2.circle(solid, (round(click.x), round(click.y)), _CLEARANCE * radius, (0,), cv2.FILLED)
    contours, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outlines = (cv2.approxPolyDP(each, radius / 6, closed=True)[:, 0] + 0.5 for each in contours)
    return [each.tolist() for each in outlines if len(each) >= 3]


def _tile(before: Image.Image, during: Image.Image, clicks: Sequence[Click], caption: str) -> Image.Image:
    """The surroundings of the contact, before and at the touch."""
    reach = 9 * clicks[0].radius
    left, top, scale = clicks[0].x - reach, clicks[0].y - reach, _TILE / (2 * reach)
    tile = Image.new("RGB", (2 * _TILE + 8, _TILE + _CAPTION), "white")
    canvas = ImageDraw.Draw(tile)
    for column, picture in enumerate((before, during)):
        window = (left, top, left + 2 * reach, top + 2 * reach)
        tile.paste(
            picture.transform((_TILE, _TILE), Image.Transform.EXTENT, window, Image.Resampling.BILINEAR),
            (column * _TILE, 0),
        )
        for click in clicks:
            centre = (column * _TILE + (click.x - left) * scale, (click.y - top) * scale)
            canvas.circle(centre, click.radius * scale + 1, outline="black", width=4)
            canvas.circle(centre, click.radius * scale, outline="yellow", width=2)
    canvas.text((2, _TILE + 2), caption, fill="black", font=ImageFont.load_default(13))
    return tile
