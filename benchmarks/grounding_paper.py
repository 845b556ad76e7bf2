"""The tables and figures of "Grounded Affordance from Exocentric View". Finished runs are not repeated.

python benchmarks/grounding_paper.py comparison
python benchmarks/grounding_paper.py ablation --dataset AGD20K --preset paper
"""

import hashlib
import json
import shutil
import statistics
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import cyclopts
from common import AFFORDANT, DATA, measure_command, median_times, print_table

import affordant
from affordant.datasets import Dataset, TestSet, hold_out, read_dataset
from affordant.evaluation.photos import Evaluation, evaluate, summarise
from affordant.evaluation.report.photos import write_report
from affordant.evaluation.report.plots import line_plot
from affordant.files import find_child, write_bytes
from affordant.grounding.metrics import Scores
from affordant.grounding.predictor import Predictor
from affordant.methods import FOR_PHOTOS
from affordant.runtime.bundle import Bundle
from affordant.training.settings import choose_settings
from affordant.workflows.training.photos import train

OURS = "cross-view-ag-plus"
SETTINGS = ("Seen", "Unseen")
HELD_OUT = ("scissors", "bench", "wine_glass")
ABLATION = {
    "none": "",
    "AIM": "aim",
    "ACP": "acp",
    "AIM + ACP": "aim acp",
    "AIM + CFT": "aim cft",
    "all": "aim cft acp",
}
SWEEPS = {
    "laptop": {"temperature": (0.5, 1, 2, 4), "channels": (16, 32, 64, 128), "rank": (4, 8, 16, 32)},
    "paper": {"temperature": (0.5, 1, 2, 4, 8), "channels": (64, 128, 256, 512, 1024), "rank": (8, 16, 32, 64, 128)},
}


@dataclass(frozen=True)
class Bench:
    root: Path
    preset: str
    runs: Path
    saliency: Path | None

    @cache  # noqa: B019 (one bench lives as long as the process)
    def data(self, setting: str, test_set: TestSet = "combined") -> Dataset:
        if setting == "Unseen" and not find_child(self.root, "Unseen"):
            return hold_out([read_dataset(self.root, test_set=test_set)], HELD_OUT)[0]
        return read_dataset(find_child(self.root, setting) or self.root, test_set=test_set)

    def model(self, setting: str, method: str, **overrides: object) -> Path:
        """The folder of a trained model. Runs with the same settings share one."""
        method_class = FOR_PHOTOS.find(method)
        chosen = choose_settings(method_class.presets, self.preset, overrides)
        data = read_dataset(self.saliency) if self.saliency and method_class.action_blind else self.data(setting)
        tag = hashlib.sha256(repr((chosen, data.root.resolve())).encode()).hexdigest()[:8]
        folder = self.runs / setting / f"{method}-{tag}"
        if not (folder / "config.json").exists():
            started = time.perf_counter()
            train([data], folder, method, preset=self.preset, overrides=overrides, cache=self.runs / "features")
            print(f"Trained {folder} in {time.perf_counter() - started:.0f} s", file=sys.stderr, flush=True)
        return folder

    def scores(self, setting: str, **overrides: object) -> list[float]:
        folder = self.model(setting, OURS, **overrides)
        path = folder / "test-scores.json"
        if not path.exists():
            (evaluation,) = evaluate([affordant.load(folder).predictor], self.data(setting).annotated("test"), {})
            write_bytes(path, json.dumps(means(evaluation)).encode())
        return json.loads(path.read_text())


def means(evaluation: Evaluation) -> list[float]:
    summary = summarise(evaluation.pairs)
    return [summary[metric]["mean"] for metric in Scores._fields]


def cell(scores: Sequence[float]) -> str:
    return "{:.2f} / {:.3f} / {:.2f} / {:.2f}".format(*scores)


def comparison(bench: Bench) -> None:
    """Tables 5 to 9 and Figures 6, 7 and 10 to 13. The subsets and figures are in each setting's report."""
    methods = [name for name in reversed(FOR_PHOTOS) if name != "supervised"]
    columns: dict[str, list[str]] = {}
    has_two_test_sets = any(
        path.name.lower() == "testsetv2" for path in (*bench.root.glob("*"), *bench.root.glob("*/*"))
    )
    for setting in SETTINGS:
        models = [affordant.load(bench.model(setting, method)) for method in methods]
        for test_set in ("original", "new", "combined") if has_two_test_sets else ("combined",):
            data = bench.data(setting, test_set)
            evaluations = evaluate([None, *(model.predictor for model in models)], data.annotated("test"), {})
            title = f"{setting}{f', {test_set}' * has_two_test_sets}, {len(evaluations[0].pairs)} pairs"
            columns[title] = [cell(means(each)) for each in evaluations]
        for evaluation, method in zip(evaluations[1:], methods, strict=True):
            evaluation.model = method
        write_report(bench.runs / f"{setting}.html", data, evaluations[::-1], data.attribute_file)
    print("KLD / SIM / NSS / hit\n")
    print_table(("method", *columns), zip(["centre Gaussian", *methods], *columns.values(), strict=True))


def ablation(bench: Bench, seeds: int = 3) -> None:
    """Table 10: the mean and standard deviation over seeds."""
    rows = []
    for name, modules in ABLATION.items():
        switches = {module: module in modules for module in ("aim", "cft", "acp")}
        row = [name]
        for setting in SETTINGS:
            runs = [bench.scores(setting, seed=seed, **switches) for seed in range(seeds)]
            row += [f"{statistics.mean(each):.3f} ± {statistics.stdev(each):.3f}" for each in zip(*runs, strict=True)]
        rows.append(row)
    print_table(("modules", *(f"{setting} {metric}" for setting in SETTINGS for metric in Scores._fields)), rows)


