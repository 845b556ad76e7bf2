"""Every feature through every interface, small and large, with peak memory and beside its baseline.

    python benchmarks/everything.py [features] [folder] [WORD...]

Words narrow `features` to the rows that have one. Python times are of a loaded model; commands include starting up.
"""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import AFFORDANT, DATA, measure_command, median_times, print_table
from footage import pan, write_bag, write_video
from PIL import Image
from serving import Client, multipart, server
from skimage import data
from tabletop.recordings import Recording

import affordant
from affordant.files import cache_folder
from affordant.io.annotations.clicks import Click, write_clicks
from affordant.io.sample import coffee
from affordant.parallel import in_order, usable_cores
from affordant.workflows.batch.outputs import write_pictures

INPUTS = cache_folder() / "benchmark-inputs"
_FAST = "model = affordant.load('fast')"
_PEER = "import timm, torch; from PIL import Image; torch.set_grad_enabled(False)"
_PEER += "; vit = timm.create_model('vit_small_patch16_224').eval()"
_TIME = """
import statistics, sys, time, affordant, numpy as np
from pathlib import Path
exec(sys.argv[1])
times = []
while len(times) < 2 or (sum(times) < 1.5 and len(times) < 20):
    started = time.perf_counter()
    exec(sys.argv[2])
    times.append(time.perf_counter() - started)
print(statistics.median(times[1:]), int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000)
"""


@dataclass(frozen=True)
class Case:
    title: str
    baseline: tuple[str, str, str]  # its name, set-up and statement
    python: tuple[str, str]
    command: str
    http: tuple[str, list[tuple[str, str]]] | None = None  # the route, and (field, file)


