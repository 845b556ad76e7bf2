"""`affordant.reproduce`."""

import logging
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from affordant.errors import AffordantError, UsageError, require_extra
from affordant.files import atomic
from affordant.progress import Track, silent
from affordant.structures.names import listed
from affordant.training.settings import setting_name
from affordant.workflows.arguments import Names, PathLike, optional_path
from affordant.workflows.reproduction.plan import Paper, Request, Run, Table

log = logging.getLogger(__name__)

PAPERS = {
    "grounding": "affordant.workflows.reproduction.grounding:GroundingPaper",
    "recognition": "affordant.workflows.reproduction.recognition:RecognitionPaper",
}


@dataclass(frozen=True)
class Reproduced:
    """
    Attributes:
        runs: The name of each training that the tables need, and whether it was finished before this call.
        tables: Empty if the call only checked.
    """

    runs: list[tuple[str, bool]]
    tables: list[Table]


def reproduce(
    paper: str,
    tables: Names = None,
    *,
    dataset: PathLike,
    out: PathLike = "runs",
    preset: str = "laptop",
    overrides: Mapping[str, object] | None = None,
    methods: Names = None,
    seeds: int = 3,
    saliency: PathLike | None = None,
    device: Literal["cpu", "cuda"] | None = None,
    check: bool = False,
    on_table: Callable[[Table], object] | None = None,
    track: Track = silent,
) -> Reproduced:
    """Train what a paper's tables need, and fill them in. Every run is checked before the first one starts.

    Finished runs are not repeated, and a broken one resumes.

    Args:
        paper: "grounding" or "recognition".
        tables: By default, all of that paper's.
        out: Where runs, frozen features, reports and plots are kept.
        preset: "laptop", "paper" or "authors".
        overrides: Settings to change, by name, in each run that has them.
        methods: The rows of the comparison, by name or as "module:Class", in place of the paper's.
        seeds: How many runs make a row that has a mean and a deviation.
        saliency: Photos and gaze maps, for the grounding paper's two saliency methods.
        device: By default, CUDA if there is one.
        check: Stop after the checks.
        on_table: Called with each table as soon as it is complete.
    """
    if paper.lower() not in PAPERS:
        raise UsageError(f"unknown paper {paper!r}; known: {', '.join(PAPERS)}")
    if seeds < 1:
        raise UsageError(f"seeds must be 1 or more, not {seeds}")
    require_extra("train,report", "Reproducing a paper", "torch", "timm", "accelerate", "onnxscript", "cv2", "jinja2")
    from affordant.training.loop import start

    kind: type[Paper] = pkgutil.resolve_name(PAPERS[paper.lower()])
    names = list(dict.fromkeys(name.lower() for name in listed(tables))) or kind.tables
    for what, given, known in (("table", names, kind.tables), ("preset", [preset.lower()], kind.presets)):
        if unknown := [name for name in given if name not in known]:
            raise UsageError(f"unknown {what} {unknown[0]!r}; the {paper} paper has: {', '.join(known)}")
    if start(device).num_processes > 1:
        raise UsageError("reproduce runs in one process; start it without `accelerate launch`")
    request = Request(
        Path(dataset),
        Path(out),
        preset.lower(),
        overrides or {},
        list(dict.fromkeys(listed(methods))),
        seeds,
        optional_path(saliency),
        device,
        track,
    )
    plans = list(map(kind(request).plan, names))
    if unknown := [name for name in request.overrides if setting_name(name) not in request.known_settings]:
        raise UsageError(
            f"unknown setting {unknown[0]!r}; these runs have: {', '.join(sorted(request.known_settings))}"
        )
    runs = _distinct(run for plan in plans for run in plan.runs)
    outcome = Reproduced([(run.name, run.result.exists()) for run in runs], [])
    missing = [run for run in runs if not run.result.exists()]
    _check(track(missing, "Checking runs", len(missing)))
    if check:
        return outcome
    with atomic(request.folder / ".writable") as probe:
        probe.touch()
    started = 0
    for plan in plans:
        for run in (run for run in plan.runs if not run.result.exists()):
            started += 1
            log.info("Run %d of %d: %s", started, len(missing), run.name)
            run.execute()
        for table in plan.tabulate():
            outcome.tables.append(table)
            if on_table:
                on_table(table)
    return outcome


def _distinct(runs: Iterable[Run]) -> list[Run]:
    by_result: dict[Path, Run] = {}
    for run in runs:
        by_result.setdefault(run.result, run)
    return list(by_result.values())


def _check(runs: Iterable[Run]) -> None:
    """One error for all that is wrong, with each cause once."""
    causes: dict[str, list[str]] = {}
    for run in runs:
        try:
            run.check()
        except AffordantError as error:
            causes.setdefault(str(error), []).append(run.name)
    if causes:
        lines = (
            f"  {first}{f' and {len(rest)} more' if rest else ''}: {cause}" for cause, (first, *rest) in causes.items()
        )
        raise UsageError("\n".join(["nothing was trained, since these runs could not finish:", *lines]))
