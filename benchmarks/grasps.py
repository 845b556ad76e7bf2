"""Judge grasps by simulated physics: a Franka hand runs the top grasp on each object of frozen, cluttered scenes.

export MUJOCO_GL=osmesa    # with Debian's libosmesa6; only to make scenes that are not cached yet
python benchmarks/grasps.py development --failures FOLDER
python benchmarks/grasps.py test --json attempts.jsonl
python benchmarks/grasps.py test --measure steadiness    # or two-views; on the first 10 scenes
"""

import argparse
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
from common import DATA
from lifting import consistency, planners
from lifting.judging import Attempt, judge, report
from lifting.pictures import draw_attempt
from lifting.scenes import SETS, Scene, SceneSet
from scans.writing import write_picture

import affordant
from affordant.files import cache_folder, write_bytes

PLANNERS = {
    "straight-down": lambda model: planners.straight_down,
    "point-normal-axis": planners.point_normal_axis,
    "ours": planners.top_grasp,
    "ours-open-fully": lambda model: planners.top_grasp(model, open_fully=True),
    "search": lambda model: planners.searched,
}


def judge_and_draw(
    scenes: Iterable[Scene], chosen: Mapping[str, planners.Planner], folder: Path | None
) -> Iterator[Attempt]:
    """Draws the last planner's failures, if there is a folder."""
    name = list(chosen)[-1]
    for scene in scenes:
        for attempt in judge([scene], chosen):
            if folder and attempt.counts and (failure := attempt.failure(name)):
                label = f"{scene.number:03}-{attempt.target.name}"
                sheet = draw_attempt(scene, attempt.target, attempt.grasps[name], f"{label}: {failure}")
                write_picture(folder / f"{label}.jpg", np.asarray(sheet), quality=90)
            yield attempt


def measure_lifts(model: affordant.GroundingModel, scenes: Iterable[Scene], options: argparse.Namespace) -> None:
    attempts = list(
        judge_and_draw(scenes, {name: PLANNERS[name](model) for name in options.planners}, options.failures)
    )
    report(attempts)
    if options.json:
        write_bytes(options.json, msgspec.json.Encoder(enc_hook=lambda array: array.tolist()).encode_lines(attempts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--measure", choices=["lifts", "steadiness", "two-views"], default="lifts")
    parser.add_argument("--meshes", type=Path, default=DATA / "meshes")
    parser.add_argument("--cache", type=Path, default=cache_folder() / "lifting")
    parser.add_argument("--model", default="accurate")
    parser.add_argument("--planners", nargs="+", choices=PLANNERS, default=list(PLANNERS)[:3])
    parser.add_argument("--scenes", nargs="+", type=int, help="only the scenes of these numbers")
    parser.add_argument("--json", type=Path, help="write each attempt's grasps and outcomes here, one a line")
    parser.add_argument("--failures", type=Path, help="draw each failure of the last planner in this folder")
    options = parser.parse_args()
    model = affordant.load(options.model)
    with closing(SceneSet(options.set, options.meshes, options.cache)) as every:
        numbers = options.scenes or range(every.count if options.measure == "lifts" else 10)
        scenes = (every[number] for number in numbers)
        if options.measure == "steadiness":
            consistency.report_steadiness(model, scenes)
        elif options.measure == "two-views":
            consistency.report_two_views(model, every, scenes)
        else:
            measure_lifts(model, scenes, options)


if __name__ == "__main__":
    main()
