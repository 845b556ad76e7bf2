"""Grounding many photos, on threads or on a cluster, doing only what is missing or changed."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from affordant import cluster
from affordant.errors import AffordantError, InputError, MissingExtraError, OutputError, has_modules, require_extra
from affordant.files import stamp, sweep
from affordant.parallel import in_order
from affordant.structures.arrays import Box
from affordant.structures.camera import Camera
from affordant.workflows.batch import tables
from affordant.workflows.batch.ledger import Entry, Ledger
from affordant.workflows.batch.outputs import output_stem, write_pictures
from affordant.workflows.model import GroundingModel


@dataclass(frozen=True)
class Task:
    name: str  # as the user gave it
    photo: Path  # full paths, since another machine has another working folder
    depth: Path | None
    stem: str


@dataclass(frozen=True)
class Outcome:
    stem: str
    result: Entry | AffordantError
    is_reused: bool = False


@dataclass(frozen=True)
class Job:
    """What is done to each photo, wherever it runs."""

    model: GroundingModel
    actions: list[str]
    box: Box | None = None
    camera: Camera | None = None
    depth_unit: float | None = None
    out: Path | None = None
    pictures: bool = True

    @cached_property
    def settings(self) -> str:
        predictor = self.model.predictor
        model = predictor.bundle.digest, predictor.compute.arithmetic, predictor.compute.device, version("affordant")
        return hashlib.sha256(ascii((model, self.actions, self.box, self.camera, self.depth_unit)).encode()).hexdigest()

    def __call__(self, task: Task | Outcome) -> Outcome:
        if isinstance(task, Outcome):
            return task
        inputs = {str(path): stamp(path) for path in (task.photo, task.depth) if path}
        try:
            photo = self.model.predictor.read(task.photo, task.name)
            result = self.model.ground(
                photo, self.actions, box=self.box, depth=task.depth, camera=self.camera, depth_unit=self.depth_unit
            )
            entry = Entry(task.stem, "", result.records(), list(result.size), result.depth_unit)
            if self.out:
                written = write_pictures(result, self.out, task.stem) if self.pictures else []
                masks = [tables.pack_mask(region) for each in result.values() for region in each.regions]
                outputs = {path.name: stamp(path) for path in written}
                entry = replace(entry, settings=self.settings, masks=masks, inputs=inputs, outputs=outputs)
        except (InputError, MissingExtraError, OutputError) as error:
            return Outcome(task.stem, error)
        return Outcome(task.stem, entry)


def ground_photos(
    job: Job,
    photos: Iterable[Path | InputError],
    *,
    find_depth: Callable[[Path], Path] | None = None,
    workers: int = 1,
    ray: str | None = None,
    parquet: bool = False,
    coco: bool = False,
) -> Iterator[Outcome]:
    """Each photo's outcome, in order. A table that is already in `job.out` is brought up to date too."""

    def tasks(ledger: Ledger | None) -> Iterator[Task | Outcome]:
        for photo in photos:
            if isinstance(photo, InputError):
                yield Outcome("", photo)
                continue
            stem = output_stem(photo, job.box) if ledger else ""
            try:
                task = Task(str(photo), photo.absolute(), find_depth(photo).absolute() if find_depth else None, stem)
            except InputError as error:
                yield Outcome(stem, error)
                continue
            yield (ledger and _reused(ledger.get(stem), task, job)) or task

    def run(ledger: Ledger | None) -> Iterator[Outcome]:
        if ray:
            return cluster.in_order(job, tasks(ledger), ray, is_work=lambda task: isinstance(task, Task))
        return in_order(job, tasks(ledger), workers)

    if job.out is None:
        yield from run(None)
        return
    out, started = job.out, time.time()
    if parquet:
        require_extra("parquet", "--parquet", "pyarrow")
    with closing(Ledger(out)) as ledger:
        wanted = ledger.want_tables({tables.PARQUET_FILE: parquet, tables.COCO_FILE: coco})
        for name in wanted:  # until this run ends, it would pass for this run's
            (out / name).unlink(missing_ok=True)
        for outcome in run(ledger):
            if outcome.stem and not outcome.is_reused:
                _note(ledger, out, outcome)
            if isinstance(outcome.result, OutputError):  # a full disk would fail every photo that follows
                raise outcome.result
            yield outcome
        ledger.commit()
        if tables.PARQUET_FILE in wanted and has_modules("pyarrow"):
            tables.write_parquet(out / tables.PARQUET_FILE, ledger.current(job.settings), job.model.name)
        if tables.COCO_FILE in wanted:
            tables.write_coco(out / tables.COCO_FILE, ledger.current(job.settings), job.model.name, job.actions)
    sweep(out, started)


def _reused(entry: Entry | None, task: Task, job: Job) -> Outcome | None:
    assert job.out
    if not entry or entry.settings != job.settings or (job.pictures and not entry.outputs):
        return None
    same_files = list(entry.inputs) == [str(path) for path in (task.photo, task.depth) if path]
    if not (same_files and entry.inputs_are_unchanged() and entry.outputs_are_whole(job.out)):
        return None
    return Outcome(task.stem, replace(entry, records=[each | {"image": task.name} for each in entry.records]), True)


def _note(ledger: Ledger, out: Path, outcome: Outcome) -> None:
    """Record a new result, and delete the files of the old one that it did not replace."""
    entry = outcome.result if isinstance(outcome.result, Entry) else None
    earlier = ledger.get(outcome.stem)
    for name in set(earlier.outputs if earlier else ()) - set(entry.outputs if entry else ()):
        (out / Path(name).name).unlink(missing_ok=True)
    ledger.put(outcome.stem, entry)
