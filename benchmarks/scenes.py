"""The shipped models on close-ups and on cluttered scenes.

    python benchmarks/scenes.py [--split val] [MODEL...]

Choose on `--split val`. The published figures are the default, `--split test`.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import DATA, print_table
from PIL import Image

import affordant
from affordant.datasets import Example, read_dataset
from affordant.datasets.kinds import read_kinds
from affordant.datasets.scene_labels import read_labels
from affordant.datasets.scenes import gather_scenes
from affordant.evaluation.objects import SceneScores
from affordant.evaluation.photos import evaluate, summarise
from affordant.parallel import in_order, usable_cores

LABELS = Path(__file__).parents[1] / "labels" / "scenes.jsonl.xz"
PROTOCOL = "averaged"  # handles are thin, and could fall between the samples
BOXED = ("coco", "tools", "pots", "buttons", "rooms", "apartment")
HAND_HELD = {"cup", "wine glass", "bottle", "knife", "fork", "spoon", "scissors", "toothbrush"}
HAND_HELD |= {"tennis racket", "baseball bat"}
# InstructPart's cups whose mask for hold leaves the handle out (model-labelled, by looking at them).
CUPS_HELD_BY_THE_BODY = {f"cup_{number:06}" for number in (1553, 1675, 2043, 2410, 2506, 2924, 2969, 3644)}
CUPS_HELD_BY_THE_BODY |= {"5377546821_559b31c375_b"}


def close_ups(split: str) -> list[Example]:
    examples = read_dataset(DATA / "grounding").annotated(split)
    return [each for each in examples if not (each.action == "hold" and each.photo.stem in CUPS_HELD_BY_THE_BODY)]


def in_grids(model: affordant.GroundingModel, examples: list[Example]) -> float:
    """Nine close-ups at a time in 1280 x 960: how often some region's point is on the part."""
    order, (width, height), hits = np.random.default_rng(0).permutation(len(examples)), (426, 320), []
    for start in range(0, len(order), 9):
        chosen, picture = [examples[at] for at in order[start : start + 9]], Image.new("RGB", (1280, 960), "grey")
        corners = [(at % 3 * width, at // 3 * height) for at in range(9)]
        for each, corner in zip(chosen, corners, strict=False):
            picture.paste(Image.open(each.photo).convert("RGB").resize((width, height)), corner)
        result = model.ground(picture)
        for each, (left, top) in zip(chosen, corners, strict=False):
            truth = np.zeros((960, 1280), bool)
            mask = Image.open(each.annotation.path).convert("L").resize((width, height))
            truth[top : top + height, left : left + width] = np.asarray(mask) > 127
            hits.append(any(truth[region.point[::-1]] for region in result[each.action].regions))
    return float(np.mean(hits))


def measure(name: str, split: str, sources: dict) -> tuple[dict[str, str], dict[str, list]]:
    model, kinds, rows = affordant.load_grounder(name, threads=1), read_kinds(), {}
    examples, every = close_ups(split), read_dataset(DATA / "grounding").annotated(split)
    pairs = evaluate([model.predictor], every, {}, protocol=PROTOCOL)[0].pairs
    handles = evaluate([model.predictor], read_dataset(DATA / "handles").annotated(split), {}, protocol=PROTOCOL)[
        0
    ].pairs
    for title, own in (
        ("Close-ups", [pair for pair in pairs if pair.example in examples]),
        ("The same, with the cups held by the body", pairs),
        ("Door handles", handles),
    ):
        summary = summarise(own)
        rows[f"{title} ({len(own)}): KLD / hit"] = f"{summary['kld']['mean']:.2f} / {summary['hit']['mean']:.2f}"
    rows["Nine close-ups in a grid: a point on the part"] = f"{in_grids(model, examples):.2f}"

    parts = defaultdict(list)
    for source, scenes in sources.items():
        scores = SceneScores(kinds)
        classes = {each.name for scene in scenes for each in scene.objects if each.index is not None}
        results = in_order(lambda scene: model.ground(scene.photo), scenes, usable_cores())
        for scene, result in zip(scenes, results, strict=True):
            scores.add(scene, result, classes)
        if scores.precise:
            shown = "{found:.2f} / {named:.2f} / {precision:.2f}".format(**scores.summary())
            rows[f"`{source}` ({len(scores.found)} objects): found / named / precision"] = shown
        action, chosen = {"coco": ("hold", HAND_HELD), "tools": ("hold", classes)}.get(source, ("press", {"button"}))
        if hits := [hit for kind in chosen for hit in scores.on_object.get((kind, action), ())]:
            rows[f"`{source}` ({len(hits)} objects): a point for {action} on it"] = f"{np.mean(hits):.2f}"
        for action, hits in scores.on_part.items() if model.config.objects else ():
            for group in (action, "all", f"in `{source}`"):
                parts[group] += hits
    return rows, parts


def on_part(hits: list) -> str:
    found = [hit for hit in hits if hit is not None]
    return f"{sum(found) / len(hits):.2f} / {np.mean(found or [0]):.2f}" if hits else "-"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["accurate", "fast"])
    parser.add_argument("--split", default="test", choices=["val", "test"])
    parser.add_argument("--labels", type=Path, default=LABELS)
    arguments = parser.parse_args()
    folders = {name: [DATA / "objects" / name] for name in BOXED}
    folders |= {name: [DATA / name] for name in ("things", "people", "grips")}
    folders["tabletops"] = sorted((DATA / "tabletops").glob("*/color"))
    if arguments.split == "val":  # these two are kept out of training and of choosing thresholds
        del folders["apartment"], folders["tabletops"]
    labels = read_labels(arguments.labels)
    sources = {
        name: [
            scene
            for scene in gather_scenes(paths, labels, read_kinds())
            if (scene.split == arguments.split or name == "apartment")
            and (name in BOXED or any(each.is_examined for each in scene.objects))
        ]
        for name, paths in folders.items()
    }
    measured = [measure(name, arguments.split, sources) for name in arguments.models]
    titles = dict.fromkeys(title for rows, _ in measured for title in rows)
    print_table(("", *arguments.models), [(title, *(rows.get(title, "-") for rows, _ in measured)) for title in titles])
    counts = {group: len(hits) for _, parts in measured for group, hits in parts.items()}
    print_table(
        ("Model-labelled places: point on it, of all / of objects found", "places", *arguments.models),
        [(group, counts[group], *(on_part(parts[group]) for _, parts in measured)) for group in sorted(counts)],
    )


if __name__ == "__main__":
    main()
