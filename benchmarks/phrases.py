"""Zero-shot phrases: `fit` remakes their shipped weights from the unmarked training photos, and `score` scores them.

    python benchmarks/phrases.py [fit] [score]

The design was chosen on the eight actions that have exocentric photos. The four others are held out.
"""

import sys
from dataclasses import replace

import numpy as np
from common import DATA, print_table
from safetensors.numpy import save

import affordant
from affordant.grounding import phrases
from affordant.grounding.datasets import by_photo, read_dataset, spread
from affordant.grounding.metrics import centre_gaussian, score_map
from affordant.grounding.vocabulary import SURROUNDINGS, fit_translator, read_parts, unit
from affordant.io.files import write_bytes
from affordant.io.images import read_square
from affordant.models.encoder import Encoder, patch_tokens
from affordant.report.bootstrap import estimate_means
from affordant.training import siglip

HELD_OUT = ("drag", "lie_on", "open", "stick")


def fit() -> None:
    dataset, model, encoder = read_dataset(DATA / "grounding"), siglip.Siglip(), Encoder(phrases.ENCODER, 406)
    photos = [
        group[0].photo
        for view, count in (("egocentric", 500), ("exocentric", 300))
        for group in spread(by_photo(dataset.select("train", view)), count)
    ]
    pairs = (
        (unit(patch_tokens(encoder(read_square(photo, 406)))), model.patches(read_square(photo, siglip.SIZE)))
        for photo in photos
    )
    arrays = {
        "translator": fit_translator(pairs, ridge=3e-3),
        "parts": model.words(sorted({f"the {part}" for parts in read_parts().values() for part in parts})),
        "surroundings": model.words([*SURROUNDINGS, "an object"]),
    }
    write_bytes(phrases.WEIGHTS, save({name: np.ascontiguousarray(each, np.float16) for name, each in arrays.items()}))


def score() -> None:
    base, table, rows = affordant.load(), read_parts(), []
    objects = [each for each in read_dataset(DATA / "grounding").examples if each.marks]
    sets = {
        "held-out actions, all splits": [each for each in objects if each.action in HELD_OUT],
        "door handles, test": read_dataset(DATA / "handles").marked("test"),
        "the other actions, test": [each for each in objects if each.action not in HELD_OUT and each.split == "test"],
    }

    def part_of(example) -> str:
        parts = [part for part, actions in table.get(example.object, {}).items() if example.action in actions]
        return f"the {parts[0] if parts else 'handle'}"

    every = [each for examples in sets.values() for each in examples]
    # The model knows these actions, so ask a copy that calls them something else.
    nameless = base.derived(
        replace(base.config, labels=tuple(map(str, range(len(base.actions))))),
        {"network.onnx": base.file("network.onnx")},
    )
    model = nameless.with_phrases({each.action for each in every}, set(map(part_of, every)))
    for title, examples in sets.items():
        scores = {"`--action`": [], "`--part`": [], "centre Gaussian": []}
        for example in examples:
            result = model.ground(example.photo)
            truth = example.marks.render(result.size)
            maps = result[example.action].heatmap, result[part_of(example)].heatmap, centre_gaussian()
            for found, heatmap in zip(scores.values(), maps, strict=True):
                found.append(score_map(heatmap, truth))
        for name, found in scores.items():
            estimates = estimate_means(found, [each.photo_key for each in examples], None)
            rows.append((f"{title} ({len(examples)})", name, *(f"{each:.2f}" for each in estimates)))
    print_table(("photos", "asked by", "KLD", "SIM", "NSS", "hit"), rows)


if __name__ == "__main__":
    for part in [each for each in (fit, score) if each.__name__ in sys.argv] or (score,):
        part()
