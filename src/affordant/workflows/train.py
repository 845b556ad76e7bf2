"""`affordant.train`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from affordant.datasets import TestSet
from affordant.datasets.impossible import read_impossible
from affordant.datasets.kinds import read_kinds
from affordant.errors import UsageError, require_extra
from affordant.io.dataset_kinds import holds_clips
from affordant.io.depth import Unit
from affordant.methods import FOR_CLIPS, FOR_PHOTOS, FOR_SCENES, method_name
from affordant.methods.outside import is_outside
from affordant.progress import Track, silent
from affordant.runtime.folder import ModelConfig
from affordant.workflows.arguments import (
    CameraSource,
    Names,
    PathLike,
    Paths,
    one_or_more,
    optional_path,
    read_calibration,
    read_datasets,
)

if TYPE_CHECKING:
    from affordant.recognition.config import RecognitionConfig


def train(
    datasets: Paths,
    out: PathLike,
    method: str | None = None,
    *,
    preset: str | None = None,
    overrides: Mapping[str, object] | None = None,
    seed: int | None = None,
    impossible: PathLike | None = None,
    model_labels: PathLike | None = None,
    kinds: PathLike | None = None,
    labels: Mapping[str, str] | None = None,
    hold_out_objects: Names = None,
    test_set: TestSet = "combined",
    camera: CameraSource = None,
    depth_unit: Unit | None = None,
    device: Literal["cpu", "cuda"] | None = None,
    cache: PathLike | None = None,
    overwrite: bool = False,
    track: Track = silent,
) -> "ModelConfig | RecognitionConfig | None":
    """Train a model into the folder `out`. Called again after a break, it resumes. Test splits are never read.

    `labels`, `hold_out_objects` and `test_set` are as in `check_dataset`, and `impossible` and `camera` as in
    `evaluate`.

    Args:
        datasets: One or more datasets of photos, or one of clips.
        method: By default "supervised" for marked photos, "watch" for unmarked ones, and "sensorimotor" for clips.
            Your own is "module:Class", with the module installed or in the working folder, or "file.py:Class".
        model_labels: The file that `label` wrote. With it, the method is "scenes": a model that knows objects.
        kinds: As in `label`.
        preset: "accurate" or "fast" for scenes, supervised and watch; "laptop" or "paper" for the papers' methods.
        overrides: Settings to change, by name.
        device: By default, CUDA if there is one.
        cache: Keep frozen features in this folder for later runs.
        overwrite: Replace a model or an unfinished run in `out`.

    Returns:
        The model's configuration, with its `validation` scores. Under `accelerate launch`, only the main process
        gets it.
    """
    paths = [Path(each) for each in one_or_more(datasets, "dataset")]
    method = method or (FOR_SCENES if model_labels else None)
    name = method_name(method) if method else "sensorimotor" if holds_clips(paths[0]) else None
    if name and not is_outside(name) and name not in (FOR_SCENES, *FOR_PHOTOS, *FOR_CLIPS):
        raise UsageError(
            f"unknown method {method!r}. For photos: {FOR_SCENES}, {', '.join(FOR_PHOTOS)}. "
            f"For clips: {', '.join(FOR_CLIPS)}. Or your own, as module:Class."
        )
    require_extra("train", "Training", "torch", "timm", "accelerate", "onnxscript", "sklearn", "cv2")
    common: dict[str, Any] = {
        "preset": preset,
        "overrides": {**(overrides or {}), **({} if seed is None else {"seed": seed})},
        "device": device,
        "cache": optional_path(cache),
        "overwrite": overwrite,
        "track": track,
    }
    if name == FOR_SCENES:
        from affordant.workflows.training import scenes

        if impossible or labels or hold_out_objects or test_set != "combined" or camera:
            raise UsageError(f"{name} learns objects and actions from its table of kinds, and takes no dataset options")
        return scenes.train(paths, Path(out), optional_path(model_labels), read_kinds(optional_path(kinds)), **common)
    if model_labels or kinds:
        raise UsageError(f"--model-labels and --kinds are for --method {FOR_SCENES}")
    if name and FOR_CLIPS.takes(name):
        from affordant.workflows.training import clips

        if len(paths) > 1 or impossible or labels or hold_out_objects or test_set != "combined":
            raise UsageError(f"{name} takes one dataset of clips, and none of the options for photos")
        intrinsics, unit = read_calibration(camera, depth_unit)
        return clips.train(paths[0], Path(out), name, camera=intrinsics, depth_unit=unit, **common)

    from affordant.workflows.training import photos

    data = read_datasets(paths, labels, hold_out_objects, test_set)
    return photos.train(data, Path(out), name, impossible=read_impossible(optional_path(impossible)), **common)
