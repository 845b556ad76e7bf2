"""Grounding many photos into a folder, doing only what is missing or changed."""

from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial

from affordant.files import sweep
from affordant.workflows.batch import tables
from affordant.workflows.batch.entry import Entry
from affordant.workflows.batch.ground_job import GroundJob
from affordant.workflows.batch.inputs import Inputs
from affordant.workflows.batch.job import Done, Task
from affordant.workflows.batch.ledger import Ledger
from affordant.workflows.batch.photos import run_photos


def ground_photos(
    job: GroundJob, inputs: Inputs, workers: int, ray: str | None, table_names: Iterable[str]
) -> Generator[Done[Entry], None, None]:
    """`run_photos` with a ledger. An earlier result in `job.out` stays until its replacement is written."""
    if job.out is None:
        yield from run_photos(job, inputs, workers, ray)
        return
    asked, has_results = set(table_names), False
    with closing(Ledger(job.out)) as ledger:
        ledger.claim_tables(asked)
        for done in run_photos(job, inputs, workers, ray, partial(_reused, ledger, job)):
            if isinstance(entry := done.result, Entry):
                has_results = True
                if not done.is_reused:
                    ledger.put(entry.added_to(ledger.get(entry.stem, job.settings)))
            yield done
        ledger.commit()
        tables.update(ledger, job, asked, has_results)
    sweep(job.out)  # a cluster's worker may have died in the middle of a file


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
