"""`watch`, which sees no mask, on the test pairs of the actions that have exocentric photos.

    python benchmarks/watching.py OUT [val] [RUN...]

Models and the large models' passes are kept in OUT, so a second call only scores.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

from common import DATA, print_table

import affordant
from affordant.datasets import hold_out, read_dataset
from affordant.evaluation.photos import evaluate
from affordant.workflows.training.photos import train

UNSEEN = ("scissors", "bench", "wine_glass")
RUNS = {
    "seen": ((), "accurate", {}),
    "seen-fast": ((), "fast", {}),
    "seen-fast-no-table": ((), "fast", {"part_table": "none"}),
    "unseen": (UNSEEN, "accurate", {}),
    "unseen-fast": (UNSEEN, "fast", {}),
    "unseen-fast-no-table": (UNSEEN, "fast", {"part_table": "none"}),
}


def main(out: Path, *words: str) -> None:
    whole, rows = read_dataset(DATA / "grounding"), []
    watched = {each.action for each in whole.select("train", "exocentric")}
    for name in [word for word in words if word in RUNS] or RUNS:
        held_out, preset, overrides = RUNS[name]
        (dataset,) = hold_out([whole], held_out)
        timing = out / f"{name}.json"
        if not timing.exists():
            seconds = Counter()

            def track(items, description, total=None, seconds=seconds):
                started = time.perf_counter()
                yield from items
                seconds[description] += time.perf_counter() - started

            started = time.perf_counter()
            train([dataset], out / name, "watch", preset=preset, overrides=overrides, cache=out / "cache", track=track)
            large = sum(value for stage, value in seconds.items() if stage.startswith("Encoding with"))
            timing.write_text(json.dumps([large, time.perf_counter() - started - large]))
        pairs = [each for each in dataset.annotated("val" if "val" in words else "test") if each.action in watched]
        summary = evaluate([affordant.load(out / name).predictor], pairs, {})[0].summary()["overall"]
        scores = (f"{summary[metric]['mean']:.3f}" for metric in ("kld", "sim", "nss", "hit"))
        rows.append((name, summary["count"], *scores, *(f"{each / 60:.1f}" for each in json.loads(timing.read_text()))))
    print_table(("run", "pairs", "KLD", "SIM", "NSS", "hit", "large models (min)", "the rest (min)"), rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
