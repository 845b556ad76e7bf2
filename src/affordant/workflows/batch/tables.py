"""Keeps a folder's tables up to date. Each is of one model and options, and no row goes without its replacement."""

import logging
from collections.abc import Iterator, Set
from pathlib import Path

from affordant.errors import has_modules
from affordant.files import atomic, sha256
from affordant.workflows.batch.coco import write_objects, write_regions
from affordant.workflows.batch.entry import Entry
from affordant.workflows.batch.ground_job import GroundJob
from affordant.workflows.batch.ledger import Ledger, Origin
from affordant.workflows.batch.parquet import write_parquet

log = logging.getLogger(__name__)

PARQUET_FILE, COCO_FILE = "results.parquet", "results.coco.json"
OBJECTS_FILE = "objects.coco.json"  # apart, since readers of the other take every category for an action
_WRITERS = {PARQUET_FILE: write_parquet, COCO_FILE: write_regions, OBJECTS_FILE: write_objects}


def update(ledger: Ledger, job: GroundJob, asked: Set[str], has_results: bool) -> None:
    """Write the tables that this run or an earlier one asked for.

    If one holds results that this run did not replace, it is left as it is; or, if it must be written, kept beside.
    """
    outdated: set[str] = set()
    actions: dict[str, None] = {}

    def current() -> Iterator[Entry]:
        for entry in ledger.entries(job.settings):
            if entry.is_outdated():
                outdated.add(entry.stem)
            else:
                actions.update(dict.fromkeys(entry.actions))
                yield entry

    for name, origin in ledger.tables().items():
        path = ledger.out / name
        exists = path.exists()
        has_more = exists and _has_other_results(origin, ledger, job)
        can_write = name in _WRITERS and (name != PARQUET_FILE or has_modules("pyarrow"))
        if not can_write or (name not in asked and has_more) or (not has_results and (exists or name not in asked)):
            if exists:
                log.warning("%s is from an earlier run, and was left as it is.", path)
            continue
        with atomic(path) as temporary:
            _WRITERS[name](temporary, current(), job.run)
            if exists and (has_more or outdated):
                _set_aside(path)
            ledger.note_table(name, Origin(job.settings, list(actions)))
    ledger.forget(outdated, job.settings)  # or each later run would set a table aside for them


def _has_other_results(origin: Origin | None, ledger: Ledger, job: GroundJob) -> bool:
    """Whether a table has photos or actions, from other settings, that this run has not done again."""
    # Format 1 did not note a table's origin, so it may be any.
    origins = [origin] if origin else [Origin(each, list(job.model.actions)) for each in ledger.all_settings()]
    return not all(
        settings == job.settings or (set(actions) <= set(job.actions) and ledger.covers(job.settings, settings))
        for settings, actions in origins
    )


def _set_aside(path: Path) -> None:
    kept = path.replace(path.with_name(path.name.replace(".", f".{sha256(path)[:10]}.", 1)))
    log.warning("The earlier %s has results that this run did not replace, so it is kept as %s.", path.name, kept)
