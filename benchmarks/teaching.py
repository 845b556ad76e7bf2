"""How well and how quickly `teach` learns from five photos, and what it leaves alone.

    python benchmarks/teaching.py [accuracy] [known] [speed] [refit] [--split val] [--model NAME]... [--draws N]

`accuracy` teaches each action under a new name. A new action reads the frozen encoder alone and nothing of the base's
head, so this equals teaching a base that was trained without it. `known` teaches actions that the base has on one kind
of object. `refit` prints the constants of `few_shot.graph.Fitted` for a model's features, from train and validation.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import AFFORDANT, DATA, measure_command, median_times, print_table
from scipy.ndimage import distance_transform_edt
from scipy.special import expit, softmax

import affordant
from affordant.datasets import Example, read_dataset
from affordant.datasets.impossible import read_impossible
from affordant.grounding.few_shot.graph import FITTED, SHARPNESS
from affordant.grounding.few_shot.support import Encoded, SupportSet, channel_gains
from affordant.grounding.few_shot.teach import Teacher
from affordant.grounding.metrics import SIDE, score_map, to_scoring_size, truth_region
from affordant.grounding.predictor import Prediction
from affordant.grounding.vocabulary import unit
from affordant.io.annotations.clicks import Click, write_clicks
from affordant.io.annotations.shapes import Shapes
from affordant.io.images import read_photo
from affordant.structures.peak import as_heatmap

SHOTS = 5
ALLOWED_LOSS = 1 / 50
# The base knows each action on the object, and is taught to put it on the part for the other action.
MOVES = (("hold", "knife", "cut_with"), ("hold", "scissors", "cut_with"), ("hold", "wine_glass", "contain"))
DATASET = read_dataset(DATA / "grounding")

parser = argparse.ArgumentParser()
parser.add_argument("parts", nargs="*", default=["accuracy", "known", "speed"])
parser.add_argument("--split", default="test")
parser.add_argument("--model", action="append", dest="models")
parser.add_argument("--draws", type=int, default=10)
OPTIONS = parser.parse_args()
MODELS = OPTIONS.models or ["accurate", "fast"]


@cache
def teacher_of(name: str) -> Teacher:
    return Teacher(affordant.load(name).predictor)


@cache
def encode(name: str, photo: Path) -> Encoded:
    return teacher_of(name).encode(teacher_of(name).base.read(photo))


@cache
def header(photo: Path):
    return read_photo(photo, min_side=1)


@cache
def truth(example: Example) -> np.ndarray:
    return to_scoring_size(example.annotation.render(header(example.photo).size)).astype(np.float32)


@cache
def middle_of(example: Example) -> np.ndarray:
    """The places, as fractions, that are at least half as deep inside the mask as its middle."""
    depth = distance_transform_edt(np.pad(truth(example) > truth(example).max() / 2, 1))[1:-1, 1:-1]
    return (np.argwhere(depth >= depth.max() / 2)[:, ::-1] + 0.5) / SIDE


def hits(heatmap: np.ndarray, example: Example) -> bool:
    row, column = (np.add(np.unravel_index(heatmap.argmax(), heatmap.shape), 0.5) / heatmap.shape * SIDE).astype(int)
    return bool(truth_region(truth(example))[row, column])


def select(splits: Sequence[str], action: str | None = None, kind: str | None = None) -> list[Example]:
    found = [each for split in splits for each in DATASET.annotated(split)]
    return [each for each in found if action in (None, each.action) and kind in (None, each.object)]


def draws(
    name: str, pool: Sequence[Example], count: int, clicks: bool = True, shots: Sequence[int] = (SHOTS,)
) -> Iterator[tuple[SupportSet, set[str]]]:
    """Support sets from one simulated click a photo, or from masks; and the names of their photos."""
    teacher, random = teacher_of(name), np.random.default_rng(0)
    for number in range(count):
        chosen, examples = random.permutation(pool)[: shots[number % len(shots)]], []
        for each in chosen:
            annotation = Shapes(points=(tuple(random.choice(middle_of(each))),)) if clicks else each.annotation
            examples.append(teacher.example(header(each.photo), encode(name, each.photo), "new", [annotation]))
        yield teacher.support("new", examples), {each.photo.name for each in chosen}


def accuracy() -> None:
    impossible, scored, rows, by_action = read_impossible(), select([OPTIONS.split]), [], {}
    counts = dict(sorted(Counter(each.action for each in scored).items()))
    for name in MODELS:
        for kind in ("masks", "clicks"):
            results = []
            for action in counts:
                pool, own, found = select(["train"], action), select([OPTIONS.split], action), []
                others = [each for each in scored if action in impossible.get(each.object, ())]
                count = OPTIONS.draws if len(pool) > SHOTS or kind == "clicks" else 1
                for support, _ in draws(name, pool, count, kind == "clicks"):
                    answers = teacher_of(name).preview("new", support, [encode(name, e.photo) for e in own + others])
                    scores = [score_map(grid, truth(each)) for each, (grid, _) in zip(own, answers, strict=False)]
                    offered = [score > 0.5 for _, score in answers]
                    found.append([*np.mean(scores, 0), np.mean(offered[: len(own)]), np.mean(offered[len(own) :])])
                results.append(np.mean(found, axis=0))
            for mean, weights in (("pairs", list(counts.values())), ("actions", None)):
                rows.append((f"`{name}`, five {kind}", mean, *(f"{x:.2f}" for x in np.average(results, 0, weights))))
            by_action[rows[-1][0]] = [f"{each[3]:.2f}" for each in results]
    print_table(("", "mean over", "KLD", "SIM", "NSS", "hit", "offered if marked", "if impossible"), rows)
    print_table(("hit", *counts), [(name, *found) for name, found in by_action.items()])


def kinds() -> list[tuple[str, str]]:
    """The actions and objects with enough training photos to teach from."""
    return sorted(
        key for key, count in Counter((e.action, e.object) for e in select(["train"])).items() if count >= SHOTS
    )


def before_and_after(
    name: str, teacher: Teacher, action: str, pool: Sequence[Example], scored: Sequence[Example], count: int
) -> np.ndarray:
    """For each draw and scored photo that it didn't see: whether it is of the pool's object, and its two hits."""
    rows, place = [], teacher.base.actions.index(action)
    for support, seen in draws(name, pool, count):
        unseen = [each for each in scored if each.photo.name not in seen]
        photos = [encode(name, each.photo) for each in unseen]
        for each, photo, (grid, _) in zip(unseen, photos, teacher.preview(action, support, photos), strict=True):
            (base,) = Prediction(photo.maps[[place]], photo.logits).scaled_maps()
            rows.append((each.object == pool[0].object, hits(as_heatmap(base), each), hits(grid, each)))
    return np.array(rows, int).reshape(-1, 3)


def outcomes(name: str, teacher: Teacher, splits: Sequence[str], count: int) -> dict[str, object]:
    same, other = {}, {}
    for action, kind in kinds():
        rows = before_and_after(name, teacher, action, select(["train"], action, kind), select(splits, action), count)
        same[action, kind], other[action, kind] = rows[rows[:, 0] == 1, 1:], rows[rows[:, 0] == 0, 1:]
    moved = [
        before_and_after(name, teacher, action, select(["train"], to, kind), select(splits, to, kind), count)[:, 1:]
        for action, kind, to in MOVES
    ]
    # With fewer photos than this, one loss is more than is allowed.
    losses = {key: -np.diff(rows).mean() for key, rows in other.items() if len(rows) >= count * 25}
    worst = max(losses, key=losses.get)

    def change(rows: Sequence[np.ndarray]) -> str:
        return "{:.3f} to {:.3f}".format(*np.vstack(rows).mean(axis=0))

    return {
        "hit on other objects": change(list(other.values())),
        "the same, for *hold* on cups": change([other["hold", "cup"]]),
        "largest loss": round(float(losses[worst]), 3) + 0,
        "is for": ", ".join(worst),
        "hit on that object": change(list(same.values())),
        "hit on another part, once taught it": change(moved),
    }


def known() -> None:
    rows = {f"`{name}`": outcomes(name, teacher_of(name), [OPTIONS.split], OPTIONS.draws) for name in MODELS}
    keys = next(iter(rows.values()))
    print_table(("five clicks on one object", *rows), [(key, *(row[key] for row in rows.values())) for key in keys])


def similarities(name: str, support: SupportSet, example: Example) -> tuple[float, float, float]:
    """The `peak`, `part` and `scene` of `Fitted`."""
    encoder, photo = teacher_of(name).base.config.encoder, encode(name, example.photo)
    gains, last = channel_gains(encoder), slice(-encoder.width, None)
    patches = photo.patches(len(gains)).reshape(-1, len(gains)) * gains
    response = patches @ (discriminant := discriminant_of(support))[0] + discriminant[1]
    part = unit(support.prototypes[:, last]) @ unit(softmax(SHARPNESS * response) @ patches[:, last])
    scene = unit(np.array([each.scene[last] for each in support.summaries])) @ unit(photo.tokens[0, last])
    return response.max(), part.max(), scene.max()


discriminant_of = lru_cache(1)(SupportSet.discriminant)


def fit_logit(offered: np.ndarray, impossible: np.ndarray) -> np.ndarray:
    """Logistic regression with classes of equal weight, by Newton's method. The constant comes last."""
    inputs = np.pad(np.vstack([offered, impossible]), ((0, 0), (0, 1)), constant_values=1)
    labels = np.repeat([1, 0], [len(offered), len(impossible)])
    weights, fitted = np.where(labels, 1 / len(offered), 1 / len(impossible)), np.zeros(inputs.shape[1])
    for _ in range(20):
        chance = expit(inputs @ fitted)
        curvature = (inputs.T * weights * chance * (1 - chance)) @ inputs
        fitted += np.linalg.solve(curvature, inputs.T @ (weights * (labels - chance)))
    return fitted


