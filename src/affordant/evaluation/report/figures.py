"""The report's pictures of what goes on inside a model."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from scipy.special import softmax

from affordant.datasets import Example, spread
from affordant.errors import InputError
from affordant.evaluation.photos import Evaluation
from affordant.evaluation.report.gallery import caption, scaled, thumbnail_size
from affordant.evaluation.report.page import Strip
from affordant.evaluation.report.plots import coloured, matrix_plot, tsne_plot
from affordant.grounding.predictor import Predictor
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.folder import INSIGHTS_FILE
from affordant.structures.arrays import Floats
from affordant.structures.photo import Photo

_INSIGHT_PHOTOS = 4
_BASES = 6
_MAX_EMBEDDED = 1000


def inner_workings(evaluation: Evaluation, exocentric: Sequence[Example]) -> Iterator[Strip]:
    """Whichever of t-SNE, the co-relation matrix, AIM's bases and CFT's maps the model has."""
    model = evaluation.grounder
    examples = [pair.example for pair in spread(evaluation.pairs, _MAX_EMBEDDED)]
    if model is None or "embedding" not in _outputs(model, examples[0]):
        return
    rows = ((each["embedding"], each["evidence"]) for each in (_outputs(model, example) for example in examples))
    embeddings, logits = map(np.stack, zip(*rows, strict=True))
    chances = softmax(logits, axis=1)
    charts = [
        ("co-relation of actions: the mean of qq'", matrix_plot(chances.T @ chances / len(chances), model.actions))
    ]
    if len(examples) > 4:
        charts.append(("t-SNE of the pooled features", tsne_plot(embeddings, [each.action for each in examples])))
    yield Strip(evaluation.model, charts)

    if INSIGHTS_FILE not in model.bundle.files:
        return
    insights = Session(model.bundle.file(INSIGHTS_FILE), model.name)

    def look(example: Example) -> dict[str, Floats]:
        return insights.run(trunk=_outputs(model, example)["trunk"][None])

    for example in spread(exocentric or examples, _INSIGHT_PHOTOS):
        try:
            photo, bases = model.read(example.photo), look(example)["bases"][0]
        except InputError:  # a training photo, which no score depends on
            continue
        strongest = np.argsort(-bases.std(axis=(1, 2)))[:_BASES]
        pictures = [(f"basis {index}", _over(photo, bases[index])) for index in strongest]
        yield Strip(f"{evaluation.model}, AIM's basis maps: {caption(example)}", pictures)
    if "cft" in look(examples[0]):
        shown = spread(examples, 2 * _INSIGHT_PHOTOS)
        maps = [(caption(each), _over(model.read(each.photo), look(each)["cft"][0])) for each in shown]
        yield Strip(f"{evaluation.model}, CFT's feature maps (the mean of the channels)", maps)


def _outputs(model: Predictor, example: Example) -> dict[str, Floats]:
    return {name: value[0] for name, value in model.outputs(model.embed(model.read(example.photo))).items()}


def _over(photo: Photo, heat: Floats) -> Image.Image:
    size = thumbnail_size(photo)
    grey = Image.fromarray(photo.resized(size)).convert("L").convert("RGB")
    return Image.blend(grey, coloured(scaled(heat, size)), 0.62)
