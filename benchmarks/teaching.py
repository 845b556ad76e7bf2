"""How well `teach` learns from five photos, and what it leaves alone, for models that know objects.

    python benchmarks/teaching.py [accuracy] [known] [scenes] [small] [names] [refit]
        [--split val] [--model NAME]... [--draws N]

By default, all but `refit`.

`accuracy` teaches each action under a new name, and scores close-ups. The base has been trained on these parts, and
lends its maps of them; the rows with no loan stand for a part that it doesn't know. `known`
teaches actions that the base has, on one kind of object. `scenes` teaches a mug's handle from close-ups, and looks for
it in clutter. `small` teaches door handles and lift buttons from wide scenes, and `names` kinds of object under new
names. `refit` prints the constants of `few_shot.box_graph.BoxFitted` for the models' features, from train and
validation.
"""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import DATA, print_table
from scenes import CUPS_HELD_BY_THE_BODY, LABELS, PROTOCOL
from scipy.ndimage import distance_transform_edt
from scipy.special import expit

import affordant
from affordant.datasets import Example, read_dataset
from affordant.datasets.impossible import read_impossible
from affordant.datasets.kinds import read_kinds
from affordant.datasets.scene_labels import Scene, read_labels
from affordant.datasets.scenes import gather_scenes
from affordant.grounding.few_shot.box_graph import BOX_FITTED, BoxFitted, Cues
from affordant.grounding.few_shot.support import Encoded, SupportExample, SupportSet
from affordant.grounding.few_shot.teach import Teacher
from affordant.grounding.metrics import SIDE, score_map, to_scoring_size, truth_region
from affordant.grounding.objects.ranking import name_numbers
from affordant.io.annotations.shapes import Shapes
from affordant.io.images import read_photo
from affordant.structures.boxes import ious
from affordant.structures.peak import find_peak
from affordant.structures.vocabulary import names_meant

SHOTS = 5
ALLOWED_LOSS, ALLOWED_FALSE_SCENES = 1 / 50, 1 / 10
# The base knows each action on the object, and is taught to put it on the part for the other action.
MOVES = (("hold", "knife", "cut_with"), ("hold", "scissors", "cut_with"), ("hold", "wine_glass", "contain"))
NAMED = {"coco": ("bottle", "cup", "bowl", "chair"), "tools": ("hammer", "screwdriver", "drill", "pliers", "calipers")}
SMALL = {"door handles": ("rooms", "handle"), "lift buttons": ("buttons", "button")}
DATASET = read_dataset(DATA / "grounding")

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("parts", nargs="*", default=["accuracy", "known", "scenes", "small", "names"])
parser.add_argument("--split", default="test")
parser.add_argument("--model", action="append", dest="models")
parser.add_argument("--draws", type=int, default=2)
OPTIONS = parser.parse_args(None if __name__ == "__main__" else [])
MODELS = OPTIONS.models or ["accurate", "fast"]


@cache
def predictor_of(name: str):
    return affordant.load(name).predictor


@cache
def teacher_of(name: str, fitted: BoxFitted = BOX_FITTED) -> Teacher:
    return Teacher(predictor_of(name), fitted)


@cache
def encode(name: str, photo: Path) -> Encoded:
    return teacher_of(name).encode(teacher_of(name).base.read(photo))


@cache
def size_of(photo: Path) -> tuple[int, int]:
    return read_photo(photo, min_side=1).size


@cache
def shown(name: str, photo: Path, annotation) -> SupportExample:
    return teacher_of(name).example(predictor_of(name).read(photo), encode(name, photo), "new", [annotation])


@cache
def truth(example: Example) -> np.ndarray:
    return to_scoring_size(example.annotation.render(size_of(example.photo)), PROTOCOL).astype(np.float32)


@cache
def click_on(example: Example) -> Shapes:
    """Anywhere that is at least half as deep inside the mask as its middle."""
    depth = distance_transform_edt(np.pad(truth(example) > truth(example).max() / 2, 1))[1:-1, 1:-1]
    places = (np.argwhere(depth >= depth.max() / 2)[:, ::-1] + 0.5) / SIDE
    return Shapes(points=(tuple(np.random.default_rng(len(places)).choice(places)),))


