"""`affordant reproduce`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import affordant
from affordant.cli.console import parse_pairs, print_json, print_table, printable, say, track

if TYPE_CHECKING:
    from affordant.workflows.reproduction.plan import Table


def reproduce(
    paper: str,
    /,
    *tables: str,
    dataset: Path,
    out: Path = Path("runs"),
    preset: str = "laptop",
    overrides: Annotated[list[str] | None, Parameter(name="--set")] = None,
    method: list[str] | None = None,
    seeds: int = 3,
    saliency: Path | None = None,
    device: Literal["cpu", "cuda"] | None = None,
    check: bool = False,
    json: bool = False,
) -> None:
    """Train what a paper's tables need, and print them. Finished runs are not repeated, and a broken one resumes.

    Args:
        paper: grounding or recognition.
        tables: By default, all of that paper's.
        dataset: AGD20K or SOR3D, or data in its layout.
        out: Where runs, frozen features, reports and plots are kept.
        preset: laptop, paper or authors.
        overrides: NAME=VALUE: change one setting in each run that has it. Repeat it for more.
        method: A row of the comparison, by name or as module:Class. Repeat it for more. By default, the paper's.
        seeds: How many runs make a row that has a mean and a deviation.
        saliency: Photos and gaze maps, for the grounding paper's two saliency methods.
        device: By default, CUDA if there is one.
        check: Check and list the runs, and train nothing.
        json: Print one JSON line for each table, or with --check for each run.
    """
    outcome = affordant.reproduce(
        paper,
        tables,
        dataset=dataset,
        out=out,
        preset=preset,
        overrides=parse_pairs(overrides, "--set"),
        methods=method,
        seeds=seeds,
        saliency=saliency,
        device=device,
        check=check,
        on_table=_print_record if json else _print,
        track=track,
    )
    if check and json:
        print_json(*({"run": name, "finished": is_done} for name, is_done in outcome.runs))
    elif check:
        rows = [(name, "finished" if is_done else "ready") for name, is_done in outcome.runs]
        print_table("Runs", ("run", "state"), rows)


def _print(table: "Table") -> None:
    print_table(table.title, table.header, table.rows)
    if table.notes:
        print(printable("\n".join(table.notes)), end="\n\n", flush=True)
    for path in table.files:
        say(f"Wrote {path}")


def _print_record(table: "Table") -> None:
    print_json(asdict(table) | {"files": list(map(str, table.files))})
