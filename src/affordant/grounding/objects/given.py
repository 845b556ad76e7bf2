"""Grounding on objects that the caller has found already."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from affordant.grounding.objects.candidates import is_close_up
from affordant.grounding.objects.detections import Detection
from affordant.grounding.predictor import Predictor
from affordant.structures.arrays import Box, Floats
from affordant.structures.boxes import fractions_of, in_pixels
from affordant.structures.grounding import Grounding
from affordant.structures.mask import Mask
from affordant.structures.photo import Photo
from affordant.structures.vocabulary import with_names
from affordant.structures.window import Window


def ground_given(
    predictor: Predictor, photo: Photo, window: Window, detections: Sequence[Detection], actions: Sequence[str]
) -> Grounding:
    """Each detection is an object, with its own id, box, mask, score and name, and its places on that mask."""
    assert predictor.config.objects
    looks = predictor.config.objects.looks
    if not detections:
        return predictor.result(
            photo, window, predictor.decode(predictor.embed(photo, window.box, looks[:1])), actions, {}
        )
    boxes = fractions_of([each.box for each in detections], window.box)
    embedding = predictor.embed(
        photo, window.box, looks if is_close_up(boxes, np.ones_like(boxes[:, 0])) else looks[-1:]
    )
    prediction = predictor.decode(embedding, boxes)
    candidates = prediction.candidates
    assert candidates

    masks, maps, scores = candidates.masks.copy(), prediction.maps.copy(), candidates.scores.copy()
    for index, (detection, covers) in enumerate(
        zip(detections, in_pixels(candidates.windows, window.box), strict=True)
    ):
        outline = detection.mask or Mask(photo.size, detection.box, np.ones((1, 1), np.float32))
        inside = _coverage(outline, covers, masks.shape[1:])
        maps[index] *= np.where(inside > 0.5, inside, 0)
        held = inside if detection.mask else masks[index] * inside
        masks[index] = held if held.max() > 0.5 else inside  # the model may see nothing there
        scores[index] = scores[index] if detection.score is None else detection.score
    candidates = candidates._replace(boxes=boxes, masks=masks, scores=scores.clip(1e-3, 1))
    ids = {index: each.id for index, each in enumerate(detections)}
    exact = {index: each.mask for index, each in enumerate(detections) if each.mask}
    result = predictor.result(photo, window, prediction._replace(maps=maps, candidates=candidates), actions, ids, exact)

    for each, detection, score in zip(result.objects, detections, scores.tolist(), strict=True):
        each.name, each.score = detection.name or each.name, score
    assert result.scene
    names = (each.name for each in detections if each.name)
    result.scene = replace(result.scene, synonyms=with_names(result.scene.synonyms, names))
    return result


def _coverage(mask: Mask, covers: Box, shape: tuple[int, ...]) -> Floats:
    """How much of each cell of a grid over `covers` is on the mask, with a peak of 1."""
    left, top, right, bottom = mask.covers
    part = Image.fromarray((mask.cells > 0.5) * np.uint8(255)).resize(
        (right - left, bottom - top), Image.Resampling.NEAREST
    )
    shares = part.crop(tuple(np.subtract(covers, (left, top) * 2).tolist())).resize(
        list(shape[::-1]), Image.Resampling.BOX
    )
    cells = np.asarray(shares, np.float32)
    return cells / cells.max() if cells.any() else np.ones_like(cells)
