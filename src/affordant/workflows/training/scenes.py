"""From labelled scenes to a model that knows objects."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

import msgspec
import torch

from affordant.datasets.kinds import Kinds
from affordant.datasets.scene_labels import SURE, read_labels
from affordant.datasets.scenes import gather_scenes
from affordant.errors import DatasetError
from affordant.evaluation.objects import SceneScores
from affordant.grounding.predictor import Predictor
from affordant.methods.scenes.network import SceneNetwork
from affordant.progress import Track, silent
from affordant.runtime.bundle import Bundle
from affordant.runtime.folder import ModelConfig, locate, write_model
from affordant.training.loop import fit, start
from affordant.training.settings import choose_settings
from affordant.training.workspace import Workspace

log = logging.getLogger(__name__)


def train(
    folders: Sequence[Path],
    out: Path,
    labels: Path | None,
    kinds: Kinds,
    *,
    preset: str | None = None,
    overrides: Mapping[str, object] | None = None,
    device: str | None = None,
    cache: Path | None = None,
    overwrite: bool = False,
    track: Track = silent,
) -> ModelConfig | None:
    """The last epoch is kept, and is scored on the validation photos. Called again after a break, it resumes."""
    settings = choose_settings(SceneNetwork.presets, preset, overrides or {})
    accelerator = start(device)
    with accelerator.main_process_first():
        workspace = Workspace(out, cache, overwrite)
        scenes = gather_scenes(folders, read_labels(labels) if labels else {}, kinds, track)
        training, validation = ([each for each in scenes if each.split == split] for split in ("train", "val"))
        if not (count := sum(each.score >= SURE for scene in training for each in scene.objects)):
            raise DatasetError(
                "no training photo has an object of a known kind; run `affordant label`, or give --kinds"
            )
        log.info("Training on %d objects in %d photos.", count, len(training))
        torch.manual_seed(settings.seed)
        network = SceneNetwork(settings, kinds)
        if settings.start:
            network.restore(locate(settings.start))
        samples = network.samples(training, workspace.folder, track)
    described = (settings, kinds.named, [(each.key, each.is_complete, each.objects) for each in training])
    fit(
        network,
        samples,
        settings,
        accelerator=accelerator,
        validate=lambda: None,
        checkpoint=workspace.checkpoint,
        run=hashlib.sha256(msgspec.json.encode(described)).hexdigest(),
        overwrite=workspace.overwrite,
        track=track,
    )
    if not accelerator.is_main_process:
        return None

    provenance = {
        "affordant": version("affordant"),
        "datasets": [folder.resolve().name for folder in folders],
        "training_examples": count,
        "settings": asdict(replace(settings, start=Path(settings.start).name)),
    }
    config, files = network.stored(network.weights(samples), provenance)
    model, scores = Predictor(Bundle(config, files, str(out))), SceneScores(kinds)
    for scene in track(validation, "Validating", len(validation)):
        scores.add(scene, model.ground(model.read(scene.photo)), classes=())
    config = replace(config, validation=scores.summary())
    write_model(out, config, files)
    workspace.clean_up()
    return config