def hits(heatmap: np.ndarray, example: Example) -> bool:
    row, column = (np.add(np.unravel_index(heatmap.argmax(), heatmap.shape), 0.5) / heatmap.shape * SIDE).astype(int)
    return bool(truth_region(truth(example))[row, column])


@cache
def select(splits: tuple[str, ...], action: str | None = None, kind: str | None = None) -> list[Example]:
    found = [each for split in splits for each in DATASET.annotated(split)]
    found = [each for each in found if not (each.action == "hold" and each.photo.stem in CUPS_HELD_BY_THE_BODY)]
    return [each for each in found if action in (None, each.action) and kind in (None, each.object)]


def choices(pool: Sequence, count: int, shots: Sequence[int] = (SHOTS,)) -> Iterator[list]:
    """Apart, as far as the pool allows."""
    order = np.resize(np.random.default_rng(0).permutation(len(pool)), count * SHOTS).reshape(count, SHOTS)
    for number, row in enumerate(order[: 1 if len(pool) <= SHOTS else count].tolist()):
        yield [pool[at] for at in dict.fromkeys(row[: shots[number % len(shots)]])]


@cache
def support_of(name: str, chosen: tuple[tuple[Path, object], ...]) -> SupportSet:
    return teacher_of(name).support("new", [shown(name, *each) for each in chosen])


def draws(
    name: str, pool: Sequence[Example], count: int, clicks: bool = True, shots: Sequence[int] = (SHOTS,)
) -> Iterator[tuple[SupportSet, set[str]]]:
    """Support sets from one simulated click a photo, or from masks; and the names of their photos."""
    for chosen in choices(pool, count, shots):
        pairs = tuple((each.photo, click_on(each) if clicks else each.annotation) for each in chosen)
        yield support_of(name, pairs), {each.photo.name for each in chosen}


def unrelated(support: SupportSet) -> SupportSet:
    return replace(support, summaries=tuple(each._replace(kinship=0 * each.kinship) for each in support.summaries))


def accuracy() -> None:
    splits, impossible, rows, by_action = (OPTIONS.split,), read_impossible(), [], {}
    counts = dict(sorted(Counter(each.action for each in select(splits)).items()))
    for name in MODELS:
        for kind in ("masks", "clicks", "clicks, no loan"):
            results = []
            for action in counts:
                pool, own, found = select(("train",), action), select(splits, action), []
                others = [each for each in select(splits) if action in impossible.get(each.object, ())][::4]
                for support, _ in draws(name, pool, OPTIONS.draws, kind != "masks"):
                    answers = teacher_of(name).stages.preview(
                        "new",
                        unrelated(support) if "no loan" in kind else support,
                        [encode(name, e.photo) for e in own + others],
                    )
                    scores = [
                        score_map(grid, truth(each), PROTOCOL) for each, (grid, _) in zip(own, answers, strict=False)
                    ]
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
    counts = Counter((each.action, each.object) for each in select(("train",)))
    return sorted(key for key, count in counts.items() if count >= SHOTS)


@cache
def base_hits(name: str, action: str, example: Example) -> bool:
    inputs = encode(name, example.photo).inputs(predictor_of(name).actions.index(action))
    return hits(teacher_of(name).stages.answer(inputs)[0], example)


def before_and_after(
    name: str, fitted: BoxFitted, action: str, pool: Sequence[Example], scored: Sequence[Example], count: int
) -> np.ndarray:
    """For each draw and scored photo that it didn't see: whether it is of the pool's object, and its two hits."""
    rows, teacher, label = [], teacher_of(name, fitted), predictor_of(name).actions.index(action)
    for support, seen in draws(name, pool, count):
        unseen = [each for each in scored if each.photo.name not in seen]
        photos = [encode(name, each.photo) for each in unseen]
        for each, photo, outputs in zip(unseen, photos, teacher.stages.decode(action, support, photos), strict=True):
            before, is_same = (
                base_hits(name, action, each),
                np.array_equal(photo.inputs(label)["maps"], outputs["maps"]),
            )
            rows.append(
                (
                    each.object == pool[0].object,
                    before,
                    before if is_same else hits(teacher.stages.answer(outputs)[0], each),
                )
            )
    return np.array(rows, int).reshape(-1, 3)