def refit() -> None:
    splits, impossible = ["train", "val"], read_impossible()
    for name in MODELS:
        offered, absent, scenes = [], [], {True: [], False: []}
        for action, kind in kinds():
            for support, seen in draws(name, select(["train"], action, kind), 3):
                for each in (each for each in select(splits, action) if each.photo.name not in seen):
                    scenes[each.object == kind].append(similarities(name, support, each)[2])
        for action in sorted({action for action, _ in kinds()}):
            others = [each for each in select(splits) if action in impossible.get(each.object, ())][::4]
            for support, seen in draws(name, select(["train"], action), 6, shots=(1, 3, SHOTS)):
                own = [each for each in select(splits, action) if each.photo.name not in seen][:30]
                offered += [similarities(name, support, each)[:2] for each in own]
                absent += [similarities(name, support, each)[:2] for each in others]
        peak, part, prior = fit_logit(np.array(offered), np.array(absent)).round(1).tolist()
        usual = round(float(np.mean([np.median(each) for each in scenes.values()])), 2)
        fitted = replace(FITTED, peak_weight=peak, part_weight=part, prior=prior, usual_scene=usual)
        for opens in np.arange(FITTED.gate_opens - 0.06, 1, 0.03).round(2).tolist():
            fitted = replace(fitted, gate_opens=opens)
            found = outcomes(name, Teacher(teacher_of(name).base, fitted), splits, 3)
            print(opens, found, flush=True)
            if found["largest loss"] <= ALLOWED_LOSS / 2:  # a margin for objects that are not among these
                break
        print(name, fitted, flush=True)


