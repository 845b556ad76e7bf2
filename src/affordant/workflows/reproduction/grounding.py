"""The tables and figures of "Grounded Affordance from Exocentric View"."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from affordant.datasets import Example, read_dataset
from affordant.datasets.agd20k import agd20k_setting
from affordant.errors import UsageError
from affordant.evaluation.photos import CENTRE_GAUSSIAN, Evaluation, evaluate
from affordant.evaluation.published import PUBLISHED, caveat, three_decimals
from affordant.evaluation.report.page import check_destination
from affordant.evaluation.report.photos import write_report
from affordant.evaluation.report.plots import line_plot
from affordant.evaluation.subsets import find_subsets
from affordant.files import atomic
from affordant.methods import FOR_PHOTOS, method_name
from affordant.workflows.loading import load_grounder
from affordant.workflows.reproduction.grounding_runs import Runs, Source, read_scores, read_sources
from affordant.workflows.reproduction.plan import Paper, Plan, Request, Run, Table

OURS = "cross-view-ag-plus"
SALIENCY = ("egogaze", "deepgaze-ii")
COMPARED = (*SALIENCY, "eil", "spa", "ts-cam", "bas", "hotspots", "cross-view-ag", OURS, "locate")
MODULES = ("aim", "cft", "acp")
ABLATION = {
    "none": (),
    "AIM": ("aim",),
    "ACP": ("acp",),
    "AIM + ACP": ("aim", "acp"),
    "AIM + CFT": ("aim", "cft"),
    "all": MODULES,
}
SWEEPS = {"temperature": (0.5, 1, 2, 4, 8), "channels": (64, 128, 256, 512, 1024), "rank": (8, 16, 32, 64, 128)}
LAPTOP_SWEEPS = {"temperature": (0.5, 1, 2, 4), "channels": (16, 32, 64, 128), "rank": (4, 8, 16, 32)}
_METRICS = ("KLD", "SIM", "NSS", "hit")


class GroundingPaper(Paper):
    presets = ("laptop", "paper", "authors")
    tables = ("comparison", "ablation", "sweeps")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._methods = list(dict.fromkeys(map(method_name, request.methods)))
        for method in self._methods:  # before the data is read
            FOR_PHOTOS.find(method)
        self._runs, self._sources = Runs(request), read_sources(request.dataset, request.track)

    def plan(self, table: str) -> Plan:
        if table != "comparison" and self._methods:
            raise UsageError(f"--method chooses the rows of `comparison`; `{table}` is of {OURS} alone")
        return super().plan(table)

    def comparison(self) -> Plan:
        """Tables 5 to 9 and Figures 6, 7 and 10 to 13. The subsets and figures are in each setting's report."""
        request, methods, notes = self.request, self._methods or list(COMPARED), []
        gaze = request.saliency and Source("gaze maps", {"combined": read_dataset(request.saliency)}, request.track)
        has_masks = all(any(each.annotation for each in source.data.select("train")) for source in self._sources)
        if not (gaze or has_masks or self._methods):
            methods = [name for name in methods if name not in SALIENCY]
            notes.append(f"Left out, since they learn from gaze maps (--saliency DIR): {', '.join(SALIENCY)}.")
        elif not gaze and (blind := [name for name in methods if FOR_PHOTOS.find(name).action_blind]):
            notes.append(f"For lack of gaze maps (--saliency DIR), these train on the part masks: {', '.join(blind)}.")
        for name in methods:
            if (preset := request.preset_of(FOR_PHOTOS.find(name).presets)) != request.preset:
                notes.append(f"{name} has no preset `{request.preset}`, and trains with `{preset}`.")
        runs = {
            source: {
                name: self._runs.model(name, gaze if gaze and FOR_PHOTOS.find(name).action_blind else source, source)
                for name in methods
            }
            for source in self._sources
        }
        for source in self._sources:
            check_destination(self._report(source))
            if source.data.attribute_file:
                find_subsets(source.tested[0], source.data.attribute_file, source.data.examples)
        listed = [run for each in runs.values() for run in each.values()]
        return Plan(listed, lambda: (table for item in runs.items() for table in self._compare(*item, notes)))

    def _report(self, source: Source) -> Path:
        return self.request.folder / f"{source.name}.html"

    def _compare(self, source: Source, runs: Mapping[str, Run], notes: Sequence[str]) -> Iterator[Table]:
        models = [load_grounder(run.result.parent).predictor for run in runs.values()]
        evaluations = evaluate([None, *models], source.data.annotated("test"), {}, self.request.track)
        for evaluation, name in zip(evaluations, (CENTRE_GAUSSIAN, *runs), strict=True):
            evaluation.model = name
        write_report(self._report(source), source.data, evaluations[::-1], source.data.attribute_file)
        left_out = [
            f"Pairs not scored, {cause.replace('_', ' ')}: {len(pairs)}."
            for cause, pairs in evaluations[0].not_scored.items()
            if pairs
        ]
        for index, (test_set, data) in enumerate(source.test_sets.items()):
            members = set(data.annotated("test"))
            count = sum(pair.example in members for pair in evaluations[0].pairs)
            title = f"{source.name}{f', {test_set} test set' * (len(source.test_sets) > 1)}, {count} pairs"
            empty = len({str(each.photo) for each in members} & set(evaluations[0].empty_truth))
            header, rows = ["method", *_METRICS], [[each.model, *_means(each, members)] for each in evaluations]
            setting = agd20k_setting(data) if index == 0 else None  # the first is the original
            shown, files = ([*notes, *left_out], [self._report(source)]) if test_set == "combined" else ([], [])
            if setting:
                header, rows = [*header, "published KLD / SIM / NSS"], _with_published(rows, setting)
                shown.append(caveat(setting, count + empty))
            yield Table(title, header, rows, shown, files)

    def ablation(self) -> Plan:
        """Table 10."""
        first = self.request.settings(FOR_PHOTOS.find(OURS).presets).seed
        seeds = range(first, first + self.request.seeds)

        def repeats(source: Source, modules: Sequence[str]) -> list[Run]:
            switches = {module: module in modules for module in MODULES}
            return [self._runs.scores(OURS, source, **switches, seed=seed) for seed in seeds]

        runs = {source: [repeats(source, modules) for modules in ABLATION.values()] for source in self._sources}

        def tabulate() -> Iterator[Table]:
            for source, rows in runs.items():
                cells = [[name, *_spread(row)] for name, row in zip(ABLATION, rows, strict=True)]
                summary = f"mean ± standard deviation over {len(seeds)} seeds" if len(seeds) > 1 else "one seed"
                yield Table(f"Ablation, {source.name}: {summary}", ("modules", *_METRICS), cells)

        return Plan([run for rows in runs.values() for row in rows for run in row], tabulate)

    def sweeps(self) -> Plan:
        """Figure 14: T, c, r and N."""
        swept = {**(LAPTOP_SWEEPS if self.request.preset == "laptop" else SWEEPS), "exocentric_photos": (1, 2, 3, 5)}
        runs = {
            name: {
                source.name: [self._runs.scores(OURS, source, **{name: value}) for value in values]
                for source in self._sources
            }
            for name, values in swept.items()
        }

        def tabulate() -> Iterator[Table]:
            for name, curves in runs.items():
                plot = self.request.folder / f"sweep-{name}.png"
                divergences = {setting: [read_scores(run).kld for run in curve] for setting, curve in curves.items()}
                with atomic(plot) as temporary:
                    line_plot(name, swept[name], "KLD", divergences).save(temporary)
                rows = [
                    [setting, f"{value:g}", *_spread([run])]
                    for setting, curve in curves.items()
                    for value, run in zip(swept[name], curve, strict=True)
                ]
                yield Table(f"Sweep of {name}, one seed", ("setting", name, *_METRICS), rows, files=[plot])

        return Plan([run for curves in runs.values() for curve in curves.values() for run in curve], tabulate)


def _means(evaluation: Evaluation, members: set[Example]) -> list[str]:
    return list(map(three_decimals, np.mean([p.scores for p in evaluation.pairs if p.example in members], axis=0)))


def _spread(runs: Sequence[Run]) -> list[str]:
    columns = np.transpose([read_scores(run) for run in runs])
    return [f"{each.mean():.3f}" + (f" ± {each.std(ddof=1):.3f}" if len(runs) > 1 else "") for each in columns]


def _with_published(rows: Sequence[list[str]], setting: str) -> list[list[str]]:
    """One more cell in each row, and a row for each published method that was not trained."""
    trained = {row[0] for row in rows}
    cells = {
        each.method if each.method in trained else each.name: " / ".join(map(three_decimals, each.scores(setting)))
        for each in PUBLISHED
    }
    others = [[str(name), *[""] * len(_METRICS)] for name in cells if name not in trained]
    return [[*row, cells.get(row[0], "")] for row in (*rows, *others)]