def outcomes(name: str, fitted: BoxFitted, splits: tuple[str, ...], count: int) -> dict[str, object]:
    same, other = {}, {}
    for action, kind in kinds():
        rows = before_and_after(name, fitted, action, select(("train",), action, kind), select(splits, action), count)
        same[action, kind], other[action, kind] = rows[rows[:, 0] == 1, 1:], rows[rows[:, 0] == 0, 1:]
    moved = [
        before_and_after(name, fitted, action, select(("train",), to, kind), select(splits, to, kind), count)[:, 1:]
        for action, kind, to in MOVES
    ]
    # With fewer photos than this, one loss is more than is allowed.
    losses = {key: -np.diff(rows).mean() for key, rows in other.items() if len(rows) >= 25 * count or key[1] == "cup"}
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


def by_model(title: str, measure) -> None:
    columns = {f"`{name}`": measure(name) for name in MODELS}
    keys = next(iter(columns.values()))
    print_table((title, *columns), [(key, *(column[key] for column in columns.values())) for key in keys])


def known() -> None:
    by_model("five clicks on one object", lambda name: outcomes(name, BOX_FITTED, (OPTIONS.split,), OPTIONS.draws))


@cache
def scenes_of(source: str) -> list[Scene]:
    folders = sorted((DATA / source).glob("*/color")) if source == "tabletops" else [DATA / "objects" / source]
    return gather_scenes(folders, read_labels(LABELS), read_kinds())


def within(source: str, splits: Sequence[str]) -> list[Scene]:
    """The table tops are all for testing."""
    return [each for each in scenes_of(source) if ("test" if source == "tabletops" else each.split) in splits]


def boxes_in(scene: Scene, name: str | None = None, part: str | None = None) -> np.ndarray:
    """Of a kind's objects, or of their parts of this name, as fractions of the photo."""
    objects = [each for each in scene.objects if name in (None, each.name) and each.score > 0.5]
    boxes = [x.area.box for each in objects for x in each.parts if x.name == part] if part else [x.box for x in objects]
    return np.reshape(boxes, (-1, 4)) / (scene.size * 2)


def cups(scene: Scene, has_handle: bool) -> np.ndarray:
    """The boxes of those whose parts are labelled."""
    examined = [each for each in scene.objects if each.name == "cup" and each.is_examined]
    chosen = [each.box for each in examined if any(part.name == "handle" for part in each.parts) == has_handle]
    return np.reshape(chosen, (-1, 4)) / (scene.size * 2)


def points_of(outputs: dict) -> np.ndarray:
    """Of each object that offers the action, as fractions of the photo."""
    offers = np.flatnonzero(outputs["kept"] & (outputs["evidence"][:, 0] > 0))
    peaks = np.reshape([find_peak(outputs["maps"][at, 0] / outputs["maps"][at, 0].max()) for at in offers], (-1, 2))
    return outputs["windows"][offers, :2] + peaks * (outputs["windows"][offers, 2:] - outputs["windows"][offers, :2])


def holds(boxes: np.ndarray, points: np.ndarray, slack: float = 0.005) -> np.ndarray:
    """Boxes x points."""
    return ((boxes[:, None, :2] - slack <= points) & (points <= boxes[:, None, 2:] + slack)).all(axis=2)


def decoded(name: str, fitted: BoxFitted, support: SupportSet, photos: Sequence[Scene | Example]) -> Iterator[dict]:
    return teacher_of(name, fitted).stages.decode("new", support, [encode(name, Path(each.photo)) for each in photos])


