"""The network's looks at a stream, each no more costly than the scene needs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from affordant.grounding.lifting import AlignedDepth
from affordant.grounding.objects.candidates import is_close_up, look_size
from affordant.grounding.objects.parting import part_by_depth
from affordant.grounding.predictor import Embedding, Prediction, Predictor
from affordant.grounding.tracking.sightings import Sighting, read_sightings
from affordant.structures.arrays import Floats
from affordant.structures.boxes import fractions_of, ious
from affordant.structures.object import Object
from affordant.structures.photo import Photo
from affordant.structures.window import Window

_GLANCE_EVERY = 16  # looks, while a scene may have become a close-up
_NEW_PRIOR = 0.35  # a fainter box of the detector's is decoded only as the best
_NEAR = 0.4  # that overlaps a tracked object by this much


class Look:
    def __init__(self, model: Predictor, embedding: Embedding, window: Window) -> None:
        self._model, self._embedding, self._window = model, embedding, window
        self.sightings = self._read(model.decode(embedding))

    def at(self, boxes: Sequence[Floats]) -> list[Sighting]:
        """What is in boxes of the caller's own, as fractions of the window."""
        return self._read(self._model.decode(self._embedding, np.clip(boxes, 0, 1, dtype=np.float32))) if boxes else []

    def of(self, found: Object) -> Sighting:
        """Of an object that a closer look has found."""
        (box,) = fractions_of(found.box, self._window.box)
        return replace(self.at([box])[0], box=box)

    def _read(self, prediction: Prediction) -> list[Sighting]:
        maps, logits, candidates = prediction
        assert candidates
        if isinstance(depth := self._window.depth, AlignedDepth) and candidates.kept.any():
            kept = np.flatnonzero(candidates.kept).tolist()
            candidates, maps = part_by_depth(candidates, maps, kept, depth, self._window.box)
        return read_sightings(self._embedding, Prediction(maps, logits, candidates))


class Looker:
    """A photo gets a glance first, in case it is a close-up. A stream knows that from its last look."""

    def __init__(self, model: Predictor) -> None:
        assert model.config.objects
        self._model, self._sizes = model, model.config.objects.looks
        self._should_glance, self._since_glance = True, 0

    def __call__(self, photo: Photo, window: Window, expected: Sequence[Floats] | None) -> Look:
        """`expected` are the tracked objects' boxes; None at the start of a scene, which is looked at as a photo is."""
        glances = self._should_glance or expected is None
        embedding = self._model.embed(photo, window.box, self._sizes if glances else self._sizes[-1:])
        boxes, priors = embedding.detected["boxes"], embedding.detected["priors"]
        self._since_glance = 0 if glances else self._since_glance + 1
        was_enough = embedding.pixels.shape[1::-1] != look_size(window.box, self._sizes[-1])
        self._should_glance = was_enough or (self._since_glance >= _GLANCE_EVERY and is_close_up(boxes, priors))
        if expected is not None:
            is_wanted = (priors > _NEW_PRIOR) | (priors == priors.max())
            overlaps = ious(np.array(expected), boxes)
            is_wanted[overlaps.argmax(axis=1)[overlaps.max(axis=1) > _NEAR]] = True
            fewer = {"boxes": boxes[is_wanted], "priors": priors[is_wanted]}
            embedding = replace(embedding, detected={**embedding.detected, **fewer})
        return Look(self._model, embedding, window)
