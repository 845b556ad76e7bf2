"""The speed of the two shipped models, through the public API and the command line.

    python benchmarks/shipped_models.py [encoder] [speed] [commands]

Run the timings on an idle machine.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import AFFORDANT, DATA, measure_command, median_times, print_table
from PIL import Image

import affordant
from affordant.grounding.vocabulary import unit
from affordant.io.images import read_photo
from affordant.io.sample import TABLE, coffee
from affordant.runtime.backbones import repository_folder
from affordant.runtime.backends import BACKENDS
from affordant.runtime.compute import Compute
from affordant.runtime.encoder import Encoder, EncoderSpec, patch_tokens

MODELS = ("fast", "accurate")


def encoder() -> None:
    spec, photo, rows = EncoderSpec.of("dinov2-small", (6, 8, 10, 12)), read_photo(coffee()), []
    encoders = {name: Encoder(spec, Compute(backend=name)) for name in BACKENDS}
    exact = Encoder(spec, Compute(precision="float32"))
    for size in ((238, 238), (518, 392)):
        pixels = photo.resized(size)
        times = median_times({name: partial(each, pixels) for name, each in encoders.items()})
        wanted = unit(patch_tokens(exact(pixels)))
        cosines = {name: (unit(patch_tokens(each(pixels))) * wanted).sum(1).mean() for name, each in encoders.items()}
        rows.append(("{} x {}".format(*size), *(f"{times[name]:.1f} ms, {cosines[name]:.3f}" for name in BACKENDS)))
    print_table(("int8 DINOv2-S: time, cosine to float", *BACKENDS), rows)


def speed() -> None:
    import timm
    import torch
    import transformers

    close_up, scene = np.asarray(Image.fromarray(coffee()).resize((640, 480))), np.asarray(Image.open(TABLE))
    transformers.logging.set_verbosity_error()
    models = {name: affordant.load(name) for name in MODELS}
    vit = timm.create_model("vit_small_patch16_224").eval()
    detr = transformers.DetrForObjectDetection.from_pretrained(repository_folder("detr")).eval()
    small, large = torch.randn(1, 3, 224, 224), torch.randn(1, 3, 480, 640)

    def points_and_a_heatmap(model: affordant.GroundingModel) -> object:
        result = model.ground(close_up)
        return [each.point for each in result.values()], result["hold"].heatmap

    def objects_and_their_points(model: affordant.GroundingModel) -> object:
        return [(each.name, each.box, [own.point for own in each.offered]) for each in model.ground(scene).objects]

    rows = []
    for title, job, peer, run_peer in (
        ("A close-up", points_and_a_heatmap, "ViT-S/16", lambda: vit(small)),
        ("The sample table", objects_and_their_points, "DETR-R50", lambda: detr(pixel_values=large)),
    ):
        jobs = {name: partial(job, model) for name, model in models.items()} | {peer: run_peer}
        with torch.inference_mode():
            runs = [median_times(jobs, rounds=1) for _ in range(5)]
        for name in MODELS:
            low, middle, high = np.percentile([run[peer] / run[name] for run in runs], (0, 50, 100))
            own, other = (f"{np.median([run[each] for run in runs]):.1f} ms" for each in (name, peer))
            rows.append((title, f"`{name}`", own, peer, other, f"{middle:.1f}x ({low:.1f} to {high:.1f})"))
    print_table(("", "model", "time", "peer, eager PyTorch", "time", "speed-up"), rows)
    print("Objects on the table:", {name: len(model.ground(scene).objects) for name, model in models.items()})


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
    parts = {part.__name__: part for part in (encoder, speed, commands)}
    for name in sys.argv[1:] or parts:
        parts[name]()