def mug_handles(name: str, fitted: BoxFitted, splits: tuple[str, ...], count: int) -> dict[str, object]:
    cluttered, close = [*within("coco", splits), *within("tabletops", splits)], select(splits, "hold", "cup")
    without = [each for each in cluttered if not any(x.name == "cup" for x in each.objects)]
    with_mugs = [each for each in cluttered if len(cups(each, True)) or len(cups(each, False))]
    false, on_mug, on_handle, on_glass, offered = [], [], [], [], []
    for support, seen in draws(name, select(("train",), "hold", "cup"), count):
        false += [len(points_of(each)) > 0 for each in decoded(name, fitted, support, without)]
        unseen = [each for each in close if each.photo.name not in seen]
        offered += [len(points_of(each)) > 0 for each in decoded(name, fitted, support, unseen)]
        for scene, outputs in zip(with_mugs, decoded(name, fitted, support, with_mugs), strict=True):
            points = points_of(outputs)
            on_mug += holds(cups(scene, True), points).any(axis=1).tolist()
            on_glass += holds(cups(scene, False), points).any(axis=1).tolist()
            on_handle += holds(boxes_in(scene, "cup", "handle"), points).any(axis=1).tolist()
    return {
        f"present in scenes with no cup ({len(without)})": round(float(np.mean(false)), 3),
        f"present in close-ups of other mugs ({len(close)})": round(float(np.mean(offered)), 2),
        f"a point on a mug in clutter ({len(on_mug) // count}, model-labelled)": round(float(np.mean(on_mug)), 2),
        "and on its handle": round(float(np.mean(on_handle)), 2),
        f"a point on a cup with no handle ({len(on_glass) // count})": round(float(np.mean(on_glass)), 2),
    }


def scenes() -> None:
    by_model("a mug's handle, from five clicks", lambda x: mug_handles(x, BOX_FITTED, (OPTIONS.split,), OPTIONS.draws))


def small_boxes(scene: Scene, part: str) -> np.ndarray:
    return boxes_in(scene, part) if part == "button" else boxes_in(scene, part=part)


def small_draws(name: str, source: str, part: str, count: int) -> Iterator[SupportSet]:
    pool = [each for each in within(source, ["train"]) if len(small_boxes(each, part))]
    for chosen in choices(pool, count):
        boxes = (Shapes(boxes=tuple(map(tuple, small_boxes(each, part).tolist()))) for each in chosen)
        yield support_of(name, tuple(zip((Path(each.photo) for each in chosen), boxes, strict=True)))


def small_parts(name: str, fitted: BoxFitted, splits: tuple[str, ...], count: int) -> dict[str, str]:
    rows = {}
    for title, (source, part) in SMALL.items():
        scored, best, found, right = [x for x in within(source, splits) if len(small_boxes(x, part))], [], [], []
        for support in small_draws(name, source, part, count):
            for scene, outputs in zip(scored, decoded(name, fitted, support, scored), strict=True):
                boxes, (heatmap, _) = small_boxes(scene, part), teacher_of(name).stages.answer(outputs)
                point = (np.add(np.unravel_index(heatmap.argmax(), heatmap.shape), 0.5) / heatmap.shape)[::-1]
                best.append(holds(boxes, point[None]).any())
                found.append((is_on := holds(boxes, points_of(outputs))).any(axis=1).mean())
                right += is_on.any(axis=0).tolist()
        rows[f"{title} ({len(scored)} photos)"] = " / ".join(f"{np.mean(x or [0]):.2f}" for x in (best, found, right))
    return rows


def small() -> None:
    title = "boxes in five wide scenes: hit / parts with a point / points on a part"
    by_model(title, lambda name: small_parts(name, BOX_FITTED, (OPTIONS.split,), OPTIONS.draws))


@cache
def exemplars(name: str, photo: Path, boxes: Shapes):
    return teacher_of(name).name_example(predictor_of(name).read(photo), encode(name, photo), "new", [boxes]).exemplars


def large(boxes: np.ndarray) -> np.ndarray:
    return boxes[(boxes[:, 2:] - boxes[:, :2]).max(axis=1) > 1 / 15]


