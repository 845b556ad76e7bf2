"""Video: ids, steadiness, speed, delay and memory, on real clips and on simulated camera motion over real photos.

python benchmarks/video.py [ids] [steadiness] [speed] [delay] [memory]
"""

import csv
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import AFFORDANT, DATA, measure_command, median_times, print_table
from footage import enlarged, pan, write_video
from PIL import Image

import affordant
from affordant.files import atomic, cache_folder
from affordant.structures.boxes import ious

VIDEOS, SIZE = DATA / "demonstrations/video", (1280, 720)
CLIPS = ("in-hand/cups", "table/pourtea", "overhead/t2-pouring", "head-camera/mug-0")
# Speed is measured on other clips than those that it was worked on with.
TIMED, FRAMES_TIMED = ("in-hand/coffee", "table/closedrawer", "room/dish", "head-camera/safe-1"), 120
DIAGONAL, FRAMES, NOISE = np.hypot(*SIZE), 24, 5
OFFSETS = np.array([(6 * index, 2 * index) for index in range(FRAMES)])  # a seventh of the width a second
MODEL = affordant.load("fast")
SCRATCH = TemporaryDirectory()


def in_720p(*clips: str) -> Path:
    path = cache_folder() / "benchmark-inputs" / ("+".join(Path(each).name for each in clips) + ".mp4")
    if not path.exists():
        with atomic(path) as temporary:
            write_video(temporary, chain.from_iterable(frames_of(clip, FRAMES_TIMED) for clip in clips))
    return path


def frames_of(clip: str, count: int) -> Iterator[np.ndarray]:
    return enlarged(VIDEOS / f"{clip}.mp4", SIZE, count)


def is_red(result, thing) -> bool:
    left, top, right, bottom = thing.box
    red, green, _ = np.median(np.asarray(result.photo.full())[top:bottom:4, left:right:4], axis=(0, 1))
    return red > 3 * green


def ids() -> None:
    rows = []
    for name in ("fast", "accurate"):
        reds, holds = defaultdict(list), set()
        for result in affordant.load(name).stream(VIDEOS / "in-hand/cups.mp4", "hold"):
            for each in result.objects:
                reds[each.id].append(is_red(result, each))
            holds |= {(region.object, region.id) for region in result["hold"].regions}
        cups = {id for id, seen in reds.items() if np.mean(seen) > 0.5}  # the ball's box is red as a cup covers it
        rows.append((f"`{name}`", len(cups), sum(owner in cups for owner, _ in holds), len(reds)))
    print_table(("`cups.mp4`", "ids of the three cups", "of their *hold* regions", "of all objects"), rows)

    boxes, outcomes = defaultdict(dict), []
    with (VIDEOS / "hand-held/boxes.csv").open() as file:
        for row in (each for each in csv.DictReader(file) if each["thing"] != "hand"):
            box = [float(row[key]) for key in ("left", "top", "right", "bottom")]
            boxes[row["clip"], row["thing"]][int(row["frame"])] = box
    for (clip, _), true in ((key, each) for key, each in boxes.items() if 0 in each):
        results = list(MODEL.stream(VIDEOS / f"hand-held/{clip}.mp4", "hold", at=np.reshape(true[0], (2, 2)).mean(0)))
        overlaps = [
            ious(each.chosen[0].box, true.get(number, (0,) * 4)).item() if each.chosen else np.nan
            for number, each in enumerate(results)
            if number in true or each.chosen
        ]
        outcomes.append(overlaps if overlaps[0] > 0.3 else [])
    frames = np.concatenate(outcomes)
    shares = (f"{np.mean(each):.0%}" for each in (frames > 0.3, frames <= 0.3, np.isnan(frames)))
    row = (f"{sum(map(bool, outcomes))} of {len(outcomes)}", *shares)
    print_table(("`hand-held`: the click found it", "then followed", "elsewhere", "lost though in view"), [row])


def steadiness() -> None:
    """Of each object's *hold* point, where there is one in every frame."""
    jitters, drifts, size = ([], []), ([], []), tuple((SIZE + OFFSETS[-1]).tolist())
    for clip in CLIPS:
        photo = Image.fromarray(next(frames_of(clip, 1))).resize(size)
        for offsets, found in ((0 * OFFSETS, jitters), (OFFSETS, drifts)):
            frames = list(pan(photo, offsets, noise=NOISE))
            for results, errors in zip((map(MODEL.ground, frames), MODEL.stream(frames)), found, strict=True):
                errors += hold_paths(list(results), offsets)
    steps = [np.mean([np.sqrt(np.square(np.diff(path, axis=0)).sum(1).mean()) for path in each]) for each in jitters]
    gaps = [np.linalg.norm(each - np.median(each, axis=1, keepdims=True), axis=2) for each in drifts]
    rows = [
        ("Still scene: jitter", *(f"{each:.2f}%" for each in steps)),
        ("Pan: from the known path", *(f"median {np.median(g):.2f}%; {np.mean(g < 2):.0%} within 2%" for g in gaps)),
    ]
    print_table(("share of the diagonal", "frame by frame", "followed"), rows)


