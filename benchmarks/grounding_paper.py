"""What the grounding paper's methods cost. Their scores come from `affordant reproduce grounding`.

    python benchmarks/grounding_paper.py [speed] [gradients] [memory]

Run `speed` on an idle machine.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from common import AFFORDANT, DATA, measure_command, median_times, print_table

import affordant
from affordant.datasets import Example, read_dataset
from affordant.grounding.predictor import Predictor
from affordant.io.images import read_photo
from affordant.io.sample import coffee
from affordant.methods import FOR_PHOTOS
from affordant.methods.base.grounding import GroundingMethod
from affordant.runtime.bundle import Bundle
from affordant.runtime.folder import ModelConfig, Preprocessing
from affordant.training.settings import choose_settings
from affordant.workflows.training.photo_job import Job

OURS = "cross-view-ag-plus"
ACTIONS = ("hold", *(f"action_{index}" for index in range(35)))  # as many as AGD20K has


def speed() -> None:
    """The published networks whole, at their own size. Their heads are untrained, which changes no time."""
    photo = read_photo(coffee())
    close_up, square = photo.resized((640, 480)), photo.resized((224, 224))

    def network(method: str, **overrides: object) -> GroundingMethod:
        kind = FOR_PHOTOS.find(method)
        return kind(choose_settings(kind.presets, "paper", overrides), len(ACTIONS)).eval()

    def exported(source: GroundingMethod) -> affordant.GroundingModel:
        config = ModelConfig(method="timed", labels=ACTIONS, preprocessing=Preprocessing(224), encoder=None)
        return affordant.GroundingModel(Predictor(Bundle(config, source.export([square]), "timed")))

    def points_and_a_heatmap(model: affordant.GroundingModel) -> object:
        result = model.ground(close_up)
        return [each.point for each in result.values()], result["hold"].heatmap

    locate, cross_view = network("locate"), network(OURS, quantise=True)
    models = {f"`{name}`": affordant.load(name) for name in ("fast", "accurate")}
    models |= {"LOCATE, exported": exported(locate), "Cross-view-AG+, exported as int8": exported(cross_view)}
    jobs = {name: partial(points_and_a_heatmap, model) for name, model in models.items()}
    for name, eager in (("LOCATE", locate), ("Cross-view-AG+", cross_view)):
        # Like its input; the faster layout.
        jobs[f"{name}, eager PyTorch"] = partial(
            eager.to(memory_format=torch.channels_last), torch.tensor(square)[None]
        )
    with torch.inference_mode():
        times = median_times(jobs, calls=4)
    peer = times["LOCATE, eager PyTorch"]
    rows = [(name, f"{time:.0f} ms", f"{peer / time:.1f}x") for name, time in times.items()]
    print_table(("", "time", "speed-up over LOCATE"), rows)


def gradients() -> None:
    """How hard each reading of CFT's loss pulls at the first `paper` step, beside the classification loss."""
    presets, rows = FOR_PHOTOS.find(OURS).presets, []
    for overrides in (
        {"align_scale": "raw"},
        {},
        {"align": "mean", "align_scale": "raw", "cft_factorises": False},
    ):
        settings = choose_settings(presets, "paper", {"exocentric_photos": 1, **overrides})
        with TemporaryDirectory() as scratch:
            network, samples = Job.of(OURS, settings, training_examples(), {}).build(Path(scratch), Path(scratch))
        random = np.random.default_rng(0)
        batch = torch.utils.data.default_collate([samples.draw(i, random) for i in random.choice(len(samples), 4)])
        with torch.autocast("cpu"):
            losses = network.train().losses(batch)
        norms = {}
        for name in ("transfer", "cls"):
            network.zero_grad()
            network.weighted({name: losses[name]}).backward(retain_graph=True)
            norms[name] = torch.nn.utils.get_total_norm(p.grad for p in network.parameters() if p.grad is not None)
        rows.append((overrides or "`paper`", f"{norms['transfer'] / norms['cls']:.2g}"))
    print_table(("settings", "CFT's gradient over classification's"), rows)


def memory() -> None:
    """The peak memory of one epoch of Cross-view-AG+, on a part of the data and on ten times that."""
    examples, rows = training_examples(), []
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


def training_examples() -> list[Example]:
    return [example for example in read_dataset(DATA / "grounding").examples if example.split == "train"]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, gradients, memory)}
    for name in sys.argv[1:] or parts:
        parts[name]()
