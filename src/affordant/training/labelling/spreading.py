"""A trained model labels what has no label yet: it adds objects, and looks closely at each for its parts."""

from dataclasses import replace

import numpy as np

from affordant.datasets.kinds import UNNAMED, Kinds
from affordant.datasets.scene_labels import SURE, Area, LabelledObject, Part, Scene
from affordant.datasets.scenes import places_of, propose
from affordant.grounding.objects.assembly import Assembly
from affordant.grounding.predictor import Predictor
from affordant.structures.photo import Photo
from affordant.structures.window import Window

_LEVELS = (0.4, 0.68, 1.0), (0.4, SURE, 0.95)  # from the model's scores to the labels'
_CLOSE_LOOK = 196  # patches
_LEAST_SIDE = 36  # pixels; a closer look shows nothing more of a smaller thing
_SURE_OFFER, _PLACE_LEVEL = 0.8, 0.4


def add_objects(model: Predictor, scene: Scene, photo: Photo, kinds: Kinds) -> None:
    """In a photo whose labels are complete they are only doubtful: no longer background, but not taught either."""
    for found in model.ground(photo).objects:
        score = float(np.interp(found.score, *_LEVELS))
        kind = kinds.find(found.name or "")  # a couch that the table lacks is not a thing with no name, to be held
        score = min(score, SURE - 0.1) if scene.is_complete or not kind else score
        new = propose(scene, (kind or UNNAMED).name, found.box, score)
        if new and new.score >= SURE:
            new.outline = Area.of(found.mask)


def add_parts(model: Predictor, scene: Scene, photo: Photo, kinds: Kinds) -> None:
    for each in scene.objects:
        kind, sides = kinds.find(each.name), np.subtract(each.box[2:], each.box[:2])
        if not kind or each.is_examined or each.score < SURE or sides.max() < _LEAST_SIDE:
            continue
        known = places_of(each, scene.size, kinds)[1]
        if wanted := [action for action, parts in kind.actions.items() if parts and action not in known]:
            each.parts += _places(model, each, photo, [action for action in wanted if action in model.actions])


def _places(model: Predictor, labelled: LabelledObject, photo: Photo, actions: list[str]) -> list[Part]:
    corners = np.reshape(labelled.box, (2, 2))
    reach = 0.7 * np.maximum(corners[1] - corners[0], 0.6 * (corners[1] - corners[0]).max())
    near = np.rint([corners.mean(axis=0) - reach, corners.mean(axis=0) + reach]).clip(0, photo.size).astype(int)
    window = replace(Window.of(photo), box=tuple(near.ravel().tolist()))
    box = ((corners - near[0]) / (near[1] - near[0])).reshape(1, 4).astype(np.float32)
    maps, logits, candidates = model.decode(model.embed(photo, window.box, [_CLOSE_LOOK]), box)
    assert candidates
    found = Assembly(model.config, window, candidates, maps, logits).object(0, 1, actions)
    places = {
        action: Area.of(each.heatmap > _PLACE_LEVEL) for action, each in found.items() if each.score > _SURE_OFFER
    }
    return [Part(action, area) for action, area in places.items() if area]