def sweeps(bench: Bench) -> None:
    """Figure 14: T, c, r and N."""
    swept: Mapping[str, Sequence[float]] = SWEEPS["laptop" if bench.preset == "laptop" else "paper"]
    rows = []
    for name, values in {**swept, "exocentric_photos": (1, 2, 3, 5)}.items():
        results = {setting: [bench.scores(setting, **{name: value}) for value in values] for setting in SETTINGS}
        rows += [(name, value, *map(cell, scores)) for value, *scores in zip(values, *results.values(), strict=True)]
        curves = {setting: [scores[0] for scores in each] for setting, each in results.items()}
        line_plot(name, values, "KLD", curves).save(bench.runs / f"sweep-{name}.png")
    print("KLD / SIM / NSS / hit\n")
    print_table(("setting", "value", *SETTINGS), rows)


def export(bench: Bench) -> None:
    """Cross-view-AG+ as exported, against the same weights in eager PyTorch: time and KLD."""
    import torch

    from affordant.datasets import spread
    from affordant.grounding.metrics import score_map
    from affordant.io.images import read_photo
    from affordant.methods.base.grounding import GroundingData
    from affordant.progress import silent
    from affordant.runtime.folder import ModelConfig, Preprocessing
    from affordant.training.loop import fit, start

    # The published network at full size. A few steps give it real maps within a CPU's budget.
    method, data = FOR_PHOTOS.find(OURS), bench.data("Seen")
    settings = choose_settings(method.presets, "paper", {"epochs": 1, "batch_size": 4, "exocentric_photos": 1})
    examples = [example for example in data.examples if example.split == "train"]
    actions = sorted(method.learnable_actions(examples))
    examples = spread([example for example in examples if example.action in actions], 160)
    actions = sorted(method.learnable_actions(examples))
    torch.manual_seed(0)
    network, scratch = method(settings, len(actions)), bench.runs / "export"
    samples = network.samples(GroundingData(examples, actions, {}, scratch, scratch, silent))
    checkpoint = scratch / "checkpoint.safetensors"
    fit(network, samples, settings, accelerator=start(), validate=lambda: None, checkpoint=checkpoint, run="export")
    photos = [read_photo(each.photo).resized((224, 224)) for each in examples if each.view == "egocentric"][::2]
    config = ModelConfig(method=OURS, labels=tuple(actions), preprocessing=Preprocessing(224), encoder=None)
    exported = affordant.GroundingModel(Predictor(Bundle(config, network.export(photos), OURS)))
    (evaluation,) = evaluate([exported.predictor], data.annotated("test"), {})
    network.to(memory_format=torch.channels_last)  # like its input; the faster layout
    with torch.inference_mode():
        eager = []
        for example in (pair.example for pair in evaluation.pairs):
            photo = exported.read(example.photo)
            maps = network(torch.tensor(exported.preprocess(photo))[None])[0][0]
            eager.append(
                score_map(maps[actions.index(example.action)].numpy(), example.annotation.render(photo.size)).kld
            )
        pixels = torch.tensor(photos[0])[None]
        times = median_times({"eager": lambda: network(pixels), "exported": lambda: exported.ground(photos[0])})
    rows = [
        ("eager PyTorch", f"{times['eager']:.0f} ms", "1.0x", f"{statistics.mean(eager):.3f}"),
        (
            "exported",
            f"{times['exported']:.0f} ms",
            f"{times['eager'] / times['exported']:.1f}x",
            f"{means(evaluation)[0]:.3f}",
        ),
    ]
    print_table(("Cross-view-AG+, `paper` size", "time", "speed-up", "test KLD"), rows)
    shutil.rmtree(scratch)


def memory(bench: Bench) -> None:
    """The peak memory of one epoch of Cross-view-AG+, on a part of the data and on ten times that."""
    examples = [example for example in bench.data("Seen").examples if example.split == "train"]
    rows = []
    for step in (10, 1):
        with TemporaryDirectory() as folder:
            for each in examples[::step]:
                link = Path(folder, "trainset", each.view, each.action, each.object, each.photo.name)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(each.photo.resolve())
            options = ("--method", OURS, "--set", "epochs=1", "--out", Path(folder, "model"))
            seconds, peak = measure_command(*AFFORDANT, "train", folder, *options, runs=1)
        rows.append((len(examples[::step]), f"{seconds:.0f} s", f"{peak:.0f} MB"))
    print_table(("training photos", "time, with encoding", "peak memory"), rows)


def main(
    *tables: Literal["comparison", "ablation", "sweeps", "export", "memory"],
    dataset: Path = DATA / "grounding",
    preset: Literal["laptop", "paper"] = "laptop",
    runs: Path = Path("runs"),
    saliency: Path | None = None,
) -> None:
    """Train what is missing, and print the tables.

    Args:
        dataset: Holds Seen and Unseen. Without Unseen, scissors, benches and wine glasses are held out.
        runs: Where models, features, reports and plots are kept.
        saliency: Photos and gaze maps for the two saliency methods. By default, the dataset's own masks.
    """
    bench = Bench(dataset, preset, runs / f"{dataset.resolve().name}-{preset}", saliency)
    for table in tables:
        {each.__name__: each for each in (comparison, ablation, sweeps, export, memory)}[table](bench)


if __name__ == "__main__":
    cyclopts.run(main)
