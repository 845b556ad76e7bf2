"""The grounding paper's data and trainings. A run is named by its settings and its data's content."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from affordant.datasets import Dataset, Example, TestSet, hold_out, read_dataset
from affordant.datasets.agd20k import SETTINGS, has_extended_test_set
from affordant.datasets.check import sort_out_unusable
from affordant.datasets.examples import check_folder
from affordant.datasets.impossible import read_impossible
from affordant.errors import DatasetError
from affordant.files import file_safe, find_child, write_json
from affordant.grounding.metrics import Scores
from affordant.methods import FOR_PHOTOS
from affordant.methods.base.grounding import GroundingMethod, GroundingSettings
from affordant.methods.outside import source_digest
from affordant.progress import Track
from affordant.runtime.folder import CONFIG_FILE
from affordant.training.loop import start
from affordant.training.workspace import Workspace
from affordant.workflows.reproduction.plan import FORMAT_VERSION, Request, Run
from affordant.workflows.training.fingerprints import photo_fingerprint
from affordant.workflows.training.photo_job import Job, usable_examples
from affordant.workflows.training.photos import fit_job, write_trained

log = logging.getLogger(__name__)

HELD_OUT = ("scissors", "bench", "wine_glass")  # for data with no Unseen folder


@dataclass(frozen=True)
class _StoredScores:
    format_version: int
    scores: Scores


class Source:
    """A dataset, read and checked once however many runs use it."""

    def __init__(self, name: str, test_sets: Mapping[TestSet, Dataset], track: Track) -> None:
        self.name, self.test_sets, self.data, self._track = name, test_sets, test_sets["combined"], track
        self._usable: dict[tuple[bool, bool], tuple[list[Example], str]] = {}

    def usable(self, method: type[GroundingMethod]) -> tuple[list[Example], str]:
        """What a method may read in training, and a digest of it."""
        reads = method.reads_annotations, method.validates_on_annotations
        if reads not in self._usable:
            examples = usable_examples([self.data], *reads, self._track)
            self._usable[reads] = examples, _digest(examples)
        return self._usable[reads]

    @cached_property
    def tested(self) -> tuple[list[Example], str]:
        """The test pairs that can be scored, and a digest of them."""
        examples, problems = sort_out_unusable(self.data.annotated("test"), self._track)
        for problem in problems:
            log.warning("Not scored: %s", problem)
        return examples, _digest(examples)


def read_sources(root: Path, track: Track) -> list[Source]:
    """Seen and Unseen. Without an Unseen folder, it is made by holding objects out, if the data has them."""

    def test_sets(folder: Path) -> dict[TestSet, Dataset]:
        names: tuple[TestSet, ...] = ("original", "new") if has_extended_test_set(folder) else ()
        parts = {name: read_dataset(folder, test_set=name) for name in names}
        has_both = all(each.select("test") for each in parts.values())
        return {**(parts if has_both else {}), "combined": read_dataset(folder)}

    folders = {name: find_child(check_folder(root), name) for name in SETTINGS}
    if folders["Unseen"]:
        return [Source(name, test_sets(folder), track) for name, folder in folders.items() if folder]
    whole = Source("Unseen" if root.name.lower() == "unseen" else "Seen", test_sets(root), track)
    if whole.name == "Unseen" or not set(HELD_OUT) <= {each.object for each in whole.data.select("test")}:
        return [whole]
    log.info("There is no Unseen folder, so these objects are held out for it: %s.", ", ".join(HELD_OUT))
    return [whole, Source("Unseen", {"combined": hold_out([whole.data], HELD_OUT)[0]}, track)]


class Runs:
    def __init__(self, request: Request) -> None:
        self._request, self._impossible = request, read_impossible()
        self._rehearsed: set[tuple[str, GroundingSettings]] = set()
        self._said: set[str] = set()

    def model(self, method: str, source: Source, tested_on: Source) -> Run:
        """Its result is the configuration file of a model folder."""
        settings = self._request.settings(FOR_PHOTOS.find(method).presets)
        folder = self._folder(method, settings, source)

        def execute() -> None:
            workspace = self._workspace(folder)
            trained = fit_job(self._job(method, settings, source), workspace, self._request.device, self._request.track)
            assert trained
            write_trained(trained, folder, [source.data.root], workspace, self._request.track)

        check = partial(self._check, method, settings, source, tested_on, folder)
        return Run(f"{method}, {source.name}", folder / CONFIG_FILE, check, execute)

    def scores(self, method: str, source: Source, **own: object) -> Run:
        """Its result is for `read_scores`. The weights are not kept: an ablation's would fill 12 GB."""
        settings = self._request.settings(FOR_PHOTOS.find(method).presets, **own)
        examples, digest = source.tested
        result = self._folder(method, settings, source, digest) / "scores.json"

        def execute() -> None:
            workspace, job = self._workspace(result.parent), self._job(method, settings, source)
            trained = fit_job(job, workspace, self._request.device, self._request.track)
            assert trained
            device, known = (
                start(self._request.device).device,
                [each for each in examples if each.action in job.actions],
            )
            pairs = job.score(trained.network.to(device), known, device)
            means = Scores(*np.mean([pair.scores for pair in pairs], axis=0).tolist())
            write_json(result, _StoredScores(FORMAT_VERSION, means))
            workspace.clean_up()

        name = ", ".join([method, source.name, *(f"{key}={value}".lower() for key, value in own.items())])
        return Run(name, result, partial(self._check, method, settings, source, source, result.parent), execute)

    def _folder(self, method: str, settings: GroundingSettings, source: Source, *more: str) -> Path:
        kind = FOR_PHOTOS.find(method)
        # An outside method's files may be edited between two calls.
        code = version("affordant") if method in FOR_PHOTOS else source_digest(kind)
        digest = photo_fingerprint(" ".join([method, code, source.usable(kind)[1], *more]), settings, [], {})
        return self._request.folder / f"{file_safe(method.rpartition(':')[2])}-{digest[:12]}"

    def _workspace(self, folder: Path) -> Workspace:
        return Workspace(folder, self._request.features, overwrite=False)

    def _job(self, method: str, settings: GroundingSettings, source: Source) -> Job:
        return Job.of(method, settings, source.usable(FOR_PHOTOS.find(method))[0], self._impossible)

    def _check(self, method: str, settings: GroundingSettings, source: Source, tested_on: Source, folder: Path) -> None:
        self._workspace(folder)
        job, is_blind = self._job(method, settings, source), FOR_PHOTOS.find(method).action_blind
        for remark in set(job.remarks) - self._said:
            log.warning("%s: %s", source.name, remark)
        self._said.update(job.remarks)
        scorable = {each.photo: each for each in tested_on.tested[0] if is_blind or each.action in job.actions}
        for data in tested_on.test_sets.values():
            if not any(each.photo in scorable for each in data.annotated("test")):
                raise DatasetError(f"{data.root}: a test set has no usable pair of an action that can be learnt")
        if (key := (method, replace(settings, seed=0))) not in self._rehearsed:
            job.rehearse(self._request.device, export=method not in FOR_PHOTOS)
            self._rehearsed.add(key)


def read_scores(run: Run) -> Scores:
    return run.read(_StoredScores).scores


def _digest(examples: list[Example]) -> str:
    return photo_fingerprint("", GroundingSettings(), examples, {})
