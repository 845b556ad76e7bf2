"""`affordant.recognize`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from affordant.errors import DatasetError, InputError
from affordant.io.clips import Clip, find_clips
from affordant.io.depth import Unit
from affordant.io.frames import ANY_TOPICS, Topics
from affordant.progress import Track, silent
from affordant.workflows.arguments import CameraSource, PathLike, Paths, one_or_more, read_calibration
from affordant.workflows.loading import load_recogniser
from affordant.workflows.outcome import Outcome

if TYPE_CHECKING:
    from affordant.recognition.runtime import Recognition


@dataclass
class Recognised(Outcome):
    """
    Attributes:
        results: One for each clip that could be read. One that was cut short is also in `errors`.
    """

    results: "list[Recognition]" = field(default_factory=list)


def recognize(
    clips: Paths,
    model: PathLike,
    *,
    camera: CameraSource = None,
    depth_unit: Unit | None = None,
    topics: Topics = ANY_TOPICS,
    device: str = "cpu",
    on_clip: "Callable[[Recognition], object] | None" = None,
    track: Track = silent,
) -> Recognised:
    """Name the object in each clip, and what is done with it.

    Args:
        clips: Raw clips: folders of frames, multi-page TIFF files, ROS bags, or a CSV of clips.
        model: A recognition model's folder.
        on_clip: Called with each result as soon as it is there.
    """
    recogniser, outcome = load_recogniser(model, device=device), Recognised()
    intrinsics, unit = read_calibration(camera, depth_unit)
    found: list[Clip] = []
    for source in one_or_more(clips, "clip"):
        try:
            found += find_clips(Path(source), topics)
        except (DatasetError, InputError) as error:
            outcome.fail(error)
    for clip in track(found, "Recognising", len(found)):
        try:
            result = recogniser.recognize(clip, camera=intrinsics, depth_unit=unit)
        except InputError as error:
            outcome.fail(error)
            continue
        if result.damage:
            outcome.fail(result.damage)
        outcome.results.append(result)
        if on_clip:
            on_clip(result)
    return outcome