def make_inputs() -> None:
    """From photos and clips that no part of the speed work used."""
    if Path("done").exists():
        return
    left, _, disparity = data.stereo_motorcycle()
    photo = Image.fromarray(left)
    for name, size in (("small", (320, 240)), ("large", (6000, 4000))):
        Image.fromarray(next(pan(photo.resize(size), [(0, 0)], size, noise=4))).save(f"{name}.jpg", quality=92)
    photo.resize((3840, 2160)).save("large.png", compress_level=1)
    for name, size in (("small", (320, 240)), ("large", (1920, 1080))):
        depth = np.asarray(Image.fromarray(np.nan_to_num(2e5 / (disparity + 31))).resize(size, 0)).astype("u2")
        Image.fromarray(depth).save(f"{name}-depth.png")
        Path(f"{name}.txt").write_text(f"{size[0]} {size[0]} {size[0] / 2} {size[1] / 2}")
        (colour := Image.fromarray(coffee()).resize(size)).save(f"{name}-colour.jpg")
        camera = affordant.Camera(size[0], size[0], size[0] / 2, size[1] / 2, size)
        if not Path(f"{name}.bag").exists():
            write_bag(Path(f"{name}.bag"), [(np.asarray(colour), depth)] * 30, camera)
    for name, size in (("small", (426, 240)), ("large", (3840, 2160))):
        wide = Image.fromarray(coffee()).resize((size[0] * 5 // 4, size[1]))
        write_video(Path(f"{name}.mp4"), pan(wide, [(n * size[0] // 300, 0) for n in range(60)], size))
    for name, count in (("small", 5), ("large", 50)):
        Path(f"{name}-examples").mkdir(exist_ok=True)
        for index in range(count):
            photo.crop((index, 0, *photo.size)).save(path := Path(f"{name}-examples/{index}.jpg"))
            write_clicks(path, (photo.width - index, photo.height), [Click("ride", 330 - index, 170)])
    for subject in (0, 4, 8, 12):
        for pair in (("ball", "lift"), ("box", "push")):
            folder = Recording(subject, *pair, seed=21).write(Path("clips"), 0)
    for name, repeats in (("small", 1), ("large", 10)):
        for stream in ("rgb", "depth"):
            Path(name, stream).mkdir(parents=True, exist_ok=True)
            for index, frame in enumerate(np.repeat(sorted((folder / stream).iterdir()), repeats)):
                Path(name, stream, f"{index}{frame.suffix}").write_bytes(frame.read_bytes())
        Path(name, "camera.json").write_bytes(Path("clips/camera.json").read_bytes())
    subprocess.run([*AFFORDANT, "train", "clips", "--out", "recogniser", "--overwrite"], check=True)
    Path("done").touch()


def cases(scratch: str):
    for name, title in (("small.jpg", "320 x 240"), ("large.jpg", "24 MP JPEG"), ("large.png", "8 MP PNG")):
        peer = f"vit(torch.tensor(np.asarray(Image.open('{name}').resize((224, 224), 2))).permute(2, 0, 1)[None] / 255)"
        call = _FAST, f"model.ground('{name}').records()"
        yield Case(
            f"Ground, {title}",
            ("eager ViT-S", _PEER, peer),
            call,
            f"ground {name} --model fast --json",
            ("ground", [("image", name)]),
        )
    for size, title in (("small", "320 x 240"), ("large", "1080p")):
        files = [("image", f"{size}-colour.jpg"), ("depth", f"{size}-depth.png"), ("camera", f"{size}.txt")]
        image, depth, camera = (name for _, name in files)
        yield Case(
            f"Ground in 3D, {title}",
            ("without depth", _FAST, f"model.ground('{image}').records()"),
            (_FAST, f"model.ground('{image}', depth='{depth}', camera=affordant.Camera.load('{camera}')).records()"),
            f"ground {image} --depth {depth} --camera {camera} --model fast --json",
            ("ground", files),
        )
        yield Case(
            f"Bag, 30 frames of {title}",
            ("30 photos, no depth", _FAST, f"[model.ground('{image}') for _ in range(30)]"),
            (_FAST, f"[each.records() for each in model.stream('{size}.bag')]"),
            f"ground {size}.bag --model fast --json",
        )
    for size, title in (("small", "240p"), ("large", "4K")):
        yield Case(
            f"Video, 60 frames of {title}",
            (
                "decoding to RGB",
                "import av",
                f"for frame in av.open('{size}.mp4').decode(): frame.to_ndarray(format='rgb24')",
            ),
            (_FAST, f"for each in model.stream('{size}.mp4'): each.records()"),
            f"ground {size}.mp4 --model fast --json",
        )
    for size, count in (("small", 5), ("large", 50)):
        yield Case(
            f"Teach, {count} photos",
            ("grounding them", _FAST, f"[model.ground(each) for each in Path('{size}-examples').glob('*.jpg')]"),
            (_FAST, f"model.teach('{size}-examples')"),
            f"teach {size}-examples --model fast --out {scratch}/taught --overwrite",
        )
    for size, title in (("small", "2 s clip"), ("large", "20 s clip")):
        reading = (
            "reading its frames",
            "from affordant.io.clips import *",
            f"for _ in ClipFrames(find_clips(Path('{size}'))[0]): pass",
        )
        frames = [
            (field, str(path))
            for field, folder in (("depth", "depth"), ("colour", "rgb"))
            for path in Path(size, folder).iterdir()
        ]
        yield Case(
            f"Recognise, {title}",
            reading,
            ("model = affordant.load('recogniser')", f"model.recognize('{size}')"),
            f"recognize {size} --model recogniser --json",
            ("recognize", [*frames, ("camera", f"{size}/camera.json")]),
        )
        yield Case(
            f"Teach from a {title}",
            reading,
            (
                f"{_FAST}; from affordant.demonstrations import *",
                f"write_examples('{size}', '{scratch}/{size}', 'push'); model.teach('{scratch}/{size}')",
            ),
            f"teach {size} --action push --model fast --out {scratch}/taught --overwrite",
        )
    subprocess.run([*AFFORDANT, "export", "fast", f"{scratch}/fast.onnx"], check=True, capture_output=True)
    for name, title in (("small.jpg", "320 x 240"), ("large.jpg", "24 MP")):
        array = f"from PIL import Image; image = np.asarray(Image.open('{name}'))"
        yield Case(
            f"Exported file, {title} array",
            ("`model.ground`", f"{_FAST}; {array}", "model.ground(image)"),
            (
                f"import onnxruntime; session = onnxruntime.InferenceSession('{scratch}/fast.onnx'); {array}",
                "session.run(None, {'image': image})",
            ),
            "",
        )


def in_python(set_up: str, statement: str) -> list[float]:
    return list(
        map(
            float,
            subprocess.check_output(
                [sys.executable, "-c", _TIME, set_up, statement], stderr=subprocess.DEVNULL
            ).split(),
        )
    )


def over_http(route: str, files: list[tuple[str, str]]) -> tuple[float, float]:
    with server("--model", "fast", *(("--recogniser", "recogniser") if route == "recognize" else ())) as (
        address,
        process,
    ):
        client, upload = (
            Client(address),
            multipart([(field, (Path(name).name, Path(name).read_bytes())) for field, name in files]),
        )
        (took,) = median_times(
            {"": lambda: client.send(f"/v1/{route}", upload)}, 1, 7 if route == "ground" else 1
        ).values()
        return took / 1000, int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def features() -> None:
    INPUTS.mkdir(parents=True, exist_ok=True)
    os.chdir(INPUTS)
    make_inputs()
    rows, words = [], [word for word in sys.argv[1:] if word != "features"]
    with TemporaryDirectory() as scratch:
        for case in (each for each in cases(scratch) if any(word in each.title for word in words or [""])):
            measured = (
                in_python(*case.python),
                case.command and measure_command(*AFFORDANT, *case.command.split(), runs=1),
                case.http and over_http(*case.http),
                in_python(*case.baseline[1:]),
            )
            *cells, baseline = (f"{1000 * each[0]:,.0f} ms, {each[1]:.0f} MB" if each else "" for each in measured)
            rows.append((case.title, *cells, f"{case.baseline[0]}: {baseline}"))
    print_table(("`fast`", "Python", "command", "HTTP", "baseline"), rows)


def folder() -> None:
    """The three stages are timed apart on a tenth of the photos, each on all cores as the command is."""
    sources, model, rows = sorted((DATA / "handles" / "images").iterdir()), affordant.load("fast", threads=1), []
    with TemporaryDirectory() as scratch:
        root = Path(scratch)
        for count in (1000, 10_000):
            (root / str(count)).mkdir()
            for index, source in enumerate(islice(cycle(sources), count)):
                (root / str(count) / f"{index}{source.suffix}").symlink_to(source)
        stages, paths = np.zeros(3), list((root / "1000").iterdir())
        for start in range(0, 1000, 250):
            items = paths[start : start + 250]
            steps = (
                model.predictor.read,
                model.ground,
                lambda each: (each.records(), write_pictures(each, root / "apart", Path(each.photo.name).stem)),
            )
            for stage, step in enumerate(steps):
                started = time.perf_counter()
                items = list(in_order(step, items, usable_cores()))
                stages[stage] += time.perf_counter() - started
        rows.append(
            (
                "Decoding, inference and writing, apart: 10 x 1,000",
                "{:.0f} + {:.0f} + {:.0f} = {:.0f} s".format(*10 * stages, 10 * stages.sum()),
                "",
            )
        )
        for title, count in (("1,000 photos", 1000), ("10,000 photos", 10_000), ("The same 10,000 again", 10_000)):
            call = "ground", root / str(count), "--model", "fast", "--out", root / f"out{count}"
            seconds, megabytes = measure_command(*AFFORDANT, *call, runs=1)
            rows.append((title, f"{seconds:.0f} s", f"{megabytes:.0f} MB"))
    print_table(("`ground --model fast --out`", "time", "peak memory"), rows)


if __name__ == "__main__":
    for part in [each for each in (features, folder) if each.__name__ in sys.argv] or (features, folder):
        part()
