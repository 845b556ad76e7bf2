"""From labelled clips to a model folder, for any recognition method."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import reduce
from importlib.metadata import version
from operator import or_
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from affordant.errors import DatasetError
from affordant.evaluation.clips import check_known
from affordant.methods import FOR_CLIPS
from affordant.methods.base.recognition import RecognitionData, RecognitionMethod, RecognitionSettings
from affordant.progress import Track, silent
from affordant.recognition.config import EMBEDDINGS_FILE, HEADS, Head, RecognitionConfig
from affordant.recognition.datasets import ClipSet, LabelledClip, read_clips
from affordant.recognition.runtime import distance_to_nearest
from affordant.runtime.folder import NETWORK_FILE, WEIGHTS_FILE, Preprocessing, write_model
from affordant.structures.arrays import Floats
from affordant.structures.camera import Camera
from affordant.training.checkpoint import stored_run
from affordant.training.export import export_onnx
from affordant.training.loop import fit, start
from affordant.training.settings import choose_settings
from affordant.training.workspace import Workspace
from affordant.workflows.training.fingerprints import clip_fingerprint
from affordant.workflows.training.released import ReleasedRun, released_run

log = logging.getLogger(__name__)

# Over the distance within which 99% of held-out clips lie. New people's clips reach 1.1 and noise starts at 1.8.
_SURE_MARGIN, _LABEL_MARGIN = 1.2, 1.6
_MEASURED_CLIPS = 1000  # enough for that percentile; measuring every clip against every other would be quadratic


@dataclass(frozen=True)
class Trained:
    network: RecognitionMethod
    settings: RecognitionSettings
    data: RecognitionData
    validation: list[LabelledClip]
    kept_epoch: int
    is_main_process: bool


def train(
    source: Path,
    out: Path,
    method: str = "sensorimotor",
    *,
    preset: str | None = None,
    overrides: Mapping[str, object] | None = None,
    camera: Camera | None = None,
    depth_unit: float | None = None,
    device: str | None = None,
    cache: Path | None = None,
    overwrite: bool = False,
    track: Track = silent,
) -> RecognitionConfig | None:
    """Train on raw or prepared clips into the folder `out`. Called again after a break, it resumes."""
    settings = choose_settings(FOR_CLIPS.find(method).presets, preset, overrides or {})
    with start(device).main_process_first():
        workspace = Workspace(out, cache, overwrite)
        clips = read_clips(
            source,
            workspace.folder / "prepared",
            separation=settings.separation,
            camera=camera,
            depth_unit=depth_unit,
            splits=("train", "val"),
            track=track,
        )
    for failure in clips.failures:
        log.warning("Skipped %s", failure)
    released = released_run(method, type(settings), preset, overrides or {})
    trained = fit_method(clips, method, settings, workspace, device, track, released)
    return write_trained(trained, clips, method, workspace, out) if trained.is_main_process else None


def write_trained(trained: Trained, clips: ClipSet, method: str, workspace: Workspace, out: Path) -> RecognitionConfig:
    """Calibrate the network, and export it to the model folder `out`."""
    network, data, settings = trained.network, trained.data, trained.settings
    seen, held_out = network.predict(data.clips), network.predict(trained.validation) if trained.validation else None
    checked, scores = (trained.validation, held_out) if held_out else (data.clips, network.held_out_scores())
    temperatures, accuracies = {}, {}
    for head, names in data.labels.items() if scores else ():
        assert scores
        truth = np.array([names.index(clip.labels[head]) for clip in checked])
        temperatures[head] = _temperature(scores[f"{head}_logits"], truth)
        accuracies[f"{head}_accuracy"] = float(np.mean(scores[f"{head}_logits"].argmax(axis=1) == truth))
    radius = _held_out_radius(data.clips, seen["embedding"], held_out["embedding"] if held_out else None)
    config = RecognitionConfig(
        method=method,
        labels=data.labels,
        separation=clips.separation,
        ranges=data.ranges,
        preprocessing=Preprocessing(settings.size),
        whole_picture=network.whole_picture,
        frames=settings.frames,
        encoder=network.encoder,
        temperatures=temperatures,
        familiar_within=_LABEL_MARGIN * radius,
        sure_within=_SURE_MARGIN * radius,
        provenance={
            "affordant": version("affordant"),
            "datasets": [clips.root.resolve().name],
            "training_clips": len(data.clips),
            "settings": asdict(settings),
            "kept_epoch": trained.kept_epoch,
        },
        validation=accuracies,
    )
    weights = workspace.folder / WEIGHTS_FILE
    graph = export_onnx(network, network.example(), network.outputs, large_weights=weights)
    files = {NETWORK_FILE: graph.SerializeToString(), EMBEDDINGS_FILE: save({"embeddings": seen["embedding"]})}
    write_model(out, config, {**files, WEIGHTS_FILE: weights} if weights.exists() else files)
    workspace.clean_up()
    return config


def fit_method(
    clips: ClipSet,
    method: str,
    settings: RecognitionSettings,
    workspace: Workspace,
    device: str | None = None,
    track: Track = silent,
    released: ReleasedRun[RecognitionSettings] | None = None,
) -> Trained:
    """`released` is used in place of `settings` if the workspace holds that run's checkpoint."""
    method_class, accelerator = FOR_CLIPS.find(method), start(device)
    data, validation = choose_data(clips, method_class, workspace.features, track)
    training, labels = data.clips, data.labels
    run = clip_fingerprint(method, settings, training, validation)
    if released and (earlier := released.clip_fingerprint([*training, *validation])) == stored_run(
        workspace.checkpoint
    ):
        settings, run = released.settings, earlier
    torch.manual_seed(settings.seed)
    with accelerator.main_process_first():
        network = method_class(settings, data)
        network.check([*training, *validation])
        samples = network.samples()
    log.info("Training %s on %d clips.", method, len(training))

    def validation_error() -> float | None:
        if not validation:
            return None
        scores = network.predict(validation, network.before_finish)
        errors = [
            scores[f"{head}_logits"].argmax(axis=1) != [names.index(clip.labels[head]) for clip in validation]
            for head, names in labels.items()
        ]
        return float(np.mean(errors))

    history = fit(
        network,
        samples,
        settings,
        accelerator=accelerator,
        validate=validation_error if method_class.needs_validation else lambda: None,
        checkpoint=workspace.checkpoint,
        run=run,
        overwrite=workspace.overwrite,
        track=track,
    )
    network.finish()
    return Trained(network, settings, data, validation, history.best_epoch, accelerator.is_main_process)


