"""`watch`, which sees no mask, on the test pairs of the actions that have exocentric photos.

    python benchmarks/watching.py OUT [--split val] [--seeds 0 1 2] [RUN...]

Models and the large models' passes are kept in OUT, so a second call only scores.
"""

import argparse
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import DATA, print_table

import affordant
from affordant.datasets import Dataset, Example, hold_out, read_dataset
from affordant.evaluation.photos import evaluate
from affordant.io.tables import read_table
from affordant.workflows.training.photos import train

CLIP_LABELS = Path(__file__).resolve().parents[1] / "labels" / "demonstrations.csv"
HOLDING = ("brushing_teeth", "cooking", "writing_on_a_book")  # folders of people/ that are filed under hold
METRICS = ("kld", "sim", "nss", "hit")


class Run(NamedTuple):
    preset: str = "fast"
    table: str = "built-in"
    photos: bool = True  # of people
    clips: bool = False
    held_out: tuple[str, ...] = ()


RUNS = {
    "words": Run(table="none", photos=False),
    "photos": Run(table="none"),
    "photos-clips": Run(table="none", clips=True),
    "table": Run(),
    "table-accurate": Run("accurate"),
    "unseen-table": Run(held_out=("scissors", "bench", "wine_glass")),
}


def with_people(dataset: Dataset, wanted: bool) -> Dataset:
    if not wanted:
        return replace(dataset, examples=tuple(each for each in dataset.examples if each.view == "egocentric"))
    photos = (path for name in HOLDING for path in sorted((DATA / "people" / name).iterdir()))
    more = (Example(path, "hold", "", "train", "exocentric") for path in photos)
    return replace(dataset, examples=(*dataset.examples, *more))


def file_clips(folder: Path) -> Path:
    """The videos of the half to develop on in which things are only taken hold of."""
    actions = defaultdict(set)
    for row in read_table(CLIP_LABELS, "clip", "half", "action"):
        if row["half"] == "develop" and row["action"] and row["clip"].startswith("video/"):
            actions[row["clip"]].update(row["action"].split("|"))
    (folder / "hold").mkdir(parents=True, exist_ok=True)
    for clip in (clip for clip, own in actions.items() if not own & {"open", "turn"}):
        shutil.copyfile(DATA / "demonstrations" / clip, folder / "hold" / Path(clip).name)
    return folder


def main(out: Path, runs: list[str], split: str, seeds: list[int]) -> None:
    whole, rows, by_action = read_dataset(DATA / "grounding"), [], []
    watched = sorted({each.action for each in whole.select("train", "exocentric")})
    for name in runs or RUNS:
        run, hits = RUNS[name], defaultdict(list)
        (dataset,) = hold_out([with_people(whole, run.photos)], run.held_out)
        examples = [each for each in dataset.annotated(split) if each.action in watched]
        for seed in seeds:
            if not ((model := out / f"{name}-{seed}") / "config.json").exists():
                clips = str(file_clips(out / "clips")) if run.clips else ""
                overrides = {"part_table": run.table, "clips": clips, "seed": seed}
                train([dataset], model, "watch", preset=run.preset, overrides=overrides, cache=out / "cache")
            pairs = evaluate([affordant.load(model).predictor], examples, {}, protocol="averaged")[0].pairs
            means = (np.mean([getattr(pair.scores, metric) for pair in pairs]) for metric in METRICS)
            rows.append((name, seed, len(pairs), *(f"{each:.3f}" for each in means)))
            for pair in pairs:
                hits[pair.example.action].append(pair.scores.hit)
        cells = (f"{np.mean(own):.2f} ({len(own) // len(seeds)})" if (own := hits[each]) else "" for each in watched)
        by_action.append((name, *cells))
    print_table(("run", "seed", "pairs", "KLD", "SIM", "NSS", "hit"), rows)
    print_table(("hit (pairs)", *watched), by_action)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("runs", nargs="*", help=", ".join(RUNS))
    parser.add_argument("--split", default="test", choices=("val", "test"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    main(**vars(parser.parse_intermixed_args()))
