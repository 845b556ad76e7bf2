"""From datasets to a model folder, for any grounding method."""

import logging
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from affordant.datasets import Dataset, Example, by_photo, spread
from affordant.datasets.check import sort_out_unusable
from affordant.datasets.impossible import Impossible, read_impossible, refused_actions
from affordant.errors import DatasetError
from affordant.evaluation.photos import evaluate, summarise
from affordant.grounding.metrics import score_map
from affordant.grounding.predictor import Predictor
from affordant.io.images import read_photo, read_square
from affordant.methods import FOR_PHOTOS
from affordant.methods.base.grounding import GroundingData, GroundingMethod
from affordant.progress import Track, silent
from affordant.runtime.bundle import Bundle
from affordant.runtime.folder import ModelConfig, Preprocessing, write_model
from affordant.structures.arrays import Pixels
from affordant.training.calibration import fit_calibration
from affordant.training.checkpoint import stored_run
from affordant.training.loop import fit, start
from affordant.training.settings import choose_settings
from affordant.training.workspace import Workspace
from affordant.workflows.training.fingerprints import photo_fingerprint
from affordant.workflows.training.released import released_run

log = logging.getLogger(__name__)

_HELD_OUT_PERCENT = 15
_EXPORT_PHOTOS = 32
_CALIBRATION_PHOTOS = 500


def train(
    datasets: Sequence[Dataset],
    out: Path,
    method: str | None = None,
    *,
    preset: str | None = None,
    overrides: Mapping[str, object] | None = None,
    impossible: Impossible | None = None,
    device: str | None = None,
    cache: Path | None = None,
    overwrite: bool = False,
    track: Track = silent,
) -> ModelConfig | None:
    """Train a model into the folder `out`. Called again after a break, it resumes.

    Test splits are never read. Under `accelerate launch`, only the main process returns the configuration.
    """
    method = method or default_method(datasets)
    method_class = FOR_PHOTOS.find(method)
    settings = choose_settings(method_class.presets, preset, overrides or {})
    impossible = read_impossible() if impossible is None else impossible
    accelerator = start(device)
    with accelerator.main_process_first():
        workspace = Workspace(out, cache, overwrite)
    examples = [each for data in datasets for each in data.examples if each.split != "test"]
    for data in datasets:
        data.report_left_out([each for each in data.examples if each.split == "test"], "training")
    reads = {"train": method_class.reads_annotations, "val": method_class.validates_on_annotations}
    examples = [each if reads[each.split] else replace(each, annotation=None) for each in examples]
    examples, problems = sort_out_unusable(examples, track)
    for problem in (*problems, *(orphan for data in datasets if reads["val"] for orphan in data.orphans)):
        log.warning("Skipped %s", problem)
    training, validation = _split(examples, method_class)
    actions = sorted(method_class.learnable_actions(training))
    validation = [example for example in validation if example.action in actions or method_class.action_blind]
    run = photo_fingerprint(method, settings, examples, impossible)
    if (stored := stored_run(workspace.checkpoint)) not in (None, run):
        released = released_run(method, type(settings), preset, overrides or {})
        if released and released.photo_fingerprint(examples, impossible) == stored:
            settings, run = released.settings, stored
    torch.manual_seed(settings.seed)
    with accelerator.main_process_first():
        network = method_class(settings, len(actions))
        samples = network.samples(
            GroundingData(training, actions, impossible, workspace.features, workspace.folder, track)
        )
    log.info("Training %s on %d samples of %s.", method, len(samples), ", ".join(actions))

    def pixels(example: Example) -> Pixels:
        return read_square(example.photo, settings.size)

    def validation_kld() -> float | None:
        divergences = []
        for group in by_photo(validation):
            inputs = network.inputs(pixels(group[0]))
            maps = network(*(value.to(accelerator.device) for value in inputs.values()))[0][0].cpu()
            for example in group:
                assert example.annotation
                truth = example.annotation.render(read_photo(example.photo, min_side=1).size)
                index = 0 if network.action_blind else actions.index(example.action)
                # Averaged, since every epoch of a run must be judged alike, and stored checkpoints hold such scores.
                if scores := score_map(maps[index].float().numpy(), truth, "averaged"):
                    divergences.append(scores.kld)
        return float(np.mean(divergences)) if divergences else None

    history = fit(
        network,
        samples,
        settings,
        accelerator=accelerator,
        validate=validation_kld,
        checkpoint=workspace.checkpoint,
        run=run,
        overwrite=workspace.overwrite,
        track=track,
    )
    if not accelerator.is_main_process:
        return None

    like_test = [example for example in training if example.view == "egocentric"] or training
    graphs = network.export([pixels(example) for example in spread(like_test, _EXPORT_PHOTOS)])
    config = ModelConfig(
        method=method,
        labels=tuple(actions),
        preprocessing=Preprocessing(settings.size),
        encoder=network.encoder,
        action_blind=network.action_blind,
        provenance={
            "affordant": version("affordant"),
            "datasets": [data.root.resolve().name for data in datasets],
            "training_examples": len(training),
            "settings": asdict(settings),
            "kept_epoch": history.best_epoch,
            "parameters": sum(parameter.numel() for parameter in network.parameters())
            + (network.encoder.parameters if network.encoder else 0),
        },
    )
    # Calibration and the recorded scores come from the exported graph, since that is what users run.
    model = Predictor(Bundle(config, graphs, str(out)))
    if not network.action_blind:
        unseen = validation or [each for each in examples if (each.split, each.view) == ("val", "egocentric")]
        config = _calibrate(model, unseen or spread(like_test, _CALIBRATION_PHOTOS), impossible)
    if history.validation[-1] is not None:
        config = replace(config, validation=summarise(evaluate([model], validation, impossible, track)[0].pairs))
    write_model(out, config, graphs)
    workspace.clean_up()
    return config


