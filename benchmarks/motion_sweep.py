"""When does motion help? Takes the objects' looks away step by step, and plots who still knows them.

    python benchmarks/motion_sweep.py

Distance and cover are applied to the front end's streams, so hand and object stay as well separated as at one metre.
Every network is trained again at each step. Finished runs are not repeated.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import cyclopts
import numpy as np
from common import print_table
from matplotlib.figure import Figure
from recognition_paper import RUNS, simulated_clips
from tabletop.motion import SKIN_TONES
from tabletop.objects import PAIRS, THINGS
from tabletop.sensor import DISTANCE, depth_noise

from affordant.evaluation.subjects import estimate_gain
from affordant.interaction.front_end import Streams
from affordant.interaction.separation import OBJECT
from affordant.interaction.stage import SIDE
from affordant.progress import silent
from affordant.recognition.datasets import ClipSet, LabelledClip, read_clips
from affordant.workflows.reproduction.plan import Request
from affordant.workflows.reproduction.recognition import DEFAULT, SHUFFLED
from affordant.workflows.reproduction.recognition_runs import Scores, plan_run

ALONE, ORACLE, OURS = "appearance alone", "oracle", "our default"
RUN_BY_NAME = {
    "paper's appearance CNN": ("appearance-cnn", {}),
    "paper's best fusion": ("gtm-sml", {}),
    ALONE: (DEFAULT, {"motion": False}),
    "shuffled motion": (SHUFFLED, {}),
    OURS: (DEFAULT, {}),
}
STYLES = {  # colour, line and marker
    OURS: ("#0072B2", "-", "o"),
    ORACLE: ("#000000", ":", "^"),
    ALONE: ("#0072B2", "--", "s"),
    "paper's best fusion": ("#D55E00", "-", "o"),
    "paper's appearance CNN": ("#D55E00", "--", "s"),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Altered(LabelledClip):
    alter: Callable[[Streams, np.random.Generator], Streams]

    def streams(self, with_colour: bool = True) -> Streams:
        return self.alter(super().streams(with_colour), np.random.default_rng(list(self.name.encode())))


def seen_from(metres: float, streams: Streams, random: np.random.Generator) -> Streams:
    """Fewer pixels on everything, and the sensor's noise at that range."""
    side = round(SIDE * DISTANCE / metres)
    first = (SIDE - side) // 2

    def shrunk(frames: np.ndarray, interpolation: int = cv2.INTER_NEAREST_EXACT) -> np.ndarray:
        smaller = np.zeros(frames.shape, frames.dtype)
        for index, frame in enumerate(frames):
            smaller[index, first : first + side, first : first + side] = cv2.resize(
                frame, (side, side), interpolation=interpolation
            )
        return smaller

    depth = shrunk(streams.depth)
    seen = np.flatnonzero(depth)
    depth.flat[seen] = depth.flat[seen] + 1000 * random.normal(metres - DISTANCE, depth_noise(metres), len(seen))
    colour = None if streams.colour is None else shrunk(streams.colour, cv2.INTER_AREA)
    return replace(streams, depth=depth, labels=shrunk(streams.labels), moves=shrunk(streams.moves), colour=colour)


def covered(centimetres: float, streams: Streams, random: np.random.Generator) -> Streams:
    """A disc of skin of this width lies over the object in every frame, about 2 cm off its middle."""
    pixels = streams.focal / DISTANCE / 100
    shift, skin = random.normal(0, 1.5 * pixels, 2), SKIN_TONES[random.integers(len(SKIN_TONES))]
    for index, labels in enumerate(streams.labels):
        thing = (labels == OBJECT).view(np.uint8)
        if (moments := cv2.moments(thing, binaryImage=True))["m00"]:
            centre = (np.array([moments["m10"], moments["m01"]]) / moments["m00"] + shift).round().astype(int).tolist()
            radius = round(centimetres * pixels / 2)
            hidden = (thing & cv2.circle(np.zeros_like(thing), centre, radius, 1, cv2.FILLED)).view(bool)
            labels[hidden] = streams.depth[index][hidden] = 0
            if streams.colour is not None:
                cv2.circle(streams.colour[index], centre, radius, skin, cv2.FILLED)
    return streams


