"""From labelled scenes to a model that knows objects."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import msgspec
import torch

from affordant.datasets.kinds import Kinds
from affordant.datasets.scene_labels import SURE, read_labels
from affordant.datasets.scenes import gather_scenes, places_of
from affordant.errors import DatasetError, UsageError
from affordant.evaluation.objects import SceneScores
from affordant.files import read_bytes
from affordant.grounding.predictor import Predictor
from affordant.methods.scenes.inheritance import has_kinds, start_from
from affordant.methods.scenes.network import SceneNetwork
from affordant.methods.scenes.survey import LEARNING_RATE, Survey, SurveySamples
from affordant.parallel import in_order, usable_cores
from affordant.progress import Track, silent
from affordant.runtime.bundle import Bundle
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.encoder import Encoder
from affordant.runtime.folder import ENCODER_FILE, HEADS_FILE, ModelConfig, locate, read_config, write_model
from affordant.training.features import FeatureCache
from affordant.training.loop import fit, start
from affordant.training.settings import LoopSettings, choose_settings
from affordant.training.views import make_views, plan_views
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
    if not (settings.pictures_per_epoch or settings.start):
        raise UsageError("pictures_per_epoch=0 keeps a model's weights; say whose, as with --set start=accurate")
    if not (settings.pictures_per_epoch or has_kinds(read_config(locate(settings.start), ModelConfig), kinds)):
        raise UsageError(f"pictures_per_epoch=0 keeps the heads of {settings.start}, whose kinds are others")
    accelerator = start(device)
    with accelerator.main_process_first():
        workspace = Workspace(out, cache, overwrite)
        scenes = gather_scenes(folders, read_labels(labels) if labels else {}, kinds, track)
        training, validation = ([each for each in scenes if each.split == split] for split in ("train", "val"))
        if not (count := sum(each.score >= SURE for scene in training for each in scene.objects)):
            raise DatasetError(
                "no training photo has an object of a known kind; run `affordant label`, or give --kinds"
            )
        if not any(places_of(each, s.size, kinds)[1] for s in training for each in s.objects if each.score >= SURE):
            raise DatasetError("no training photo has a labelled part where an action happens; run `affordant label`")
        log.info("Training on %d objects in %d photos.", count, len(training))
        torch.manual_seed(settings.seed)
        network = SceneNetwork(settings, kinds)
        if settings.start:
            start_from(locate(settings.start), network)
        samples = network.samples(training, workspace.folder, track) if settings.pictures_per_epoch else None
    described = (settings.identity(), kinds.named, [(each.key, each.is_complete, each.objects) for each in training])
    learn = partial(
        fit,
        accelerator=accelerator,
        validate=lambda: None,
        run=hashlib.sha256(msgspec.json.encode(described)).hexdigest(),
        overwrite=workspace.overwrite,
        track=track,
    )
    if samples is None:
        weights = {name: read_bytes(locate(settings.start) / name) for name in (ENCODER_FILE, HEADS_FILE)}
    else:
        learn(network, samples, settings, checkpoint=workspace.checkpoint)
        weights = network.weights(samples)
    with accelerator.main_process_first():
        encoder = Encoder(network.tuned(weights), ONE_THREAD, weights[ENCODER_FILE])
        features = FeatureCache(workspace.features, encoder.name, encoder)
        planned = plan_views(training, settings.survey_views)
        make = partial(make_views, side=settings.survey_side, kinds=kinds, features=features, seed=settings.seed)
        made = in_order(lambda each: make(*each), planned, usable_cores())
        views = [view for own in track(made, "Encoding views", len(planned)) for view in own]
    torch.manual_seed(settings.seed)
    survey = Survey(network.spec, len(kinds.actions))
    loop = LoopSettings(
        epochs=settings.survey_epochs, learning_rate=LEARNING_RATE, seed=settings.seed, workers=settings.workers
    )
    learn(survey, SurveySamples(views, len(kinds.actions)), loop, checkpoint=workspace.checkpoint.with_stem("survey"))
    if not accelerator.is_main_process:
        return None

    provenance = {
        "affordant": version("affordant"),
        "datasets": [folder.resolve().name for folder in folders],
        "training_examples": count,
        "settings": asdict(replace(settings, start=Path(settings.start).name)),
    }
    config, files = network.stored(weights, survey, provenance)
    model, scores = Predictor(Bundle(config, files, str(out))), SceneScores(kinds)
    for scene in track(validation, "Validating", len(validation)):
        scores.add(scene, model.ground(model.read(scene.photo)), classes=())
    config = replace(config, validation=scores.summary())
    write_model(out, config, files)
    workspace.clean_up()
    return config
