"""Grounding many photos, on threads or on a cluster, doing only what is missing or changed."""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from affordant import cluster
from affordant.errors import InputError, OutputError
from affordant.files import sweep
from affordant.grounding.sources import frame_times
from affordant.io.pairing import in_frame_order
from affordant.parallel import in_order
from affordant.structures.frame import Frame
from affordant.structures.grounding import Grounding
from affordant.structures.photo import Photo
from affordant.workflows.batch import tables
from affordant.workflows.batch.job import Done, Job, Task
from affordant.workflows.batch.ledger import Entry, Ledger
from affordant.workflows.batch.outputs import output_stem


def ground_photos(
    job: Job,
    photos: Iterable[Path | InputError],
    *,
    find_depth: Callable[[Path], Path] | None = None,
    workers: int = 1,
    ray: str | None = None,
    table_names: Iterable[str] = (),
) -> Generator[Done, None, None]:
    """Each photo's result, in order. An earlier result in `job.out` stays until its replacement is written."""

    def tasks(ledger: Ledger | None) -> Iterator[Task | Done]:
        for photo in photos:
            try:
                if isinstance(photo, InputError):
                    raise photo
                depth = find_depth(photo).absolute() if find_depth else None
            except InputError as error:
                yield Done(error)
                continue
            task = Task(str(photo), photo.absolute(), depth, output_stem(photo, job.box) if ledger else "")
            yield (ledger and _reused(ledger.get(task.stem, job.settings), task, job)) or task

    def run(ledger: Ledger | None) -> Iterator[Done]:
        if job.follow:
            return _follow(job, tasks(ledger))
        if ray:
            return cluster.in_order(job, tasks(ledger), ray, is_work=lambda task: isinstance(task, Task))
        return in_order(job, tasks(ledger), workers)

    if job.out is None:
        yield from run(None)
        return
    asked, started, has_results = set(table_names), time.time(), False
    with closing(Ledger(job.out)) as ledger:
        ledger.claim_tables(asked)
        for done in run(ledger):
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


def _reused(entry: Entry | None, task: Task, job: Job) -> Done | None:
    assert job.out
    if job.follow:  # a frame's result depends on the frames before it
        return None
    if not (entry and entry.is_from(task.stamps()) and set(job.actions) <= set(entry.actions)):
        return None
    if job.pictures and not (entry.drawn == job.actions and entry.outputs_are_whole(job.out)):
        return None
    return Done(entry.narrowed(job.actions, task.name), is_reused=True)


def _follow(job: Job, tasks: Iterable[Task | Done]) -> Iterator[Done]:
    """Each folder's photos are the frames of one scene."""
    folders: defaultdict[Path, dict[Path, Task]] = defaultdict(dict)
    for task in tasks:
        if isinstance(task, Done):
            yield task
        else:
            folders[task.photo.parent][task.photo] = task
    for frames in folders.values():
        yield from _follow_scene(job, [frames[path] for path in in_frame_order(frames)])


def _follow_scene(job: Job, frames: list[Task]) -> Iterator[Done]:
    stream = job.model.stream(
        (),
        job.actions,
        objects=job.choice.names,
        at=job.choice.at,
        follow=True,
        box=job.box,
        camera=job.camera,
        depth_unit=job.depth_unit,
    )
    moments = dict(zip(frames, enumerate(frame_times([task.photo for task in frames])), strict=True))

    def ground(photo: Photo, task: Task) -> Grounding:
        number, seconds = moments[task]
        return stream.process(Frame(photo, seconds, task.depth), number)

    return (job(task, ground) for task in frames)
