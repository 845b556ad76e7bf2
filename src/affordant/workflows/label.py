"""`affordant.label`."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Literal

from affordant.datasets.kinds import Kinds, read_kinds
from affordant.datasets.scene_labels import SURE, Scene, read_labels, write_labels
from affordant.datasets.scenes import gather_scenes
from affordant.errors import DatasetError, UsageError, require_extra
from affordant.parallel import in_order, share_cores
from affordant.progress import Track, silent
from affordant.structures.grounding import KNOWS_NO_OBJECTS
from affordant.training.labelling import spreading
from affordant.workflows.arguments import PathLike, Paths, one_or_more, optional_path
from affordant.workflows.loading import load_grounder

log = logging.getLogger(__name__)

_SAVE_SECONDS = 60


def label(
    datasets: Paths,
    out: PathLike,
    *,
    model: PathLike | None = "accurate",
    teachers: bool = False,
    kinds: PathLike | None = None,
    device: Literal["cpu", "cuda"] = "cpu",
    track: Track = silent,
) -> list[Scene]:
    """Label the objects and parts in photos, for `train`'s method "scenes". Called again, it does only what is new.

    Only training photos get new objects and parts. What the datasets say themselves is kept, and is never copied.

    Args:
        datasets: Folders of photos, with annotations in any layout or with none.
        out: The file of labels, such as "labels.jsonl.xz". What it holds already is kept.
        model: Adds the objects that it is sure of, and each object's parts. None leaves that out.
        teachers: First, DETR proposes objects and SAM 2.1 outlines each box. It needs the `train` extra.
        kinds: A CSV of the kinds of object and their parts, in place of the built-in one.
        device: The teachers'.
    """
    path, table = Path(out), read_kinds(optional_path(kinds))
    known = read_labels(path) if path.exists() else {}
    folders = [Path(each) for each in one_or_more(datasets, "dataset")]
    scenes = gather_scenes(folders, known, table, track)
    if not scenes:
        raise DatasetError(f"no photos were found in {', '.join(map(str, folders))}")
    known |= {each.key: each for each in scenes}
    training = [each for each in scenes if each.split == "train"]

    def run(
        step: str, work: Callable[[Sequence[Scene]], None], chosen: list[Scene], size: int, workers: int = 1
    ) -> None:
        waiting, due = [each for each in chosen if step not in each.steps], time.monotonic() + _SAVE_SECONDS
        groups = [waiting[start : start + size] for start in range(0, len(waiting), size)]

        def on_copies(group: list[Scene]) -> list[Scene]:  # so that what is saved meanwhile is whole
            work(copies := deepcopy(group))
            return copies

        for group, copies in zip(
            groups, track(in_order(on_copies, groups, workers), step.split()[0].capitalize(), len(groups)), strict=True
        ):
            for scene, done in zip(group, copies, strict=True):
                scene.objects, scene.steps = done.objects, [*scene.steps, step]
            if time.monotonic() > due:
                write_labels(path, known.values())
                due = time.monotonic() + _SAVE_SECONDS

    try:
        if teachers:
            require_extra("train", "Labelling with teachers", "torch", "timm", "transformers")
            from affordant.training.labelling.teachers import Outliner, Proposer

            size = 8 if device == "cuda" else 1
            run("proposed", Proposer(table, device), training, size)
            run("outlined", Outliner(device), scenes, size)
        if model:
            workers, threads = share_cores(None)
            step, work = _spreader(model, threads, table)
            run(step, work, training, 1, workers)
    finally:
        write_labels(path, known.values())
    objects = [each for scene in scenes for each in scene.objects if each.score >= SURE]
    parts = sum(len(each.parts) for each in objects)
    splits = ", ".join(f"{count} {split}" for split, count in Counter(each.split for each in scenes).items())
    log.info("Wrote %s: %d photos (%s), with %d objects and %d parts.", path, len(scenes), splits, len(objects), parts)
    return scenes


def _spreader(model: PathLike, threads: int | None, kinds: Kinds) -> tuple[str, Callable[[Sequence[Scene]], None]]:
    predictor = load_grounder(model, threads=threads).predictor
    if not predictor.config.objects:
        raise UsageError(f"{predictor.name}: {KNOWS_NO_OBJECTS}")

    def work(scenes: Sequence[Scene]) -> None:
        for scene in scenes:
            photo = predictor.read(scene.photo)
            spreading.add_objects(predictor, scene, photo, kinds)
            spreading.add_parts(predictor, scene, photo, kinds)

    return f"labelled {predictor.bundle.digest[:8]}", work