def write_five(folder: Path) -> Path:
    """Five clicked photos of knives and scissors, as LabelMe files."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    for example in [each for each in DATASET.annotated("train") if each.action == "cut_with"][:SHOTS]:
        photo = folder / example.photo.name
        photo.write_bytes(example.photo.read_bytes())
        click = Click("slice", *random.choice(middle_of(example)) * header(photo).size)
        write_clicks(photo, read_photo(photo).size, [click])
    return folder


def speed() -> None:
    rows, photo = [], read_photo(DATASET.annotated("test")[0].photo)
    with TemporaryDirectory() as scratch:
        examples = write_five(Path(scratch, "examples"))
        for name in MODELS:
            model = affordant.load(name)
            started = time.perf_counter()
            taught = model.teach(examples)
            in_python = time.perf_counter() - started
            call = ("teach", examples, "--model", name, "--out", Path(scratch, "taught"), "--overwrite")
            seconds, _ = measure_command(*AFFORDANT, *call, runs=3)
            times = median_times({each: lambda each=each: each.ground(photo) for each in (model, taught)}, 9)
            rows.append(
                (f"`{name}`", f"{in_python:.1f} s", f"{seconds:.1f} s", f"{times[taught] / times[model] - 1:+.1%}")
            )
    print_table(("five photos", "Python", "whole command", "the taught model's time"), rows)


if __name__ == "__main__":
    for part in OPTIONS.parts:
        {each.__name__: each for each in (accuracy, known, speed, refit)}[part]()
