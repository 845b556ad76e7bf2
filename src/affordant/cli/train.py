"""`affordant train`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import affordant
from affordant.cli.console import parse_pairs, say, track
from affordant.cli.options import (
    WHOLE_DATASET,
    CameraSource,
    DatasetOptions,
    DepthUnit,
    ImpossibleFile,
    KindsFile,
)
from affordant.methods import FOR_CLIPS, FOR_PHOTOS, FOR_SCENES

_METHODS = f"For photos: {FOR_SCENES}, {', '.join(FOR_PHOTOS)}. For clips: {', '.join(FOR_CLIPS)}. Or module:Class."


def train(
    *datasets: Annotated[Path, Parameter(required=True)],
    out: Path,
    method: Annotated[str | None, Parameter(help=f"{_METHODS} By default, the first that suits the data.")] = None,
    preset: str | None = None,
    overrides: Annotated[list[str] | None, Parameter(name="--set")] = None,
    seed: int | None = None,
    model_labels: Path | None = None,
    kinds: KindsFile = None,
    impossible: ImpossibleFile = None,
    camera: CameraSource = None,
    depth_unit: DepthUnit = None,
    device: Literal["cpu", "cuda"] | None = None,
    cache: Path | None = None,
    overwrite: bool = False,
    options: DatasetOptions = WHOLE_DATASET,
) -> None:
    """Train a model. After a break, the same command resumes.

    Args:
        datasets: One or more datasets of photos, or one of clips.
        out: The model folder to write.
        model_labels: The file that `affordant label` wrote. With it, the method is scenes, which knows objects.
        preset: accurate (default) or fast for our methods; laptop (default) or paper for the papers' methods.
        overrides: NAME=VALUE: change one setting. Repeat it for more.
        seed: The same seed gives the same model on the same machine.
        device: By default, CUDA if there is one.
        cache: Keep frozen features in this folder for later runs. By default they are deleted at the end.
        overwrite: Replace a model or an unfinished run in the output folder.
    """
    config = affordant.train(
        datasets,
        out,
        method,
        preset=preset,
        overrides=parse_pairs(overrides, "--set"),
        seed=seed,
        model_labels=model_labels,
        kinds=kinds,
        impossible=impossible,
        camera=camera,
        depth_unit=depth_unit,
        device=device,
        cache=cache,
        overwrite=overwrite,
        track=track,
        **options.arguments,
    )
    if config is None:  # under `accelerate launch`, only the main process has it
        return
    scores = config.validation
    if scores and config.kind == "grounding" and not config.objects:
        scores = {key: scores[key]["mean"] for key in ("kld", "hit")}
    held_out = ", ".join(f"{key.replace('_', ' ')} {value:.3f}" for key, value in scores.items())
    say(f"Wrote {out}." + (f" On held-out data: {held_out}." if scores else ""))
