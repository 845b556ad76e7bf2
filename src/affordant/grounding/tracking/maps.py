"""The tracker for models that know no objects: it carries maps of the whole picture."""

from collections import defaultdict
from dataclasses import replace
from itertools import count

from affordant.grounding.predictor import Prediction, Predictor
from affordant.grounding.tracking.flow import Flow
from affordant.grounding.tracking.regions import RegionTracker, memory
from affordant.structures.affordance import Affordance
from affordant.structures.grounding import Grounding
from affordant.structures.photo import Photo
from affordant.structures.window import Window

_LOOK_EVERY = 4  # frames,
_LOOK_SHARE = 0.03  # or once flow can't explain this share of the picture


class MapTracker:
    """Call it with each frame of one scene, in order."""

    _key: Prediction  # the average up to the last look,
    _averaged: int  # of this many

    def __init__(self, model: Predictor, actions: list[str]) -> None:
        self._model, self._actions, self._flow, ids = model, actions, Flow(is_fine=True), count(1)
        self._regions: dict[str, RegionTracker] = defaultdict(lambda: RegionTracker(ids))
        self.looks = 0

    def __call__(self, photo: Photo, window: Window) -> Grounding:
        motion = self._flow(photo, window)
        if motion is None or motion.is_broken:
            self._key = prediction = self._look(photo, window)
            self._averaged = 1
            self._regions.clear()
        else:
            for regions in self._regions.values():
                regions.move(lambda place: place + motion.step(place))
            prediction = self._key._replace(maps=motion.carry(self._key.maps))
            if motion.changed > _LOOK_SHARE or motion.age >= _LOOK_EVERY:
                new, self._averaged = self._look(photo, window), self._averaged + 1
                kept = memory(motion.age, self._averaged)
                self._key = prediction = Prediction(
                    kept * prediction.maps + (1 - kept) * new.maps, kept * prediction.logits + (1 - kept) * new.logits
                )
        result = self._model.result(photo, window, prediction, self._actions)
        steady = {action: self._steady(each) for action, each in result.items()}
        return Grounding(photo, window, self._actions, steady.__getitem__)

    def _look(self, photo: Photo, window: Window) -> Prediction:
        prediction = self._model.decode(self._model.embed(photo, window.box))
        self._flow.anchor()
        self.looks += 1
        return Prediction(prediction.scaled_maps(), prediction.logits)

    def _steady(self, affordance: Affordance) -> Affordance:
        settled = self._regions[affordance.action].settle(affordance.regions)
        return replace(affordance, tracked=tuple(region for region, _ in settled)) if settled else affordance