class Naming(NamedTuple):
    named: float  # of the kind's objects, the share that is found with the new name
    base: float  # the share that the base finds with its own name for the kind
    renamed: float  # of the other labelled objects that are found, the share that takes the new name


def naming(name: str, fitted: BoxFitted, source: str, splits: tuple[str, ...], count: int) -> Naming:
    scored, named, base, renamed = within(source, splits)[:60], [], [], []
    photos, names = [encode(name, Path(each.photo)) for each in scored], ["", *predictor_of(name).config.objects.names]
    synonyms = predictor_of(name).config.objects.names
    for kind in NAMED[source]:
        for chosen in choices([each for each in within(source, ["train"]) if len(large(boxes_in(each, kind)))], count):
            marks = (Shapes(boxes=tuple(map(tuple, boxes_in(each, kind).tolist()))) for each in chosen)
            taught = [exemplars(name, Path(each.photo), boxes) for each, boxes in zip(chosen, marks, strict=True)]
            results = teacher_of(name, fitted).stages.decode_name("new", taught, photos)
            for scene, photo, outputs in zip(scored, photos, results, strict=True):
                own, found, takes = boxes_in(scene, kind), photo.candidates, outputs["has_name"]
                meant = np.vstack([boxes_in(scene, each) for each in names_meant(kind, synonyms)])
                matches = ious(large(own), found.boxes) > 0.5
                named += ((ious(large(own), outputs["boxes"]) > 0.5) & takes & outputs["kept"]).any(axis=1).tolist()
                base += (matches & found.kept & (name_numbers(found) == names.index(kind))).any(axis=1).tolist()
                is_other = (ious(boxes_in(scene), found.boxes) > 0.5).any(0) & ~(ious(meant, found.boxes) > 0.3).any(0)
                renamed += takes[: len(is_other)][is_other & found.kept].tolist()
    return Naming(*(float(np.mean(each)) for each in (named, base, renamed)))


def names() -> None:
    def measure(name: str) -> dict[str, str]:
        found = {source: naming(name, BOX_FITTED, source, (OPTIONS.split,), 1) for source in NAMED}
        return {f"`{source}`": "{:.2f} / {:.2f} / {:.3f}".format(*each) for source, each in found.items()}

    by_model("a name from five photos: named / by the base's own name / others renamed", measure)