def at_distance(clip: LabelledClip, metres: float) -> LabelledClip:
    further = metres - DISTANCE
    ranges = replace(clip.ranges, nearest=clip.ranges.nearest + further, farthest=clip.ranges.farthest + further)
    changes = {"ranges": ranges, "fingerprint": f"{clip.fingerprint} at {metres} m"}
    return Altered(**vars(clip) | changes, alter=partial(seen_from, metres))


def under_cover(clip: LabelledClip, centimetres: float) -> LabelledClip:
    changes = {"fingerprint": f"{clip.fingerprint} under {centimetres} cm"}
    return Altered(**vars(clip) | changes, alter=partial(covered, centimetres))


def with_twins(clip: LabelledClip, kinds: int) -> LabelledClip:
    """The first `kinds` objects each become two classes that look the same, and take its affordances in turn."""
    name = clip.labels["object"]
    turn = [action for thing, action in PAIRS if thing == name].index(clip.labels["affordance"])
    is_twin = list(THINGS).index(name) < kinds and turn % 2
    return replace(clip, labels=clip.labels | {"object": f"{name}'s twin"}) if is_twin else clip


SWEEPS = {  # the first step of each leaves the clips as they are
    "distance, m": (at_distance, (1, 4, 8)),
    "cover by the hand, cm": (under_cover, (0, 10, 20)),
    "look-alike pairs": (with_twins, (0, 7, 14)),
}


def right_answers(request: Request, clips: ClipSet) -> Iterator[tuple[str, np.ndarray]]:
    test = clips.select("test")
    for name, (method, own) in RUN_BY_NAME.items():
        run = plan_run(request, name, clips, method, **own)
        if not run.result.exists():
            run.execute()
        scores = run.read(Scores)
        yield name, scores.right(test, "object")
        if name == ALONE:
            yield ORACLE, scores.told_the_affordance(clips.select("train"), test).right(test, "object")


def plot(results: dict[tuple[str, float], dict[str, np.ndarray]], path: Path) -> None:
    figure = Figure((10, 3.8), layout="constrained")
    for axes, (title, (_, steps)) in zip(figure.subplots(1, 3, sharey=True), SWEEPS.items(), strict=True):
        for name, (colour, line, marker) in STYLES.items():
            accuracies = [100 * results[title, step][name].mean() for step in steps]
            axes.plot(steps, accuracies, color=colour, linestyle=line, marker=marker, label=name)
        axes.set(xlabel=title, xticks=steps, ylim=(0, 102))
        axes.grid(axis="y", alpha=0.3)
    figure.axes[0].set_ylabel("simulated objects named rightly, %")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=100)


def main(dataset: Path | None = None, out: Path = RUNS) -> None:
    """Train what is missing, print the table, and write the plot.

    Args:
        dataset: The simulator's clips, raw or prepared. By default, they are made.
    """
    source = dataset or simulated_clips(out)
    request = Request(source, out, "laptop", {"variants": 1}, (), 1, None, None, silent)
    plain = read_clips(source, out / f"{source.name}-prepared-geometry")
    subjects, results, rows = [clip.group for clip in plain.select("test")], {}, []
    for title, (alter, steps) in SWEEPS.items():
        for step in steps:
            clips = plain if step == steps[0] else replace(plain, clips=[alter(clip, step) for clip in plain.clips])
            right = results[title, step] = dict(right_answers(request, clips))
            gains = [
                estimate_gain(right[name], right[ALONE], subjects).in_percent()
                for name in (ORACLE, OURS, "shuffled motion")
            ]
            share = f"{gains[1].mean / gains[0].mean:.0%}" if gains[0].mean >= 10 else ""
            accuracies = (f"{100 * each.mean():.1f}" for each in right.values())
            rows.append([title, step, *accuracies, *(f"{gain:.1f}" for gain in gains), share])
    gain_names = ["the oracle's gain", "ours", "shuffled motion's", "our share of it"]
    print_table(["", "step", *right, *gain_names], rows)
    plot(results, out / "motion-sweep.png")
    print(f"Wrote {out / 'motion-sweep.png'}")


if __name__ == "__main__":
    cyclopts.run(main)
