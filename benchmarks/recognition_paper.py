"""The default recogniser's speed, and how its training grows. `affordant reproduce recognition` makes the tables.

python benchmarks/recognition_paper.py speed scale
"""

import json
import os
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import cyclopts
import simulate
import torch
from common import AFFORDANT, measure_command, median_times, print_table

import affordant
from affordant.files import write_json
from affordant.io.clips import PREPARED_FILE, find_clips
from affordant.methods import FOR_CLIPS
from affordant.methods.base.recognition import RecognitionData
from affordant.recognition.datasets import ClipSet, read_clips
from affordant.recognition.features import describe
from affordant.recognition.prepare import CLIP_FILE
from affordant.workflows.reproduction.recognition import BEST_FUSION

RUNS = Path("runs")
SOR3D_SUBJECTS = 105


def simulated_clips(out: Path) -> Path:
    simulate.main(out / "tabletop", one_held_out_view=True)
    return out / "tabletop"


def scale(clips: ClipSet, out: Path, counts: list[int]) -> None:
    """The same clips again and again under other subjects' names, so that the runs find them encoded."""
    affordant.train(clips.root, out / "encoded", overrides={"variants": 1}, cache=out / "features", overwrite=True)
    rows = []
    for count in counts:
        with TemporaryDirectory(dir=out) as work:
            many = Path(work, "clips")
            write_json(many / PREPARED_FILE, {"format_version": 1, "separation": clips.separation})
            for index, clip in enumerate(islice(cycle(clips.select("train")), count)):
                record = json.loads((clip.folder / CLIP_FILE).read_text())
                labels = clip.labels | {"subject": str(index * SOR3D_SUBJECTS // count), "recording": str(index)}
                write_json(many / str(index) / CLIP_FILE, record | {"split": "train", "labels": labels})
                for path in (path for path in clip.folder.iterdir() if path.name != CLIP_FILE):
                    (many / str(index) / path.name).symlink_to(path.resolve())
            command = (*AFFORDANT, "train", many, "--out", Path(work, "model"), "--cache", out / "features")
            before = sum(os.times()[2:4])  # of child processes
            megabytes = measure_command(*command, runs=1)[1]
            seconds = sum(os.times()[2:4]) - before
        rows.append((count, f"{seconds:.0f} s", f"{megabytes:.0f} MB"))
    print_table(("training clips", "`affordant train`, CPU time", "peak memory"), rows)


def speed(source: Path, clips: ClipSet, out: Path) -> None:
    if not (out / "timed" / "config.json").exists():
        affordant.train(clips.root, out / "timed", cache=out / "features")
    model, clip = affordant.load(out / "timed"), clips.select("test")[0]
    streams, raw = clip.streams(), next(each for each in find_clips(source) if each.name == clip.name)
    data = RecognitionData([clip], {"object": model.config.labels["object"]}, clip.ranges, out, None)
    best = FOR_CLIPS.find("gtm-sml")
    network = best(best.presets["paper"], data).eval().to(memory_format=torch.channels_last)
    pictures = list(network.example().values())
    views = []
    groups = describe(streams, lambda view: views.append(view) or model._encoder(view))
    feeds = {name: values[None] for name, values in groups.items()}

    def passes_and_head() -> object:
        return list(map(model._encoder, views)), model._network.run(**feeds)

    jobs = {
        f"{BEST_FUSION}, `paper` size, eager PyTorch": partial(network, *pictures),
        f"`sensorimotor`: its {len(views)} encoder passes and head": passes_and_head,
        "`sensorimotor`: from the streams, with its pictures and histograms": partial(
            model.recognize_streams, streams, ""
        ),
        f"`recognize`: from a raw clip of {len(list(raw.depth.iterdir()))} frames": partial(model.recognize, raw),
    }
    with torch.inference_mode():
        times = median_times(jobs, rounds=3, calls=3)
    peer = next(iter(times.values()))
    print_table(
        ("", "time", "speed-up"), [(name, f"{each:.0f} ms", f"{peer / each:.1f}x") for name, each in times.items()]
    )


def main(
    *parts: Literal["speed", "scale"], dataset: Path | None = None, out: Path = RUNS, clips: list[int] | None = None
) -> None:
    """Measure, and print the tables.

    Args:
        dataset: Clips with both labels; raw ones for `speed`. By default, simulated clips.
        clips: How many to train on, for `scale`. By default 5,000 and 20,000.
    """
    source = dataset or simulated_clips(out)
    prepared = read_clips(source, out / f"{source.name}-prepared-geometry")
    if "speed" in parts:
        speed(source, prepared, out)
    if "scale" in parts:
        scale(prepared, out, clips or [5_000, 20_000])


if __name__ == "__main__":
    cyclopts.run(main)
