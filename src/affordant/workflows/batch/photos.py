"""Running a job on many photos: on threads, on a cluster, or as the frames of a scene."""

import logging
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path

from affordant import cluster
from affordant.errors import InputError
from affordant.grounding.sources import frame_times
from affordant.io.depth import describe_unit
from affordant.io.pairing import in_frame_order
from affordant.parallel import in_order
from affordant.structures.frame import Frame
from affordant.structures.grounding import Grounding
from affordant.structures.photo import Photo
from affordant.workflows.batch.inputs import Inputs
from affordant.workflows.batch.job import Done, Job, Made, Task
from affordant.workflows.batch.outputs import output_stem

log = logging.getLogger(__name__)


class UnitLog:
    """Says each depth unit once."""

    def __init__(self) -> None:
        self._said: set[float] = set()

    def __call__(self, unit: float | None) -> None:
        if unit and unit not in self._said:
            self._said.add(unit)
            log.info("Reading depth in units of %s.", describe_unit(unit))


def run_photos(
    job: Job[Made],
    inputs: Inputs,
    workers: int = 1,
    ray: str | None = None,
    reuse: Callable[[Task], Done[Made] | None] = lambda task: None,
) -> Generator[Done[Made], None, None]:
    """Each photo's result, in order."""
    find_companions = inputs.companion_finder()

    def tasks() -> Iterator[Task | Done[Made]]:
        for photo in inputs.photos():
            try:
                if isinstance(photo, InputError):
                    raise photo
                companions = find_companions(photo)
            except InputError as error:
                yield Done(error)
                continue
            task = Task(str(photo), photo.absolute(), *companions, output_stem(photo, job.box) if job.out else "")
            yield reuse(task) or task

    if job.follow:
        yield from _follow(job, tasks())
    elif ray:
        yield from cluster.in_order(job, tasks(), ray, is_work=lambda task: isinstance(task, Task))
    else:
        yield from in_order(job, tasks(), workers)


def _follow(job: Job[Made], tasks: Iterable[Task | Done[Made]]) -> Iterator[Done[Made]]:
    """Each folder's photos are the frames of one scene."""
    folders: defaultdict[Path, dict[Path, Task]] = defaultdict(dict)
    for task in tasks:
        if isinstance(task, Done):
            yield task
        else:
            folders[task.photo.parent][task.photo] = task
    for frames in folders.values():
        yield from _follow_scene(job, [frames[path] for path in in_frame_order(frames)])


def _follow_scene(job: Job[Made], frames: list[Task]) -> Iterator[Done[Made]]:
    stream = job.stream(())
    moments = dict(zip(frames, enumerate(frame_times([task.photo for task in frames])), strict=True))

    def ground(photo: Photo, task: Task) -> Grounding:
        number, seconds = moments[task]
        return stream.process(Frame(photo, seconds, task.depth, camera_pose=task.pose), number)

    return (job(task, ground) for task in frames)
