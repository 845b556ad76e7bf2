"""Accuracy and speed of the two shipped models, through the public API and the command line.

    python benchmarks/shipped_models.py [accuracy] [speed] [commands]

Run the timings on an idle machine.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import AFFORDANT, DATA, measure_command, median_times, print_table
from PIL import Image

import affordant
from affordant.datasets import read_dataset
from affordant.datasets.impossible import read_impossible
from affordant.evaluation.photos import evaluate
from affordant.io.sample import coffee

MODELS = ("fast", "accurate")


def accuracy() -> None:
    models = [
        affordant.load(name, precision=precision).predictor for precision in ("int8", "float32") for name in MODELS
    ]
    objects, handles = (
        [
            each.summary()
            for each in evaluate([*models, None], read_dataset(DATA / name).annotated("test"), read_impossible())
        ]
        for name in ("grounding", "handles")
    )

    def interval(summary: dict, metric: str) -> str:
        return "{mean:.3f} ({low:.2f} to {high:.2f})".format(**summary[metric])

    rows = []
    for title, summaries, part, metrics in (
        ("Test split", objects, "overall", ("kld", "sim", "nss", "hit")),
        ("Test split, mean over actions", objects, "mean_over_actions", ("kld", "hit")),
        ("Door handles", handles, "overall", ("kld", "hit")),
    ):
        shown = [summaries[index][part] for index in (0, 1, 4)]
        rows += [(f"{title}, {metric}", *(interval(each, metric) for each in shown)) for metric in metrics]
    for title, summaries in (("Test split", objects), ("Door handles", handles)):
        hits = (f"{each['overall']['hit']['mean']:.3f}" for each in summaries[2:4])
        rows.append((f"{title}, hit on float features", *hits, ""))
    print_table(("", *MODELS, "centre Gaussian"), rows)

    def by_action(summary: dict, action: str) -> list[str]:
        scores = (summary["by_action"] | {"all": summary["overall"]}).get(action)
        offers = (summary["presence"]["by_action"] | {"all": summary["presence"]["overall"]})[action].values()
        return [
            f"{scores['kld']['mean']:.2f} / {scores['hit']['mean']:.2f}" if scores else "-",
            *(
                f"{round(each['offered'] * each['count'])} of {each['count']}" if each["count"] else "-"
                for each in offers
            ),
        ]

    columns = [f"{name}: {what}" for name in MODELS for what in ("KLD / hit", "offered if marked", "if impossible")]
    rows = [(action, *by_action(objects[0], action), *by_action(objects[1], action)) for action in models[0].actions]
    rows.append(("all", *by_action(objects[0], "all"), *by_action(objects[1], "all")))
    rows.append(("open, door handles", *by_action(handles[0], "open"), *by_action(handles[1], "open")))
    print_table(("action", *columns), rows)


def speed() -> None:
    import timm
    import torch

    from affordant.methods.grounding_paper.cross_view.ag_plus import CrossViewAGPlus

    array = np.asarray(Image.fromarray(coffee()).resize((640, 480)))
    fast, accurate = map(affordant.load, MODELS)
    vit = timm.create_model("vit_small_patch16_224").eval()
    # Channels last, like its input, is the faster layout for it.
    cross_view = CrossViewAGPlus(CrossViewAGPlus.presets["authors"], 36).eval().to(memory_format=torch.channels_last)
    floats, pixels = torch.randn(1, 3, 224, 224), torch.tensor(array[None, :224, :224])

    def points_and_a_heatmap(model: affordant.GroundingModel) -> object:
        result = model.ground(array)
        return [each.point for each in result.values()], result["hold"].heatmap

    with torch.inference_mode():
        times = median_times(
            {
                "fast": lambda: points_and_a_heatmap(fast),
                "vit_small_patch16_224": lambda: vit(floats),
                "accurate": lambda: points_and_a_heatmap(accurate),
                "Cross-view-AG+": lambda: cross_view(pixels),
            }
        )
    rows = [
        (ours, f"{times[ours]:.1f} ms", peer, f"{times[peer]:.1f} ms", f"{times[peer] / times[ours]:.1f}x")
        for ours, peer in zip(MODELS, ("vit_small_patch16_224", "Cross-view-AG+"), strict=True)
    ]
    print_table(("model", "time", "peer, eager PyTorch", "time", "speed-up"), rows)


def commands() -> None:
    with TemporaryDirectory() as folder:
        small, large = Path(folder, "small.jpg"), Path(folder, "large.jpg")
        Image.fromarray(coffee()).resize((640, 480)).save(small, quality=90)
        # Sensor noise gives the file a phone photo's size.
        noise = np.random.default_rng(0).integers(0, 12, (6000, 8000, 1), dtype=np.uint8)
        enlarged = np.asarray(Image.fromarray(coffee()).resize((8000, 6000))).clip(0, 243)
        Image.fromarray(enlarged + noise).save(large, quality=90)
        photos = DATA / "handles" / "images"
        calls = {
            '`python -c "import torch, timm"`': (sys.executable, "-c", "import torch, timm"),
            "`affordant ground photo.jpg`, 640 x 480": (*AFFORDANT, "ground", small),
            "with `--json`": (*AFFORDANT, "ground", small, "--json"),
            f"with `--json`, 48 megapixels ({large.stat().st_size / 1e6:.0f} MB)": (
                *AFFORDANT,
                "ground",
                large,
                "--json",
            ),
            "with `--out`, 48 megapixels": (*AFFORDANT, "ground", large, "--out", folder),
            "363 photos, `--model fast --json`": (*AFFORDANT, "ground", photos, "--model", "fast", "--json"),
        }
        # A second run with --out would only resume.
        measured = {
            name: measure_command(*call, runs=1 if {photos, "--out"} & set(call) else 5) for name, call in calls.items()
        }
    rows = [(name, f"{seconds:.2f} s", f"{megabytes:.0f} MB") for name, (seconds, megabytes) in measured.items()]
    print_table(("whole command", "time", "peak memory"), rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, speed, commands)}
    for name in sys.argv[1:] or parts:
        parts[name]()
