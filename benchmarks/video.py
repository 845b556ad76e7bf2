"""Video: steadiness, speed, delay and memory, on simulated camera motion over real photos.

python benchmarks/video.py [steadiness] [speed] [memory] [val]
"""

import sys
import time
from itertools import chain, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import AFFORDANT, DATA, measure_command, median_times, print_table
from footage import pan, write_video
from PIL import Image

import affordant
from affordant.datasets import read_dataset, spread
from affordant.grounding.tracker import Tracker
from affordant.io.images import read_photo
from affordant.workflows.model import window_of

DIAGONAL, FRAMES, NOISE = np.hypot(1280, 720), 36, 5
OFFSETS = np.array([(6 * index, 2 * index) for index in range(FRAMES)])  # a seventh of the width a second
MODEL = affordant.load("fast")


def scenes(count: int) -> list[tuple[Image.Image, str, np.ndarray]]:
    marked = read_dataset(DATA / "grounding").annotated("val" if "val" in sys.argv else "test")
    size, wide = (
        (1280 + 6 * FRAMES, 720 + 2 * FRAMES),
        [each for each in marked if np.subtract(*read_photo(each.photo, 1).size) > 0],
    )
    sized = [
        (
            read_photo(each.photo).full().resize(size, Image.Resampling.BICUBIC),
            each.action,
            each.annotation.render(size) > 0.1,
        )
        for each in spread(wide, count)
    ]
    return [scene for scene in sized if MODEL.ground(scene[0])[scene[1]].present]


def points(results, action: str) -> np.ndarray:
    return np.array([each[action].point for each in results]) / DIAGONAL * 100


def steadiness() -> None:
    found, chosen = [], scenes(20)
    for (photo, action, mask), (other, *_) in zip(chosen, chosen[1:] + chosen[:1], strict=True):
        still = list(pan(photo, [OFFSETS[FRAMES // 2]] * FRAMES, noise=NOISE))
        alone, followed = points(map(MODEL.ground, still), action), points(MODEL.stream(still), action)
        jitters = [np.sqrt(np.square(np.diff(each, axis=0)).sum(axis=1).mean()) for each in (alone, followed)]
        cut = points(MODEL.stream(chain(pan(other, OFFSETS[:7], noise=NOISE), still[:3])), action)[7:]
        recovered = np.linalg.norm(cut[:, None] - alone, axis=2).min(axis=1) < 2

        moving = list(pan(photo, OFFSETS, noise=NOISE))
        follower, on_photo = Tracker(MODEL.predictor, [action], look_every=1), OFFSETS / DIAGONAL * 100
        every = points((follower(each, window_of(each, None)) for each in map(read_photo, moving)), action)
        followed, alone = points(MODEL.stream(moving), action), points(map(MODEL.ground, moving), action)
        drifts = [
            np.linalg.norm(each + on_photo - np.median(each + on_photo, axis=0), axis=1) for each in (alone, followed)
        ]
        gaps = [np.linalg.norm(followed - each, axis=1) for each in (every, alone)]
        pixels = ((np.array([alone, followed]) + on_photo) * DIAGONAL / 100).round().astype(int)
        found.append((jitters, recovered, mask[pixels[..., 1], pixels[..., 0]].mean(axis=1), *drifts, *gaps))

    jitters, recovered, hits, *errors = map(np.array, zip(*found, strict=True))
    rows = [
        ("Still scene: jitter, frame by frame and followed", "{:.2f}% and {:.2f}%".format(*jitters.mean(axis=0))),
        ("After a cut: back within three frames", f"{recovered[:, 2].sum()} of {len(found)} scenes"),
        ("Pan: point on the part, frame by frame and followed", "{:.0%} and {:.0%}".format(*hits.mean(axis=0))),
    ]
    titles = ("frame by frame, from the known path", "followed, from the known path")
    titles += ("followed, from following with the network on every frame", "followed, from frame by frame")
    for title, error in zip(titles, errors, strict=True):
        rows.append((f"Pan: {title}", f"median {np.median(error):.2f}%; {np.mean(error < 2):.0%} of frames within 2%"))
    print_table(("share of the diagonal", ""), rows)


def write_pans(path: Path, count: int) -> Path:
    there_and_back = [*OFFSETS, *OFFSETS[::-1]]
    shots = (pan(photo, there_and_back, noise=2) for photo, *_ in cycle(scenes(5)))
    return write_video(path, islice(chain.from_iterable(shots), count))


def speed() -> None:
    import timm
    import torch

    vit, floats, count = timm.create_model("vit_small_patch16_224").eval(), torch.randn(1, 3, 224, 224), 288
    with TemporaryDirectory() as scratch, torch.inference_mode():
        path = write_pans(Path(scratch, "pans.mp4"), count)
        jobs = {
            "eager `vit_small_patch16_224`, no decoding": lambda: [vit(floats) for _ in range(count // 24)],
            "`model.stream`, with records": lambda: [each.records() for each in MODEL.stream(path)],
        }
        peer, ours = (
            1000 * frames / took
            for frames, took in zip((count // 24, count), median_times(jobs, 2, 1).values(), strict=True)
        )
        rates = dict(zip(jobs, (peer, ours), strict=True))
        for option in (["--json"], ["--out", scratch]):
            seconds, _ = measure_command(*AFFORDANT, "ground", path, "--model", "fast", *option, runs=1)
            rates[f"`ground {option[0]}`, start-up included"] = count / seconds
    print_table(
        ("720p H.264", "frames a second", "ratio"),
        [(name, f"{rate:.0f}", f"{rate / peer:.1f}x") for name, rate in rates.items()],
    )

    def camera(frames):
        started = time.perf_counter()
        for index, frame in enumerate(islice(cycle(frames), 300)):
            time.sleep(max(0, started + index / 30 - time.perf_counter()))
            yield frame

    rows, frames = [], list(pan(scenes(3)[0][0], [*OFFSETS, *OFFSETS[::-1]], noise=2))
    for name in ("fast", "accurate"):
        stream = affordant.load(name).stream(camera(frames), live=True)
        rows.append((f"`{name}`", sum(1 for _ in stream), stream.dropped, f"{1000 * stream.delay(99):.0f} ms"))
    print_table(("live at 30 frames a second", "done", "dropped", "99th-percentile delay"), rows)


def memory() -> None:
    import av

    rows = []
    with TemporaryDirectory() as scratch:
        short = write_pans(Path(scratch, "short.mp4"), 300)
        for repeats in (3, 60):
            with av.open(f"{scratch}/long.mp4", "w") as long:
                for repeat in range(repeats):  # the same packets again, which is quicker than encoding
                    with av.open(str(short)) as source:
                        stream = (
                            long.streams.video[0] if repeat else long.add_stream_from_template(source.streams.video[0])
                        )
                        for packet in (each for each in source.demux() if each.size):
                            later = repeat * source.streams.video[0].duration
                            packet.pts, packet.dts, packet.stream = packet.pts + later, packet.dts + later, stream
                            long.mux(packet)
            call = ("ground", f"{scratch}/long.mp4", "--model", "fast", "--json")
            seconds, megabytes = measure_command(*AFFORDANT, *call, runs=1)
            rows.append((f"{repeats / 6:g} minutes", f"{seconds:.0f} s", f"{megabytes:.0f} MB"))
    print_table(("720p, `--json`", "time", "peak memory"), rows)


if __name__ == "__main__":
    for part in [each for each in (steadiness, speed, memory) if each.__name__ in sys.argv] or (
        steadiness,
        speed,
        memory,
    ):
        part()
