"""From datasets to a model folder, for any grounding method."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from affordant.datasets import Dataset, Example, by_photo, spread
from affordant.datasets.impossible import Impossible, read_impossible, refused_actions
from affordant.evaluation.photos import evaluate, summarise
from affordant.grounding.predictor import Predictor
from affordant.io.images import read_square
from affordant.methods import FOR_PHOTOS
from affordant.methods.base.grounding import GroundingMethod, GroundingSettings
from affordant.progress import Track, silent
from affordant.runtime.bundle import Bundle
from affordant.runtime.folder import ModelConfig, Preprocessing, write_model
from affordant.training.calibration import fit_calibration
from affordant.training.checkpoint import History, stored_run
from affordant.training.loop import fit, start
from affordant.training.settings import choose_settings
from affordant.training.workspace import Workspace
from affordant.workflows.training.fingerprints import photo_fingerprint
from affordant.workflows.training.photo_job import Job, usable_examples
from affordant.workflows.training.released import ReleasedRun, released_run

log = logging.getLogger(__name__)

_EXPORT_PHOTOS = 32
_CALIBRATION_PHOTOS = 500


class Trained(NamedTuple):
    job: Job
    network: GroundingMethod
    history: History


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
    with start(device).main_process_first():
        workspace = Workspace(out, cache, overwrite)
    for data in datasets:
        data.report_left_out([each for each in data.examples if each.split == "test"], "training")
    examples = usable_examples(datasets, method_class.reads_annotations, method_class.validates_on_annotations, track)
    job = Job.of(method, settings, examples, read_impossible() if impossible is None else impossible)
    for message in job.remarks:
        log.warning("%s", message)
    if method not in FOR_PHOTOS and not workspace.checkpoint.exists() and start(device).num_processes == 1:
        job.rehearse(device, export=True)
    released = released_run(method, type(settings), preset, overrides or {})
    if trained := fit_job(job, workspace, device, track, released):
        return write_trained(trained, out, [data.root for data in datasets], workspace, track)
    return None


def fit_job(
    job: Job,
    workspace: Workspace,
    device: str | None = None,
    track: Track = silent,
    released: ReleasedRun[GroundingSettings] | None = None,
) -> Trained | None:
    """None but in the main process. `released` replaces the job's settings if the workspace holds its checkpoint."""
    accelerator = start(device)
    run = photo_fingerprint(job.method, job.settings, job.examples, job.impossible)
    stored = stored_run(workspace.checkpoint)
    if released and stored not in (None, run) and released.photo_fingerprint(job.examples, job.impossible) == stored:
        job, run = replace(job, settings=released.settings), stored
    with accelerator.main_process_first():
        network, samples = job.build(workspace.features, workspace.folder, track)
    log.info("Training %s on %d samples of %s.", job.method, len(samples), ", ".join(job.actions))

    def validation_kld() -> float | None:
        # Averaged, since every epoch of a run must be judged alike, and stored checkpoints hold such scores.
        pairs = job.score(network, job.validation, accelerator.device, "averaged")
        return float(np.mean([pair.scores.kld for pair in pairs])) if pairs else None

    history = fit(
        network,
        samples,
        job.settings,
        accelerator=accelerator,
        validate=validation_kld,
        checkpoint=workspace.checkpoint,
        run=run,
        overwrite=workspace.overwrite,
        track=track,
    )
    return Trained(job, network, history) if accelerator.is_main_process else None


def write_trained(
    trained: Trained, out: Path, sources: Sequence[Path], workspace: Workspace, track: Track = silent
) -> ModelConfig:
    """Export, calibrate and write the model folder. `sources` are the datasets' folders."""
    job, network, history = trained
    settings, training, validation, impossible = job.settings, job.training, job.validation, job.impossible
    like_test = [example for example in training if example.view == "egocentric"] or training
    graphs = network.export([read_square(each.photo, settings.size) for each in spread(like_test, _EXPORT_PHOTOS)])
    config = ModelConfig(
        method=Path(job.method).name,  # an outside method's folder is this machine's
        labels=tuple(job.actions),
        preprocessing=Preprocessing(settings.size),
        encoder=network.encoder,
        action_blind=network.action_blind,
        provenance={
            "affordant": version("affordant"),
            "datasets": [source.resolve().name for source in sources],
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
        unseen = validation or [each for each in job.examples if (each.split, each.view) == ("val", "egocentric")]
        config = _calibrate(model, unseen or spread(like_test, _CALIBRATION_PHOTOS), impossible)
    if history.validation[-1] is not None:
        config = replace(config, validation=summarise(evaluate([model], validation, impossible, track)[0].pairs))
    write_model(out, config, graphs)
    workspace.clean_up()
    return config


def default_method(datasets: Sequence[Dataset]) -> str:
    is_annotated = any(each.annotation for data in datasets for each in data.select("train"))
    return "supervised" if is_annotated else "watch"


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
