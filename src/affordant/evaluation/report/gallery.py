"""Predictions beside the truth, each photo in its own shape."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw

from affordant.datasets import Example, spread
from affordant.drawing.overlay import Layer, draw_heat
from affordant.evaluation.photos import Evaluation, read_truth
from affordant.evaluation.report.page import Strip
from affordant.evaluation.report.plots import coloured
from affordant.grounding.metrics import min_max
from affordant.io.images import read_photo
from affordant.structures.arrays import Floats, Size, resize_map
from affordant.structures.photo import Photo

SIDE = 200
_WORST, _DIFFERENT, _TYPICAL = 6, 4, 6  # pairs
_TRUTH_COLOUR, _HEAT_COLOUR = "#00C896", "#F0E442"


def worst(evaluation: Evaluation) -> Iterator[Strip]:
    for pair in sorted(evaluation.pairs, key=lambda pair: -pair.scores.kld)[:_WORST]:
        yield _strip(pair.example, [evaluation], shows_difference=True)


def most_different(one: Evaluation, other: Evaluation) -> Iterator[Strip]:
    """Where the first has the lower KLD by most, and then where the second has."""
    theirs = {pair.example: pair.scores.kld for pair in other.pairs}
    gains = {pair.example: theirs[pair.example] - pair.scores.kld for pair in one.pairs if pair.example in theirs}
    for way, winner in ((1, one), (-1, other)):
        for example in sorted((x for x in gains if way * gains[x] > 0), key=lambda x: -abs(gains[x]))[:_DIFFERENT]:
            strip = _strip(example, [one, other])
            yield Strip(f"{winner.model} is better: {strip.caption}", strip.pictures)


def typical(evaluations: Sequence[Evaluation]) -> Iterator[Strip]:
    """Evenly from the first model's best pair to its worst, with neither end."""
    ranked = sorted(evaluations[0].pairs, key=lambda pair: pair.scores.kld)
    for pair in spread(ranked, _TYPICAL + 2)[1:-1]:
        yield _strip(pair.example, evaluations)


def caption(example: Example) -> str:
    return " / ".join(filter(None, (example.action, example.object, example.photo.name)))


def thumbnail_size(photo: Photo) -> Size:
    width, height = (max(1, round(side * SIDE / max(photo.size))) for side in photo.size)
    return width, height


def scaled(values: Floats, size: Size) -> Floats:
    """From 0 to 1."""
    return min_max(resize_map(values, size).astype(float)).astype(np.float32)


def _strip(example: Example, evaluations: Sequence[Evaluation], shows_difference: bool = False) -> Strip:
    photo = read_photo(example.photo, min_side=SIDE)
    size = thumbnail_size(photo)
    truth = scaled(read_truth(example, photo.size), size)
    pictures = [("marked", _tinted(photo, truth, _TRUTH_COLOUR))]
    for evaluation in evaluations:
        heat = scaled(_heatmap(evaluation, example), size)
        picture, (y, x) = _tinted(photo, heat, _HEAT_COLOUR), divmod(int(heat.argmax()), size[0])
        ImageDraw.Draw(picture).circle((x, y), 4, fill="red", outline="white")
        scores = next(pair.scores for pair in evaluation.pairs if pair.example == example)
        pictures.append((f"{evaluation.model}: KLD {scores.kld:.2f}, {'hit' if scores.hit > 0.5 else 'miss'}", picture))
        if shows_difference:
            pictures.append(("difference", coloured(0.5 + (heat - truth) / 2, "RdBu_r")))
    return Strip(caption(example), pictures)


def _heatmap(evaluation: Evaluation, example: Example) -> Floats:
    if not (model := evaluation.grounder):
        return evaluation.fixed_map(example)
    return model.ground(model.read(example.photo), actions=[example.action])[example.action].heatmap


def _tinted(photo: Photo, heat: Floats, colour: str) -> Image.Image:
    """On a dimmed grey photo, so that the heat shows on any colour."""
    size = thumbnail_size(photo)
    picture = Image.fromarray(photo.resized(size)).convert("L").point(lambda level: 0.75 * level).convert("RGB")
    draw_heat(picture, [Layer("", colour, heat, (0, 0, *size), ())])
    return picture