def choose_data(
    clips: ClipSet, method: type[RecognitionMethod], features: Path, track: Track = silent
) -> tuple[RecognitionData, list[LabelledClip]]:
    """What a method trains on, and its validation clips."""
    training, validation = clips.select("train"), clips.select("val")
    labels = _labels(training, method, clips.root)
    groups = sorted({clip.group for clip in training})
    if not validation and method.needs_validation and len(groups) > 1:
        held = set(groups[::-4])
        rest = [clip for clip in training if clip.group not in held]
        if all({clip.labels[head] for clip in rest} == set(names) for head, names in labels.items()):
            log.info("There is no validation split, so a quarter of the training subjects is held out as one.")
            training, validation = rest, [clip for clip in training if clip.group in held]
    validation = [clip for clip in validation if set(labels) <= set(clip.labels)]
    check_known(validation, labels)
    ranges = [clip.ranges for clip in training if clip.ranges]
    return RecognitionData(training, labels, reduce(or_, ranges) if ranges else None, features, track), validation


def _labels(
    training: Sequence[LabelledClip], method: type[RecognitionMethod], root: Path
) -> dict[Head, tuple[str, ...]]:
    """The classes of each label that the method learns."""
    if not training:
        raise DatasetError(f"{root}: no usable training clips")
    labels = {}
    for head in method.learns or HEADS:
        missing = [clip.name for clip in training if head not in clip.labels]
        if missing and (method.learns or len(missing) < len(training)):
            raise DatasetError(f"{root}: {len(missing)} training clips have no {head} label, such as {missing[0]}")
        names = tuple(sorted({clip.labels[head] for clip in training if not missing}))
        if len(names) > 1:
            labels[head] = names
    if not labels or (method.learns and set(labels) != set(method.learns)):
        raise DatasetError(
            f"{root}: training needs at least two classes of {' and '.join(method.learns) or 'object or affordance'}"
        )
    return labels


def _temperature(logits: Floats, truth: np.ndarray) -> float:
    """The divisor that makes held-out probabilities likeliest. The targets are softened, so it is never 0."""
    wanted = (np.eye(logits.shape[1])[truth] * len(truth) + 1 / logits.shape[1]) / (len(truth) + 1)

    def loss(log_temperature: float) -> float:
        return -float((wanted * log_softmax(logits / np.exp(log_temperature), axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 10), method="bounded").x))


def _held_out_radius(training: Sequence[LabelledClip], seen: Floats, held_out: Floats | None) -> float:
    """The distance from the nearest training clip within which 99% of a new subject's clips lie."""
    chosen = np.random.default_rng(0).permutation(len(seen if held_out is None else held_out))[:_MEASURED_CLIPS]
    if held_out is not None:
        distances = distance_to_nearest(held_out[chosen], seen)
    else:
        groups = np.array([clip.group for clip in training])
        groups = groups if len(set(groups)) > 1 else np.arange(len(groups))
        distances = np.concatenate(
            [
                distance_to_nearest(seen[chosen[groups[chosen] == group]], seen[groups != group])
                for group in np.unique(groups[chosen])
            ]
        )
    # Training clips that are near copies of each other must not make any small difference count as strange.
    spread = np.linalg.norm(seen - seen.mean(axis=0), axis=1).mean()
    return float(max(np.percentile(distances, 99), spread / 2))
