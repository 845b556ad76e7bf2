"""`affordant train`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from affordant.cli.console import parse_pairs, say, track
from affordant.cli.options import (
    WHOLE_DATASET,
    CameraSource,
    DatasetOptions,
    DepthUnit,
    ImpossibleFile,
    read_camera_options,
)
from affordant.errors import UsageError, require_extra
from affordant.methods import FOR_CLIPS, FOR_PHOTOS

_METHODS = f"For photos: {', '.join(FOR_PHOTOS)}. For clips: {', '.join(FOR_CLIPS)}."


def train(
    *datasets: Annotated[Path, Parameter(required=True)],
    out: Path,
    method: Annotated[str | None, Parameter(help=f"{_METHODS} By default, the first that suits the data.")] = None,
    preset: str | None = None,
    overrides: Annotated[list[str] | None, Parameter(name="--set")] = None,
    seed: int | None = None,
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
        preset: accurate (default) or fast for supervised and watch; laptop (default) or paper for the papers' methods.
        overrides: NAME=VALUE: change one setting. Repeat it for more.
        seed: The same seed gives the same model on the same machine.
        device: By default, CUDA if there is one.
        cache: Keep frozen features in this folder for later runs. By default they are deleted at the end.
        overwrite: Replace a model or an unfinished run in the output folder.
    """
    from affordant.io.clips import holds_clips

    name = method.lower().replace("_", "-") if method else "sensorimotor" if holds_clips(datasets[0]) else None
    if name and name not in FOR_PHOTOS | FOR_CLIPS:
        raise UsageError(f"unknown method {method!r}. {_METHODS}")
    require_extra("train", "Training", "torch", "timm", "accelerate", "onnxscript", "sklearn", "cv2")
    changes = parse_pairs(overrides, "--set") | ({} if seed is None else {"seed": str(seed)})
    common: dict[str, Any] = {
        "preset": preset,
        "overrides": changes,
        "device": device,
        "cache": cache,
        "overwrite": overwrite,
    }
    if name and name in FOR_CLIPS:
        from affordant.workflows.training import clips as recognition

        if len(datasets) > 1 or impossible or options != WHOLE_DATASET:
            raise UsageError(f"{name} takes one dataset of clips, and none of the options for photos")
        intrinsics, unit = read_camera_options(camera, depth_unit)
        recogniser = recognition.train(
            datasets[0], out, name, camera=intrinsics, depth_unit=unit, track=track, **common
        )
        scores = recogniser.validation if recogniser else None
    else:
        from affordant.datasets.impossible import read_impossible
        from affordant.workflows.training import photos as grounding

        grounder = grounding.train(
            options.read(*datasets), out, name, impossible=read_impossible(impossible), track=track, **common
        )
        scores = (
            {key: grounder.validation[key]["mean"] for key in ("kld", "hit") if grounder.validation}
            if grounder
            else None
        )
    if scores is not None:  # under `accelerate launch`, only the main process has them
        held_out = ", ".join(f"{key.replace('_', ' ')} {value:.3f}" for key, value in scores.items())
        say(f"Wrote {out}." + (f" On held-out data: {held_out}." if scores else ""))
