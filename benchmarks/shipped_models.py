"""The speed of the two shipped models, through the public API and the command line.

    python benchmarks/shipped_models.py [encoder] [speed] [grasps] [commands] [folder]

Run the timings on an idle machine.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import AFFORDANT, DATA, measure_command, median_times, print_table
from PIL import Image, ImageOps

import affordant
from affordant.datasets import read_dataset, spread
from affordant.grounding.vocabulary import unit
from affordant.io.images import read_photo
from affordant.io.sample import TABLE, coffee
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


def points_and_a_heatmap(model: affordant.GroundingModel, photo: np.ndarray) -> object:
    result = model.ground(photo)
    return [each.point for each in result.values()], result["hold"].heatmap


def objects_and_their_points(model: affordant.GroundingModel, photo: np.ndarray) -> object:
    return [(each.name, each.box, [own.point for own in each.offered]) for each in model.ground(photo).objects]


def in_turn(job: Callable, model: affordant.GroundingModel, photos: Sequence[np.ndarray]) -> Callable[[], object]:
    turns = cycle(photos)
    return lambda: job(model, next(turns))


def speed() -> None:
    import peers

    models, rows = {name: affordant.load(name) for name in MODELS}, []
    tested = list(dict.fromkeys(each.photo for each in read_dataset(DATA / "grounding").annotated("test")))
    close_ups = [np.asarray(ImageOps.contain(read_photo(each).full(), (640, 640))) for each in spread(tested, 21)]
    tables = [np.asarray(Image.open(each)) for each in sorted(DATA.glob("tabletops/realsense-*/color/*.jpg"))]
    for title, job, photos, peer in (
        ("21 test close-ups", points_and_a_heatmap, close_ups, peers.VIT),
        ("The sample cup", points_and_a_heatmap, [np.asarray(Image.fromarray(coffee()).resize((640, 480)))], peers.VIT),
        ("11 real tables", objects_and_their_points, tables, peers.DETR),
        ("The sample table", objects_and_their_points, [np.asarray(Image.open(TABLE))], peers.DETR),
    ):
        ours = {name: in_turn(job, model, photos) for name, model in models.items()}
        theirs = {"eager": peers.eager(peer), "exported": peers.exported(peer)}
        runs = [median_times(ours, 1, max(len(photos), 7)) | median_times(theirs, 1, 3) for _ in range(4)]
        took = {name: np.median([run[name] for run in runs]) for name in runs[0]}
        count = np.median([len(models["fast"].ground(each).objects) for each in photos])
        ratios = (" / ".join(f"{took[how] / took[name]:.1f}x" for how in theirs) for name in MODELS)
        cells = (f"{took[name]:.1f} ms: {ratio}" for name, ratio in zip(MODELS, ratios, strict=True))
        rows.append((title, f"{count:.0f}", f"{peer}: {took['eager']:.0f} / {took['exported']:.0f} ms", *cells))
    print_table(("", "objects", "peer: eager / exported", *(f"`{name}`" for name in MODELS)), rows)


def grasps() -> None:
    """Against the three networks that users join, which would still need a grasp planner."""
    import peers

    model, table = affordant.load("fast"), DATA / "tabletops" / "realsense-a"
    photo, depth = (np.asarray(Image.open(table / each)) for each in ("color/0.jpg", "depth/0.png"))
    ground = partial(model.ground, photo, depth=depth, camera=affordant.Camera.load(table / "camera.json"))
    assert len(ground().objects) == peers.OBJECTS
    ours = median_times({x: lambda x=x: [each["hold"].grasps() for each in ground().objects[:x]] for x in (1, 10)}, 2)
    theirs = [
        sum(median_times({name: run(name) for name in (peers.DETR, peers.SAM, peers.VIT_ON_EACH)}, 1, 2).values())
        for run in (peers.eager, peers.exported)
    ]
    rows = [(count, f"{took:.0f} ms", *(f"{each / took:.0f}x" for each in theirs)) for count, took in ours.items()]
    print_table(("objects grasped", "`fast`", *map("{}: {:,.0f} ms".format, ("eager", "exported"), theirs)), rows)


def commands() -> None:
    with TemporaryDirectory() as folder:
        Image.fromarray(coffee()).resize((640, 480)).save(photo := Path(folder, "photo.jpg"), quality=90)
        calls = {
            '`python -c "import torch, timm"`': (sys.executable, "-c", "import torch, timm"),
            "`affordant ground photo.jpg`": (*AFFORDANT, "ground", photo),
            "with `--model fast`": (*AFFORDANT, "ground", photo, "--model", "fast"),
        }
        runs = np.array([[measure_command(*call, runs=1) for call in calls.values()] for _ in range(5)])
    seconds, megabytes = np.median(runs, axis=0).T
    cells = ((f"{x:.2f} s", f"1/{seconds[0] / x:.1f}", f"{y:.0f} MB") for x, y in zip(seconds, megabytes, strict=True))
    print_table(("whole command", "time", "share", "peak memory"), ((x, *y) for x, y in zip(calls, cells, strict=True)))


def folder() -> None:
    call = *AFFORDANT, "ground", DATA / "handles" / "images", "--json", "--model"
    measured = {name: measure_command(*call, name, runs=1) for name in MODELS}
    rows = [(f"`{name}`", f"{seconds:.1f} s", f"{megabytes:.0f} MB") for name, (seconds, megabytes) in measured.items()]
    print_table(("DoorDetect's 363 photos, `--json`", "time", "peak memory"), rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (encoder, speed, grasps, commands, folder)}
    for name in sys.argv[1:] or parts:
        parts[name]()