def hold_paths(results, offsets) -> list[np.ndarray]:
    """Frames x 2 for each object, on the photo, in hundredths of the diagonal. Objects are told by their boxes."""
    paths = []
    for first in results[0].objects:
        path = []
        for result, offset in zip(results, offsets, strict=True):
            offering = [each for each in result.objects if each["hold"].present]
            overlaps = ious(first.box - np.tile(offset, 2), [each.box for each in offering])[0]
            if overlaps.max(initial=0) > 0.5:
                path.append((offering[overlaps.argmax()]["hold"].point + offset) / DIAGONAL * 100)
        paths += [np.array(path)] * (len(path) == len(results))
    return paths


def speed() -> None:
    import peers

    count, looks = FRAMES_TIMED * len(TIMED), {}

    def follow(clip: str) -> None:
        stream = MODEL.stream(in_720p(clip))
        looks[clip] = sum(bool(each.records()) for each in stream), stream.looks

    vits = {"in eager PyTorch": peers.eager(peers.VIT), "exported": peers.exported(peers.VIT)}
    rates = [(f"{peers.VIT} {how}, no decoding", 1000 / took, 1) for how, took in median_times(vits, 2).items()]
    times, peer = median_times({each: lambda each=each: follow(each) for each in TIMED}, 1, 1), rates[0][1]
    rates += [(f"`{clip}`", 1000 * frames / times[clip], ran / frames) for clip, (frames, ran) in looks.items()]
    share = sum(ran for _, ran in looks.values()) / count
    rates.append(("all four: `model.stream`, with records", 1000 * count / sum(times.values()), share))
    for option in (["--json"], ["--out", SCRATCH.name]):
        seconds, _ = measure_command(*AFFORDANT, "ground", in_720p(*TIMED), "--model", "fast", *option, runs=1)
        rates.append((f"all four: `ground {option[0]}`, start-up included", count / seconds, share))
    print_table(
        ("720p H.264", "frames a second", "ratio", "the network ran on"),
        [(name, f"{rate:.0f}", f"{rate / peer:.1f}x", f"{ran:.0%}") for name, rate, ran in rates],
    )


def delay() -> None:
    def camera(frames):
        started = time.perf_counter()
        for index, frame in enumerate(frames):
            time.sleep(max(0, started + index / 30 - time.perf_counter()))
            yield frame

    rows, frames = [], list(frames_of(CLIPS[0], 150))
    for name in ("fast", "accurate"):
        model = affordant.load(name)
        model.ground(frames[0])  # the first call at a size sets the encoder up
        stream = model.stream(camera(frames), live=True)
        done = sum(bool(each.records()) for each in stream)
        rows.append((f"`{name}`", done, stream.dropped, *(f"{1000 * stream.delay(at):.0f} ms" for at in (50, 99))))
    print_table(("`cups`, live at 30 frames a second", "done", "dropped", "median delay", "99th percentile"), rows)


def memory() -> None:
    import av

    rows, long = [], f"{SCRATCH.name}/long.mp4"
    for repeats in (1, 10):
        with av.open(long, "w") as video:
            for repeat in range(repeats):  # the same packets again, which is quicker than encoding
                with av.open(str(in_720p(TIMED[0]))) as source:
                    short = source.streams.video[0]
                    stream = video.streams.video[0] if repeat else video.add_stream_from_template(short)
                    for packet in (each for each in source.demux() if each.size):
                        later = repeat * short.duration
                        packet.pts, packet.dts, packet.stream = packet.pts + later, packet.dts + later, stream
                        video.mux(packet)
        seconds, megabytes = measure_command(*AFFORDANT, "ground", long, "--model", "fast", "--json", runs=1)
        rows.append((f"{FRAMES_TIMED * repeats:,} frames", f"{seconds:.1f} s", f"{megabytes:.0f} MB"))
    print_table(("720p, `--json`", "time", "peak memory"), rows)


if __name__ == "__main__":
    parts = (ids, steadiness, speed, delay, memory)
    with SCRATCH:
        for part in [each for each in parts if each.__name__ in sys.argv] or parts:
            part()
