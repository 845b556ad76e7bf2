"""A grounding method with its settings and its photos: all that a run is, before any training."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from affordant.datasets import Dataset, Example, by_photo
from affordant.datasets.check import sort_out_unusable
from affordant.datasets.impossible import Impossible
from affordant.errors import DatasetError, TrainingError
from affordant.evaluation.photos import Pair, read_truth
from affordant.grounding.metrics import ScoringProtocol, score_map
from affordant.io.images import read_photo, read_square
from affordant.methods import FOR_PHOTOS
from affordant.methods.base.grounding import GroundingData, GroundingMethod, GroundingSettings
from affordant.progress import Track, silent
from affordant.training.loop import Samples, start, try_step

log = logging.getLogger(__name__)

_HELD_OUT_PERCENT = 15
_TRIAL_PHOTOS = 2  # of each kind


def usable_examples(
    datasets: Sequence[Dataset], train_annotations: bool, val_annotations: bool, track: Track = silent
) -> list[Example]:
    """The readable examples outside the test split. Annotations that are not asked for are dropped unread."""
    reads = {"train": train_annotations, "val": val_annotations}
    examples = [each for data in datasets for each in data.examples if each.split != "test"]
    examples = [each if reads[each.split] else replace(each, annotation=None) for each in examples]
    examples, problems = sort_out_unusable(examples, track)
    for problem in (*problems, *(orphan for data in datasets if val_annotations for orphan in data.orphans)):
        log.warning("Skipped %s", problem)
    return examples


@dataclass(frozen=True)
class Job:
    method: str
    settings: GroundingSettings
    examples: Sequence[Example]
    impossible: Impossible
    training: Sequence[Example]
    validation: Sequence[Example]  # annotated, to choose the epoch with
    actions: Sequence[str]
    remarks: Sequence[str]  # on what became of the examples

    @classmethod
    def of(cls, method: str, settings: GroundingSettings, examples: Sequence[Example], impossible: Impossible) -> "Job":
        kind, remarks = FOR_PHOTOS.find(method), []
        training = [example for example in examples if example.split == "train"]
        validation = [example for example in examples if example.split == "val" and example.annotation]
        if not (learnable := kind.learnable_actions(training)):
            raise DatasetError(f"no action has {kind.needs} in the training split")
        if not validation and kind.reads_annotations:
            marked = (example for example in training if example.annotation)
            held = {each.photo_key for each in marked if zlib.crc32(each.photo.name.encode()) % 100 < _HELD_OUT_PERCENT}
            rest = [example for example in training if example.photo_key not in held]
            if held and kind.learnable_actions(rest) == learnable:
                remarks.append(f"There is no validation split, so {len(held)} training photos are held out as one.")
                training, validation = rest, [each for each in training if each.photo_key in held and each.annotation]
        if not validation and kind.validates_on_annotations:
            remarks.append("There are no marked validation photos, so the last epoch is kept.")
        if left_out := sorted({example.action for example in training} - learnable):
            remarks.append(f"Left out, for lack of {kind.needs}: {', '.join(left_out)}")
        validation = [example for example in validation if example.action in learnable or kind.action_blind]
        return cls(method, settings, examples, impossible, training, validation, sorted(learnable), remarks)

    def build(self, features: Path, scratch: Path, track: Track = silent) -> tuple[GroundingMethod, Samples]:
        torch.manual_seed(self.settings.seed)
        network = FOR_PHOTOS.find(self.method)(self.settings, len(self.actions))
        data = GroundingData(self.training, self.actions, self.impossible, features, scratch, track)
        return network, network.samples(data)

    @torch.no_grad()
    def score(
        self,
        network: GroundingMethod,
        examples: Sequence[Example],
        device: torch.device,
        protocol: ScoringProtocol = "published",
    ) -> list[Pair]:
        """The network's own maps, in float, against annotated examples of its actions."""
        pairs = []
        for group in by_photo(examples):
            inputs = network.inputs(read_square(group[0].photo, self.settings.size))
            maps = network(*(value.to(device) for value in inputs.values()))[0][0].float().cpu().numpy()
            size = read_photo(group[0].photo, min_side=1).size
            for example in group:
                index = 0 if network.action_blind else self.actions.index(example.action)
                if scores := score_map(maps[index], read_truth(example, size), protocol):
                    pairs.append(Pair(example, scores))
        return pairs

    def rehearse(self, device: str | None, export: bool) -> None:
        """Raise now what the run would later: one step and one prediction on a few photos, and perhaps the export."""

        def kind(example: Example) -> tuple[str, str, bool]:
            return example.action, example.view, example.annotation is None

        chosen = sorted((each for each in self.training if each.action in self.actions[:2]), key=kind)
        few = [each for _, alike in groupby(chosen, kind) for each in islice(alike, _TRIAL_PHOTOS)]
        with TemporaryDirectory() as scratch:
            network, samples = replace(self, training=few).build(Path(scratch), Path(scratch))
            try_step(network, samples, self.settings, start(device))
            pixels = read_square(few[0].photo, self.settings.size)
            with torch.no_grad():
                shapes = [tuple(each.shape) for each in network.cpu().eval()(*network.inputs(pixels).values())]
            wanted = (1, 1 if network.action_blind else len(self.actions))
            if len(shapes) < 2 or len(shapes[0]) != 4 or not shapes[0][:2] == shapes[1] == wanted:
                raise TrainingError(
                    f"for one photo, `forward` must give maps of {wanted} x rows x columns and logits of {wanted}, "
                    f"but {self.method} gave {', '.join(map(str, shapes))}"
                )
            if export:
                network.export([pixels])