def default_method(datasets: Sequence[Dataset]) -> str:
    is_annotated = any(each.annotation for data in datasets for each in data.select("train"))
    return "supervised" if is_annotated else "watch"


def _split(examples: Sequence[Example], method: type[GroundingMethod]) -> tuple[list[Example], list[Example]]:
    """The examples to train on, and the annotated ones to choose the epoch with."""
    training = [example for example in examples if example.split == "train"]
    validation = [example for example in examples if example.split == "val" and example.annotation]
    if not validation and method.reads_annotations:
        held = {
            e.photo_key
            for e in training
            if e.annotation and zlib.crc32(e.photo.name.encode()) % 100 < _HELD_OUT_PERCENT
        }
        rest = [example for example in training if example.photo_key not in held]
        if held and method.learnable_actions(rest) == method.learnable_actions(training):
            log.info("There is no validation split, so %d training photos are held out as one.", len(held))
            training, validation = rest, [each for each in training if each.photo_key in held and each.annotation]
    if not validation and method.validates_on_annotations:
        log.info("There are no marked validation photos, so the last epoch is kept.")
    learnable = method.learnable_actions(training)
    if not learnable:
        raise DatasetError(f"no action has {method.needs} in the training split")
    if left_out := sorted({example.action for example in training} - learnable):
        log.warning("Left out, for lack of %s: %s", method.needs, ", ".join(left_out))
    return training, validation


def _calibrate(model: Predictor, examples: Sequence[Example], impossible: Impossible) -> ModelConfig:
    offered, refused = [], []
    for group in by_photo(examples):
        logits = model.decode(model.embed(model.read(group[0].photo))).logits
        by_action = dict(zip(model.actions, logits, strict=True))
        offered += [by_action[example.action] for example in group if example.action in by_action]
        refused += [by_action[action] for action in sorted(refused_actions(impossible, group) & by_action.keys())]
    if not refused:
        log.warning("The table of impossible actions covers none of these objects, so scores are not calibrated.")
    return replace(model.config, calibration=fit_calibration(offered, refused))
