"""Grounding many photos, on threads or on a cluster, doing only what is missing or changed."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from affordant import cluster
from affordant.errors import InputError, OutputError
from affordant.files import sweep
from affordant.grounding.sources import frame_times
from affordant.io.depth import describe_unit
from affordant.io.pairing import in_frame_order
from affordant.parallel import in_order
from affordant.structures.frame import Frame
from affordant.structures.grounding import Grounding
from affordant.structures.photo import Photo
from affordant.workflows.batch import tables
from affordant.workflows.batch.ground_job import GroundJob
from affordant.workflows.batch.inputs import Inputs
from affordant.workflows.batch.job import Done, Job, Made, Task
from affordant.workflows.batch.ledger import Entry, Ledger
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


def ground_photos(
    job: GroundJob, inputs: Inputs, workers: int, ray: str | None, table_names: Iterable[str]
) -> Generator[Done[Entry], None, None]:
    """`run_photos` with a ledger. An earlier result in `job.out` stays until its replacement is written."""
    if job.out is None:
        yield from run_photos(job, inputs, workers, ray)
        return
    asked, started, has_results = set(table_names), time.time(), False
    with closing(Ledger(job.out)) as ledger:
        ledger.claim_tables(asked)
        for done in run_photos(job, inputs, workers, ray, partial(_reused, ledger, job)):
            if isinstance(entry := done.result, OutputError):  # a full disk would fail every photo that follows
                raise entry
            if isinstance(entry, Entry):
                has_results = True
                if not done.is_reused:
                    ledger.put(entry.added_to(ledger.get(entry.stem, job.settings)))
            yield done
        ledger.commit()
        tables.update(ledger, job, asked, has_results)
    sweep(job.out, started)


def _reused(ledger: Ledger, job: GroundJob, task: Task) -> Done[Entry] | None:
    assert job.out
    if job.follow:  # a frame's result depends on the frames before it
        return None
    entry = ledger.get(task.stem, job.settings)
    if not (entry and entry.is_from(task.stamps()) and set(job.actions) <= set(entry.actions)):
        return None
    if job.pictures and not (entry.drawn == job.actions and entry.outputs_are_whole(job.out)):
        return None
    return Done(entry.narrowed(job.actions, task.name), is_reused=True)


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
