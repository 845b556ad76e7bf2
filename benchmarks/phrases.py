"""Zero-shot phrases: `fit` remakes their shipped weights from the unmarked training photos, and `score` scores them.

    python benchmarks/phrases.py [fit] [score]

The design was chosen on the eight actions that have exocentric photos. The four others are held out.
"""

import sys
from dataclasses import replace

import numpy as np
from common import DATA, print_table
from safetensors.numpy import save
from scenes import PROTOCOL
from scipy.special import softmax

import affordant
from affordant.datasets import by_photo, read_dataset, spread
from affordant.evaluation.bootstrap import estimate_means
from affordant.files import write_bytes
from affordant.grounding import zero_shot as phrases
from affordant.grounding.metrics import centre_gaussian, score_map
from affordant.grounding.vocabulary import SURROUNDINGS, fit_translator, read_parts, spoken, unit
from affordant.io.images import read_square
from affordant.runtime import siglip
from affordant.runtime.encoder import Encoder, patch_tokens

HELD_OUT = ("drag", "lie_on", "open", "stick")


def fit() -> None:
    dataset, model, encoder = read_dataset(DATA / "grounding"), siglip.Siglip(), Encoder(phrases.ENCODER)
    photos = [
        group[0].photo
        for view, count in (("egocentric", 500), ("exocentric", 300))
        for group in spread(by_photo(dataset.select("train", view)), count)
    ]
    tokens = [encoder(read_square(photo, 406)) for photo in photos]
    targets = [model.patches(read_square(photo, siglip.SIZE)) for photo in photos]
    pairs = zip((unit(patch_tokens(each)) for each in tokens), targets, strict=True)
    arrays = {
        "translator": fit_translator(pairs, ridge=3e-3),
        "surroundings": model.words([*SURROUNDINGS, "an object"]).mean(axis=0),
    }
    write_bytes(phrases.WEIGHTS, save({name: np.ascontiguousarray(each, np.float16) for name, each in arrays.items()}))


def as_parts(action: str, parts: np.ndarray) -> np.ndarray:
    """The best design for verbs. SigLIP knows things far better, so it looks for the parts with the nearest names."""
    usual, own = parts.mean(axis=0), phrases.vector(spoken(action), "to {}", "the part of an object to {}")
    return softmax(15 * unit(parts - usual) @ unit(own - usual)) @ parts


def score() -> None:
    base, table, rows = affordant.load(), read_parts(), []
    objects = [each for each in read_dataset(DATA / "grounding").examples if each.annotation]
    sets = {
        "held-out actions, all splits": [each for each in objects if each.action in HELD_OUT],
        "door handles, test": read_dataset(DATA / "handles").annotated("test"),
        "the other actions, test": [each for each in objects if each.action not in HELD_OUT and each.split == "test"],
    }

    def part_of(example) -> str:
        parts = [part for part, actions in table.get(example.object, {}).items() if example.action in actions]
        return f"the {parts[0] if parts else 'handle'}"

    every = [each for examples in sets.values() for each in examples]
    # The model knows these actions, so ask a copy that calls them something else.
    labels = tuple(map(str, range(len(base.actions))))
    nameless = base.predictor.derived(replace(base.config, labels=labels), base.predictor.bundle.files)
    parts = siglip.Siglip().words(sorted({f"the {part}" for parts in table.values() for part in parts}))
    verbs = {each.action: as_parts(each.action, parts) for each in every}
    model = affordant.GroundingModel(phrases.with_vectors(nameless, verbs)).with_parts(set(map(part_of, every)))
    for title, examples in sets.items():
        scores = {"the action (not shipped)": [], "`--part`": [], "centre Gaussian": []}
        for example in examples:
            result = model.ground(example.photo)
            truth = example.annotation.render(result.size)
            maps = result[example.action].heatmap, result[part_of(example)].heatmap, centre_gaussian()
            for found, heatmap in zip(scores.values(), maps, strict=True):
                found.append(score_map(heatmap, truth, PROTOCOL))
        for name, found in scores.items():
            estimates = estimate_means(found, [each.photo_key for each in examples], None)
            rows.append((f"{title} ({len(examples)})", name, *(f"{each:.2f}" for each in estimates)))
    print_table(("photos", "asked by", "KLD", "SIM", "NSS", "hit"), rows)


if __name__ == "__main__":
    for part in [each for each in (fit, score) if each.__name__ in sys.argv] or (score,):
        part()
