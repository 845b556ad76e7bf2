"""Accuracy and speed of the geometry layer and the front end.

    python benchmarks/rgbd.py [registration] [contacts] [separation] [speed]

Simulated clips are kept under runs/. Their seed, 0, was not used in development. Run `speed` on an idle machine.
"""

import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from common import AFFORDANT, DATA, measure_command, median_times, print_table
from tabletop.motion import SKIN_TONES
from tabletop.objects import PAIRS
from tabletop.recordings import TABLE_COLOURS, Recording
from tabletop.scoring import chessboard_errors, contact_error, overlap, shirt_frames
from tabletop.sensor import CAMERA

import affordant
from affordant.geometry.flow import SceneFlow
from affordant.interaction.front_end import FrontEnd
from affordant.io.clips import Clip, ClipFrames, find_clips
from affordant.io.images import read_photo
from affordant.parallel import in_processes

RGBD = DATA / "rgbd"
CLIPS = Path("runs", "rgbd")


def one_thread() -> None:
    cv2.setNumThreads(1)


def registration() -> None:
    shots = sorted(path.name[:4] for path in (RGBD / "kinect2-calibration").glob("*_depth.png"))
    errors = {shot: chessboard_errors(RGBD / "kinect2-calibration", shot) for shot in shots}
    rows = [
        (shot, f"{np.median(each):.1f} px", f"{each.mean():.1f} px", f"{each.max():.1f} px")
        for shot, each in errors.items()
    ]
    print_table(("Kinect v2 shot", "median corner error", "mean", "worst corner"), rows)


def contacts() -> None:
    results = [contact_error(Recording(index, *pair), index % 3) for index, pair in enumerate(PAIRS)]
    errors = 1000 * np.array([each for each in results if each is not None])
    row = (f"{len(errors)} of {len(results)}", *(f"{each:.1f} mm" for each in np.percentile(errors, (50, 95, 100))))
    print_table(("simulated scenes with a 3D point", "median error", "95th percentile", "worst"), [row])


def clip_overlap(job: tuple[str, Recording, int, str]) -> list[float]:
    group, recording, view, mode = job
    folder = recording.write(CLIPS / group, view)
    clip = Clip("clip", folder / "depth", None if mode == "depth alone" else folder / "rgb", CAMERA)
    front_end = FrontEnd(ClipFrames(clip), "paper" if mode == "paper" else "geometry")
    steps = list(front_end.steps())
    left, top, right, bottom = front_end.box
    truth = np.load(folder / "truth.npz")["labels"][:, top:bottom, left:right]
    found = np.stack([front_end.settle(step) for step in steps])
    return overlap(found, truth, np.stack([np.isfinite(step.frame.depth) for step in steps]))


def separation() -> None:
    def clips(group: str, step: int, mode: str = "default", **changes: object) -> list[tuple[str, Recording, int, str]]:
        return [(group, Recording(i, *PAIRS[i], **changes), i % 3, mode) for i in range(step // 2, len(PAIRS), step)]

    groups = {mode: clips("all", 1, mode) for mode in ("default", "depth alone", "paper")}
    skins = {"lightest skin": SKIN_TONES[0], "darkest skin": SKIN_TONES[-1], "blue glove": (70, 110, 220)}
    groups |= {name: clips(name, 4, skin=skin) for name, skin in skins.items()}
    groups |= {f"{name} table": clips(name, 4, table=name) for name in TABLE_COLOURS}
    rows = []
    for name, jobs in groups.items():
        scores = np.array(list(in_processes(clip_overlap, jobs, None, one_thread)))
        rows.append(
            (f"simulated, {name}", len(jobs), *(f"{each:.3f}" for each in (*scores.mean(0), scores[:, 1].min())))
        )

    print_table(("", "clips", "hand IoU", "object IoU", "worst object IoU"), rows)


def decode_and_flow(clip: Clip) -> int:
    """The least that the job needs: decode every frame, and run medium DIS on the paper's crop."""
    optical, last = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), None
    names = sorted(path.stem for path in clip.depth.iterdir())
    for name in names:
        cv2.imread(str(clip.depth / f"{name}.png"), cv2.IMREAD_UNCHANGED)
        grey = cv2.cvtColor(cv2.imread(str(clip.colour / f"{name}.jpg"))[84:384, 106:406], cv2.COLOR_BGR2GRAY)
        if last is not None:
            optical.calc(last, grey, None)
        last = grey
    return len(names)


def speed() -> None:
    greys, depths, rays, truth = shirt_frames(RGBD / "scene-flow")
    flow, optical = SceneFlow(), cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    errors = np.linalg.norm(np.nan_to_num(flow(*greys, *depths, rays)) - truth, axis=2)
    print(f"Scene flow on the real shirt, 320 x 240: mean error {1000 * np.nanmean(errors):.1f} mm\n")
    one_thread()
    times = median_times({"ours": lambda: flow(*greys, *depths, rays), "base": lambda: optical.calc(*greys, None)})
    rows = [("scene flow, one thread", "medium DIS alone", times["ours"], times["base"], "ms")]

    folder = RGBD / "realsense-clip"
    model, camera = affordant.load("fast"), affordant.Camera.load(folder / "camera.json")
    colour, depth = np.asarray(read_photo(folder / "color/0.jpg").decoded), cv2.imread(str(folder / "depth/0.png"), -1)
    times = median_times(
        {
            "ours": lambda: model.ground(colour, depth=depth, camera=camera).records(),
            "base": lambda: model.ground(colour).records(),
        }
    )
    rows.append(("`fast` with every region's 3D contact", "without depth", times["ours"], times["base"], "ms"))

    for index, pair in enumerate(PAIRS):
        Recording(index, *pair).write(CLIPS / "all", index % 3)
    clips = find_clips(CLIPS / "all")
    with TemporaryDirectory() as scratch:
        started = time.perf_counter()
        frames = sum(in_processes(decode_and_flow, clips, None, one_thread))
        baseline = time.perf_counter() - started
        seconds, _ = measure_command(*AFFORDANT, "prepare", CLIPS / "all", "--out", Path(scratch, "all"), runs=1)
        title = f"`affordant prepare`, {len(clips)} simulated clips, {frames / seconds:.0f} frames/s"
        rows.append((title, "decoding and DIS, on the same cores", seconds, baseline, "s"))
        formatted = [
            (job, f"{ours:.1f} {unit}", name, f"{base:.1f} {unit}", f"{ours / base:.2f}")
            for job, name, ours, base, unit in rows
        ]
        print_table(("job", "time", "baseline", "time", "ratio"), formatted)

        peaks = []
        for repeats in (1, 20):
            long = replace(clips[0], depth=Path(scratch, f"{repeats}/depth"), colour=Path(scratch, f"{repeats}/rgb"))
            for source, target in ((clips[0].depth, long.depth), (clips[0].colour, long.colour)):
                target.mkdir(parents=True)
                paths = sorted(source.iterdir())
                for index, path in enumerate(((paths + paths[::-1]) * repeats)[: len(paths) * repeats]):
                    shutil.copy(path, target / f"{index}{path.suffix}")
            call = (*AFFORDANT, "prepare", long.depth.parent, "--out", Path(scratch, f"out-{repeats}"))
            peaks.append((len(paths) * repeats, f"{measure_command(*call, runs=1)[1]:.0f} MB"))
        print_table(("frames in the clip", "peak memory of `prepare`"), peaks)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (registration, contacts, separation, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
