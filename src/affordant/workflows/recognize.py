"""`affordant.recognize`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from affordant.errors import DatasetError, InputError, MissingExtraError, require_extra
from affordant.io.clips import Clip, find_clips
from affordant.io.depth import Unit
from affordant.io.frames import ANY_TOPICS, Topics
from affordant.progress import Track, silent
from affordant.runtime.compute import Compute
from affordant.workflows.arguments import CameraSource, PathLike, Paths, one_or_more, read_calibration
from affordant.workflows.loading import load_recogniser
from affordant.workflows.outcome import Outcome

if TYPE_CHECKING:
    from affordant.recognition.runtime import Recognition
    from affordant.recognition.untrained import UntrainedRecogniser


@dataclass
class Recognised(Outcome):
    """
    Attributes:
        results: One for each clip that could be read. One that was cut short is also in `errors`.
    """

    results: "list[Recognition]" = field(default_factory=list)


def recognize(
    clips: Paths,
    model: PathLike | None = None,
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
        clips: Videos, or raw clips: folders of frames, multi-page TIFF files, ROS bags, or a CSV of clips.
        model: A recognition model's folder. With none, the shipped model names each of a clip's `interactions`.
        on_clip: Called with each result as soon as it is there.
    """
    recogniser, outcome = _untrained(device) if model is None else load_recogniser(model, device=device), Recognised()
    intrinsics, unit = read_calibration(camera, depth_unit)
    found = list_clips(one_or_more(clips, "clip"), topics, outcome)
    for clip in track(found, "Recognising", len(found)):
        try:
            result = recogniser.recognize(clip, camera=intrinsics, depth_unit=unit)
        except (InputError, MissingExtraError) as error:
            outcome.fail(error)
            continue
        if result.damage:
            outcome.fail(result.damage)
        outcome.results.append(result)
        if on_clip:
            on_clip(result)
    return outcome


def list_clips(sources: Iterable[PathLike], topics: Topics, outcome: Outcome) -> list[Clip]:
    """A source that holds none is a failure in `outcome`, and stops no other."""
    found: list[Clip] = []
    for source in sources:
        try:
            found += find_clips(Path(source), topics)
        except (DatasetError, InputError) as error:
            outcome.fail(error)
    return found


def _untrained(device: str) -> "UntrainedRecogniser":
    require_extra("video", "Recognition", "cv2", "scipy")
    from affordant.interaction.observer import Observer
    from affordant.recognition.untrained import UntrainedRecogniser

    return UntrainedRecogniser(Observer(Compute(device=device)))
