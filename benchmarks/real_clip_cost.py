"""Time and memory of whole commands on a real clip from a head camera, in which a hand is always in view.

python benchmarks/real_clip_cost.py time
python benchmarks/real_clip_cost.py memory MINUTES...
"""

import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from common import AFFORDANT, measure_command, print_table
from footage import write_video
from hands.pictures import frames_of

CLIP = "demonstrations/video/head-camera/mug-0.mp4"  # 30 frames a second


def time(folder: Path) -> None:
    clip = write_video(folder / "720p.mp4", (cv2.resize(each, (1280, 720)) for each in frames_of(CLIP)))
    teach = "teach", clip, "--action", "take", "--out", folder / "model", "--overwrite"
    rows = [
        (call[0], f"{measure_command(*AFFORDANT, *call, runs=3)[0]:.1f} s") for call in (("recognize", clip), teach)
    ]
    print_table((f"{len(frames_of(CLIP)) / 30:.1f} s of 720p", "time"), rows)


def memory(folder: Path, *minutes: str) -> None:
    """Forwards and backwards, at the ten frames a second that are looked at."""
    frames, rows = frames_of(CLIP)[::3], []
    for length in minutes:
        times = list(range(0, round(60_000 * float(length)), 100))
        clip = write_video(folder / f"{length}.mp4", islice(cycle(frames + frames[::-1]), len(times)), times)
        rows.append((length, f"{measure_command(*AFFORDANT, 'recognize', clip, runs=1)[1]:.0f} MB"))
    print_table(("minutes", "peak memory of `recognize`"), rows)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        {"time": time, "memory": memory}[sys.argv[1]](Path(scratch), *sys.argv[2:])