def fit_logit(offered: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """Logistic regression with classes of equal weight, by Newton's method. The constant comes last."""
    inputs = np.pad(np.vstack([offered, absent]), ((0, 0), (0, 1)), constant_values=1)
    labels = np.repeat([1, 0], [len(offered), len(absent)])
    weights, fitted = np.where(labels, 1 / len(offered), 1 / len(absent)), np.zeros(inputs.shape[1])
    ridge = 3e-4 * np.append(np.ones(len(fitted) - 1), 0)  # the cues are alike, and none should carry it alone
    for _ in range(20):
        chance = expit(inputs @ fitted)
        curvature = (inputs.T * weights * chance * (1 - chance)) @ inputs + np.diag(ridge)
        fitted += np.linalg.solve(curvature, inputs.T @ (weights * (labels - chance)) - ridge * fitted)
    return fitted


def cues_of(name: str, splits: tuple[str, ...]) -> tuple[list, list]:
    """Of objects of the examples' kind, and of the likest object in each scene that has none."""
    offered, absent, cluttered = [], [], within("coco", splits)[:70]
    for action, kind in kinds():
        if not (known_kind := read_kinds().find(kind)):
            continue
        for support, seen in draws(name, select(("train",), action, kind), 2, shots=(SHOTS, 2)):
            own = [each for each in select(splits, action, kind) if each.photo.name not in seen][:8]
            for photo, outputs in zip(own, decoded(name, BOX_FITTED, support, own), strict=True):
                if len(cues := outputs["cues"][encode(name, photo.photo).candidates.kept, 0]):
                    offered.append(cues[cues.sum(axis=1).argmax()])
            for scene, outputs in zip(cluttered, decoded(name, BOX_FITTED, support, cluttered), strict=True):
                found, boxes = encode(name, Path(scene.photo)).candidates, boxes_in(scene, known_kind.name)
                cues = outputs["cues"][:, 0]
                if (action, kind) == ("hold", "cup"):  # most are glasses
                    absent += list(cues[found.kept & (ious(cups(scene, False), found.boxes) > 0.5).any(axis=0)])
                shows_it = cups(scene, True) if (action, kind) == ("hold", "cup") else boxes
                offered += list(cues[found.kept & (ious(shows_it, found.boxes) > 0.5).any(axis=0)][:2])
                if not len(boxes) and found.kept.any():
                    absent.append(cues[found.kept][cues[found.kept].sum(axis=1).argmax()])
    return offered, absent


def with_unknown_kinds(cues: np.ndarray) -> np.ndarray:
    """And every other one again as if the base could name nothing, since users teach things that it never saw."""
    unknown = cues[::2].copy()
    unknown[:, [Cues._fields.index("kind"), Cues._fields.index("known")]] = 1, 0
    return np.vstack([cues, unknown])


def unboxed_likenesses(name: str, splits: tuple[str, ...]) -> list[float]:
    """Of the best place in scenes that have no such part."""
    found, cluttered = [], within("coco", splits)[:40]
    for action, kind in kinds()[::2]:
        without = [x for x in cluttered if not len(boxes_in(x, getattr(read_kinds().find(kind), "name", "")))]
        for support, _ in draws(name, select(("train",), action, kind), 1):
            missed = replace(support, summaries=tuple(x._replace(is_missed=np.True_) for x in support.summaries))
            found += [each["likeness"].item() for each in decoded(name, BOX_FITTED, missed, without)]
    return found


def refit() -> None:
    """One set of constants for all the models, each as loose as its promise allows, with a margin."""
    splits = ("val", "train")
    offered, absent = (np.vstack(each) for each in zip(*(cues_of(name, splits) for name in MODELS), strict=True))
    *weights, prior = fit_logit(with_unknown_kinds(offered), with_unknown_kinds(absent)).round(1).tolist()
    level = max(np.quantile(unboxed_likenesses(name, splits), 1 - ALLOWED_FALSE_SCENES / 2) for name in MODELS)
    fitted = replace(BOX_FITTED, weights=tuple(weights), prior=round(prior, 1), unboxed_level=round(float(level), 2))
    print(f"offered: {np.mean(offered @ weights + prior > 0):.2f}", fitted, flush=True)

    def tightened(field: str, values: np.ndarray, measure, limit: float) -> BoxFitted:
        for value in values.round(2).tolist():
            found = [measure(name, replace(fitted, **{field: value})) for name in MODELS]
            print(field, value, *(details for _, details in found), sep="\n  ", flush=True)
            if max(fault for fault, _ in found) <= limit:
                break
        return replace(fitted, **{field: value})

    def false_scenes(name: str, fitted: BoxFitted):
        return next(iter((found := mug_handles(name, fitted, splits, 3)).values())), found

    def loss(name: str, fitted: BoxFitted):
        return (found := outcomes(name, fitted, splits, 1))["largest loss"], found

    def renamed(name: str, fitted: BoxFitted):
        found = [naming(name, fitted, source, ("val",), 1) for source in NAMED]
        return np.mean([each.renamed for each in found]), found

    fitted = tightened("prior", np.arange(prior, prior - 4, -0.4), false_scenes, 0.3 * ALLOWED_FALSE_SCENES)
    fitted = tightened("gate_opens", BOX_FITTED.gate_opens + np.arange(-0.5, 4, 0.5), loss, ALLOWED_LOSS / 2)
    fitted = tightened("name_level", np.arange(BOX_FITTED.name_level - 0.03, 0.8, 0.03), renamed, ALLOWED_LOSS)
    print(fitted)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in OPTIONS.parts:
        {each.__name__: each for each in (accuracy, known, scenes, small, names, refit)}[part]()
