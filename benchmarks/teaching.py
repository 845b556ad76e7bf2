"""How well and how quickly `teach` learns from five photos.

    python benchmarks/teaching.py [accuracy] [speed] [val]

Each action is taught under a new name. A new action reads the frozen encoder alone and nothing of the base's head,
so this equals teaching a base that was trained without it.
"""

import sys
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import AFFORDANT, DATA, measure_command, median_times, print_table
from scipy.ndimage import distance_transform_edt

import affordant
from affordant.datasets import Example, read_dataset
from affordant.datasets.impossible import read_impossible
from affordant.grounding.few_shot.teach import Teacher
from affordant.grounding.metrics import score_map
from affordant.io.annotations.clicks import Click, write_clicks
from affordant.io.images import read_photo
from affordant.io.masks import read_mask

DRAWS, SHOTS = 10, 5
SPLIT = "val" if "val" in sys.argv else "test"
DATASET = read_dataset(DATA / "grounding")


def click_on(example: Example, random: np.random.Generator) -> tuple[float, float]:
    """A simulated click: anywhere on the mask that is at least half as deep inside it as its middle."""
    mask = read_mask(example.annotation.path) > 0.5
    depth = distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    place = random.choice(np.argwhere(depth >= depth.max() / 2))[::-1] + 0.5
    return tuple(place / mask.shape[::-1] * read_photo(example.photo, min_side=1).size)


def accuracy() -> None:
    impossible, scored, rows, by_action = read_impossible(), DATASET.annotated(SPLIT), [], {}
    for name in ("accurate", "fast"):
        model = affordant.load(name)
        teacher = Teacher(model.predictor)
        encode = cache(lambda photo, teacher=teacher: teacher.encode(teacher.base.read(photo)))
        truth = cache(lambda example: example.annotation.render(read_photo(example.photo, min_side=1).size))
        for kind in ("masks", "clicks"):
            results = {}
            for action in sorted({each.action for each in scored}):
                pool = [each for each in DATASET.annotated("train") if each.action == action]
                own = [each for each in scored if each.action == action]
                others = [each for each in scored if action in impossible.get(each.object, ())]
                random, draws = np.random.default_rng(0), []
                for _ in range(DRAWS if len(pool) > SHOTS or kind == "clicks" else 1):
                    marked = [
                        affordant.Marked(each.photo, "new", stored=each.annotation)
                        if kind == "masks"
                        else affordant.Marked(each.photo, "new", points=[click_on(each, random)])
                        for each in random.permutation(pool)[:SHOTS]
                    ]
                    lesson = teacher.support("new", teacher.look(marked)[0])
                    answers = teacher.preview("new", lesson, [encode(each.photo) for each in own + others])
                    scores = [score_map(grid, truth(each)) for each, (grid, _) in zip(own, answers, strict=False)]
                    offered = [score > 0.5 for _, score in answers]
                    draws.append([*np.mean(scores, 0), np.mean(offered[: len(own)]), np.mean(offered[len(own) :])])
                results[action] = np.mean(draws, axis=0)
            rows.append((f"`{name}`, five {kind}", *(f"{x:.2f}" for x in np.mean(list(results.values()), axis=0))))
            by_action[rows[-1][0]] = [f"{each[3]:.2f}" for each in results.values()]
    print_table(("mean over actions", "KLD", "SIM", "NSS", "hit", "offered if marked", "if impossible"), rows)
    print_table(("hit", *results), [(name, *hits) for name, hits in by_action.items()])


def write_five(folder: Path) -> Path:
    """Five clicked photos of knives and scissors, as LabelMe files."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    for example in [each for each in DATASET.annotated("train") if each.action == "cut_with"][:SHOTS]:
        photo = folder / example.photo.name
        photo.write_bytes(example.photo.read_bytes())
        click = Click("slice", *click_on(example, random))
        write_clicks(photo, read_photo(photo).size, [click])
    return folder


def speed() -> None:
    rows, photo = [], read_photo(DATASET.annotated("test")[0].photo)
    with TemporaryDirectory() as scratch:
        examples = write_five(Path(scratch, "examples"))
        for name in ("accurate", "fast"):
            model = affordant.load(name)
            started = time.perf_counter()
            taught = model.teach(examples)
            in_python = time.perf_counter() - started
            call = ("teach", examples, "--model", name, "--out", Path(scratch, name), "--overwrite")
            seconds, _ = measure_command(*AFFORDANT, *call, runs=3)
            times = median_times({each: lambda each=each: each.ground(photo) for each in (model, taught)}, 9)
            rows.append(
                (f"`{name}`", f"{in_python:.1f} s", f"{seconds:.1f} s", f"{times[taught] / times[model] - 1:+.1%}")
            )
    print_table(("five photos", "Python", "whole command", "the taught model's time"), rows)


if __name__ == "__main__":
    for part in [each for each in (accuracy, speed) if each.__name__ in sys.argv] or (accuracy, speed):
        part()
