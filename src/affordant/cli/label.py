"""`affordant label`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import affordant
from affordant.cli.console import track
from affordant.cli.options import KindsFile


def label(
    *datasets: Annotated[Path, Parameter(required=True)],
    out: Path,
    model: str = "accurate",
    teachers: bool = False,
    kinds: KindsFile = None,
    device: Literal["cpu", "cuda"] = "cpu",
) -> None:
    """Label the objects and parts in photos, for `train --method scenes`. Run again, it does only what is new.

    Args:
        datasets: Folders of photos, with annotations in any layout or with none.
        out: The file of labels, such as labels.jsonl.xz. What it holds already is kept.
        model: Adds the objects that it is sure of, and each object's parts. none leaves that out.
        teachers: First, DETR proposes objects and SAM 2.1 outlines each box: seconds a photo on a CPU.
        device: The teachers'.
    """
    chosen = None if model.lower() == "none" else model
    affordant.label(datasets, out, model=chosen, teachers=teachers, kinds=kinds, device=device, track=track)
