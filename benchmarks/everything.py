"""Every feature through every interface, small and large, with peak memory and beside its baseline.

    python benchmarks/everything.py features [WORD...]    # the rows that have one of the words
    python benchmarks/everything.py scaling
    python benchmarks/everything.py folder [PHOTOS]
    python benchmarks/everything.py inputs                # only makes them; they are cached

Python times are of a loaded model; commands include starting up. The inputs are real, and the large ones enlarged.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import AFFORDANT, DATA, measure_command, median_times, print_table
from footage import enlarged, pan, write_bag, write_video
from PIL import Image
from serving import Client, multipart, server

import affordant
from affordant.datasets import read_dataset
from affordant.files import cache_folder
from affordant.parallel import in_order, usable_cores
from affordant.workflows.batch.outputs import write_pictures

INPUTS = cache_folder() / "benchmark-inputs" / "features"
ROOM = "objects/apartment/images"  # this and the table tops played no part in training
TABLES = {"small": DATA / "tabletops/realsense-b", "large": DATA / "tabletops/pile"}
RGBD_CLIP, CLIP = DATA / "demonstrations/rgbd/lift-can", DATA / "demonstrations/video/table/placebottle.mp4"
_FAST = "model = affordant.load('fast')"
_TIME = """
import statistics, sys, time, affordant, numpy as np
from pathlib import Path
from PIL import Image
exec(sys.argv[1])
times = []
while len(times) < 12 and sum(times) < (1.5 if len(times) < 2 else 0.6):
    started = time.perf_counter()
    exec(sys.argv[2])
    times.append(time.perf_counter() - started)
peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(statistics.median(times[1:] or times), int(peak) / 1000)
"""


@dataclass(frozen=True)
class Case:
    title: str
    baseline: tuple[str, str, str]  # its name, set-up and statement
    python: tuple[str, str]
    command: str = ""
    http: tuple[str, list[tuple[str, Path | str]]] | None = None  # the route, and each field's file or text


def inputs() -> None:
    INPUTS.mkdir(parents=True, exist_ok=True)
    os.chdir(INPUTS)
    if Path("done").exists():
        return
    photo = Image.open(min((DATA / ROOM).iterdir())).convert("RGB")
    for name, size in (("0.3", (640, 480)), ("3", (2000, 1500)), ("30", (6400, 4800))):
        # Sensor noise gives the file a camera's size.
        Image.fromarray(next(pan(photo.resize(size), [(0, 0)], size, noise=4))).save(f"{name}MP.jpg", quality=92)
    photo.resize((3840, 2160)).save("8MP.png", compress_level=1)

    folder = DATA / "rgbd/realsense-clip"
    frames = [[Image.open(folder / each) for each in (f"color/{n}.jpg", f"depth/{n}.png")] for n in range(24)]
    for name, size in (("small", (640, 480)), ("large", (1440, 1080))):
        pairs = [(np.asarray(colour.resize(size)), np.asarray(depth.resize(size, 0))) for colour, depth in frames]
        Path(f"{name}.bag").unlink(missing_ok=True)
        write_bag(Path(f"{name}.bag"), pairs, affordant.Camera.load(folder / "camera.json").resized((640, 480), size))
    for name, size, count in (("240p", (426, 240), 60), ("4K", (3840, 2160), 60)):
        write_video(Path(f"{name}.mp4"), enlarged(CLIP, size, count))
    for name, size in (("small", (640, 360)), ("large", (1920, 1080))):
        write_video(Path(f"{name}.mp4"), enlarged(CLIP, size))

    marked = [each for each in read_dataset(DATA / "grounding").annotated("train") if each.action == "hold"]
    for count in (5, 50):
        for each in marked[:count]:
            for kind, path in (("egocentric", each.photo), ("GT", each.annotation.path)):
                (place := Path(f"{count}-examples", kind, "take", each.object)).mkdir(parents=True, exist_ok=True)
                shutil.copy(path, place)
    header, *rows = (DATA / "rgbd/utd-mhad/clips.csv").read_text().splitlines()
    few = [f"{DATA}/rgbd/utd-mhad/{row}" for row in rows if row.startswith(("clips/a01", "clips/a02")) and "_t1" in row]
    Path("clips.csv").write_text("\n".join([header, *few]))
    subprocess.run([*AFFORDANT, "train", "clips.csv", "--out", "recogniser", "--overwrite"], check=True)
    subprocess.run([*AFFORDANT, "teach", "5-examples", "--model", "fast", "--out", "taught", "--overwrite"], check=True)
    subprocess.run([*AFFORDANT, "export", "fast", "fast.onnx", "--overwrite"], check=True)
    Path("done").touch()


def photos() -> Iterator[Case]:
    for name, title in (("0.3MP.jpg", "640 x 480"), ("30MP.jpg", "30 MP JPEG"), ("8MP.png", "8 MP PNG")):
        yield Case(
            f"Ground, {title}",
            ("decoding all of it", "", f"Image.open('{name}').load()"),
            (_FAST, f"model.ground('{name}').records()"),
            f"ground {name} --model fast --json",
            ("ground", [("image", Path(name))]),
        )
    for name, title in (("0.3MP.jpg", "640 x 480"), ("30MP.jpg", "30 MP")):
        array = f"image = np.asarray(Image.open('{name}'))"
        yield Case(
            f"Exported file, {title} array",
            ("`model.ground`", f"{_FAST}; {array}", "model.ground(image).records()"),
            (
                f"import onnxruntime; session = onnxruntime.InferenceSession('fast.onnx'); {array}",
                "session.run(None, {'image': image})",
            ),
        )


def tables() -> Iterator[Case]:
    for folder, title in zip(TABLES.values(), ("640 x 480", "720p"), strict=True):
        image, depth, camera = (folder / each for each in ("color/0.jpg", "depth/0.png", "camera.json"))
        flat = f"model.ground('{image}')"
        lifted = f"model.ground('{image}', depth='{depth}', camera=affordant.Camera.load('{camera}'))"
        options, files = f"--depth {depth} --camera {camera}", [("image", image), ("depth", depth), ("camera", camera)]
        plain = "the whole photo's records, in 2D", _FAST, f"{flat}.records()"
        yield Case(
            f"Objects, each one's records, {title}",
            plain,
            (_FAST, f"(result := {flat}).records(result.objects)"),
            f"ground {image} --object all --model fast --json",
            ("ground", [files[0], ("object", "all")]),
        )
        yield Case(
            f"Objects in 3D, {title}",
            plain,
            (_FAST, f"(result := {lifted}).records(result.objects)"),
            f"ground {image} {options} --object all --model fast --json",
            ("ground", [*files, ("object", "all")]),
        )
        yield Case(
            f"Grasps for all objects, {title}",
            plain,
            (_FAST, f"[each['hold'].grasps() for each in {lifted}.objects]"),
            f"grasp {image} {options} --object all --model fast --json",
            ("grasp", [*files, ("object", "all")]),
        )


def recordings() -> Iterator[Case]:
    for name, title in (("small.bag", "640 x 480"), ("large.bag", "1080p")):
        yield Case(
            f"Bag, 24 RGB-D frames of {title}",
            ("reading the file", "", f"Path('{name}').read_bytes()"),
            (_FAST, f"for each in model.stream('{name}'): each.records()"),
            f"ground {name} --model fast --json",
        )
    for title in ("240p", "4K"):
        yield Case(
            f"Video, 60 frames of {title}",
            _decoding(f"{title}.mp4"),
            (_FAST, f"for each in model.stream('{title}.mp4'): each.records()"),
            f"ground {title}.mp4 --model fast --json",
        )


def teaching(out: str) -> Iterator[Case]:
    yield Case(
        "Ground, 640 x 480, once taught",
        ("untaught", _FAST, "model.ground('0.3MP.jpg').records()"),
        ("model = affordant.load('taught')", "model.ground('0.3MP.jpg').records()"),
        "ground 0.3MP.jpg --model taught --json",
    )
    for count in (5, 50):
        yield Case(
            f"Teach, {count} photos",
            ("grounding them", _FAST, f"[model.ground(each) for each in Path('{count}-examples').rglob('*.jpg')]"),
            (_FAST, f"model.teach('{count}-examples')"),
            f"teach {count}-examples --model fast --out {out} --overwrite",
        )


def clips(out: str) -> Iterator[Case]:
    reading = "reading its frames", "", f"[Image.open(each).load() for each in Path('{RGBD_CLIP}').glob('[cd]*/*')]"
    for clip, title, baseline in (
        ("small.mp4", "6 s of 360p", _decoding("small.mp4")),
        ("large.mp4", "6 s of 1080p", _decoding("large.mp4")),
        (RGBD_CLIP, "37 RGB-D frames", reading),
    ):
        video = [("video", Path(clip)), ("action", "take")]
        yield Case(
            f"Teach from a clip, {title}",
            baseline,
            (_FAST, f"affordant.teach('{clip}', '{out}', model=model, action='take', overwrite=True)"),
            f"teach {clip} --action take --model fast --out {out} --overwrite",
            None if clip == RGBD_CLIP else ("teach/videos", video),
        )
        yield Case(
            f"Recognise, {title}",
            baseline,
            ("", f"affordant.recognize('{clip}')"),
            f"recognize {clip} --json",
            None if clip == RGBD_CLIP else ("recognize", [("clip", Path(clip))]),
        )
    clip = DATA / "rgbd/utd-mhad/clips/a01_s2_t1.tiff"
    yield Case(
        "Trained recogniser, a depth clip",
        ("reading its frames", "from PIL.ImageSequence import all_frames", f"all_frames(Image.open('{clip}'))"),
        ("model = affordant.load('recogniser')", f"model.recognize('{clip}')"),
        f"recognize {clip} --model recogniser --json",
        ("recognize", [("clip", clip)]),
    )


def _decoding(video: str) -> tuple[str, str, str]:
    return "decoding to RGB", "import av", f"for frame in av.open('{video}').decode(): frame.to_ndarray(format='rgb24')"


@cache
def in_python(set_up: str, statement: str) -> list[float]:
    return list(map(float, subprocess.check_output([sys.executable, "-c", _TIME, set_up, statement]).split()))


def over_http(route: str, fields: list[tuple[str, Path | str]]) -> tuple[float, float]:
    upload = multipart([(field, (x.name, x.read_bytes()) if isinstance(x, Path) else (None, x)) for field, x in fields])
    suffix = Path(fields[0][1]).suffix
    with server("--model", "fast", *("--recogniser", "recogniser") * (suffix == ".tiff")) as (address, process):
        client, times = Client(address), []
        for _ in range(1 if suffix == ".mp4" else 5):
            started = time.perf_counter()
            client.send(f"/v1/{route}", upload)
            times.append(time.perf_counter() - started)
        peak = Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        return float(np.median(times)), int(peak) / 1000


def features(*words: str) -> None:
    def row(case: Case) -> tuple[str, ...]:
        measured = (
            in_python(*case.python),
            case.command and measure_command(*AFFORDANT, *case.command.split(), runs=1),
            case.http and over_http(*case.http),
        )
        cells = (f"{1000 * each[0]:,.0f} ms, {each[1]:.0f} MB" if each else "" for each in measured)
        return case.title, *cells, f"{case.baseline[0]}: {1000 * in_python(*case.baseline[1:])[0]:,.0f} ms"

    inputs()
    with TemporaryDirectory() as out:
        cases = (*photos(), *tables(), *recordings(), *teaching(out), *clips(out))
        chosen = (each for each in cases if any(word in each.title for word in words or [""]))
        print_table(("`fast`", "Python", "command", "HTTP", "baseline"), map(row, chosen))


def scaling() -> None:
    """Frames are in `video.py memory`."""
    inputs()
    model, folder = affordant.load("fast"), TABLES["large"]
    image, depth = (np.asarray(Image.open(folder / each)) for each in ("color/0.jpg", "depth/0.png"))
    camera, boxes = affordant.Camera.load(folder / "camera.json"), [each.box for each in model.ground(image).objects]

    def records(count: int) -> object:
        result = model.ground(image, objects=(boxes[:6] * 10)[:count])
        return result.records(result.objects)

    def grasps(count: int) -> object:
        objects = model.ground(image, depth=depth, camera=camera).objects
        return [each["hold"].grasps() for each in islice(cycle(objects), count)]

    def heatmap(megapixels: float) -> object:
        return model.ground(f"{megapixels}MP.jpg")["hold"].heatmap

    rows = []
    for title, job, sizes in (
        ("Your own boxes, with each one's records", records, (6, 60)),
        ("Objects to grasp", grasps, (1, 10)),
        ("Megapixels of JPEG, with a full-size heatmap", heatmap, (0.3, 3)),
        ("The same", heatmap, (3, 30)),
    ):
        few, many = median_times({size: partial(job, size) for size in sizes}, rounds=2, calls=3).values()
        rows.append((title, "{} to {}".format(*sizes), f"{few:.0f} to {many:.0f} ms", f"{many / few:.1f}x"))
    print_table(("ten times the", "from, to", "time", "growth"), rows)


def folder(most: str = "10000") -> None:
    """The three stages are timed apart on a tenth of the photos, each on all cores as the command is."""
    sources, model = sorted((DATA / "handles" / "images").iterdir()), affordant.load("fast", threads=1)
    many, few, rows = int(most), int(most) // 10, []
    with TemporaryDirectory() as scratch:
        root = Path(scratch)
        for count in (few, many):
            (root / str(count)).mkdir()
            for index, source in enumerate(islice(cycle(sources[:few]), count)):
                (root / str(count) / f"{index}{source.suffix}").symlink_to(source)
        steps = (
            model.predictor.read,
            lambda photo: (result := model.ground(photo), result.records())[0],
            lambda result: write_pictures(result, root / "apart", Path(result.photo.name).stem),
        )
        stages, paths = np.zeros(3), list((root / str(few)).iterdir())
        for start in range(0, few, 50):
            items = paths[start : start + 50]
            for stage, step in enumerate(steps):
                started = time.perf_counter()
                items = list(in_order(step, items, usable_cores()))
                stages[stage] += time.perf_counter() - started
        for title, count in (("photos", few), ("photos", many), ("photos again", many)):
            call = "ground", root / str(count), "--model", "fast", "--out", root / f"out{count}"
            seconds, megabytes = measure_command(*AFFORDANT, *call, runs=1)
            rows.append((f"{count:,} {title}", f"{seconds:.1f} s", f"{megabytes:.0f} MB"))
    print_table(("`ground --model fast --out`", "time", "peak memory"), rows)
    print("Decoding {:.0%}, grounding {:.0%}, pictures {:.0%}".format(*stages / stages.sum()))


if __name__ == "__main__":
    part, *arguments = sys.argv[1:] or ["features"]
    {each.__name__: each for each in (features, scaling, folder, inputs)}[part](*arguments)
