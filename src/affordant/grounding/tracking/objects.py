"""The tracker for models that know objects. Flow carries each object's box, and each look finds them again."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from affordant.grounding.objects.assembly import Followed
from affordant.grounding.objects.candidates import MAX_OBJECTS
from affordant.grounding.predictor import Prediction, Predictor
from affordant.grounding.tracking.carrying import carry
from affordant.grounding.tracking.flow import Flow, Motion
from affordant.grounding.tracking.looks import Look, Looker
from affordant.grounding.tracking.matching import is_repeat, is_still_there, match, may_be_hidden_one, note_twins
from affordant.grounding.tracking.regions import HOLD
from affordant.grounding.tracking.sightings import Sighting
from affordant.grounding.tracking.track import KEEP_FRAMES, Track, View, as_candidates
from affordant.structures.affordance import Affordance, Joined
from affordant.structures.choice import Choice
from affordant.structures.grounding import Grounding
from affordant.structures.mask import Mask
from affordant.structures.object import Object
from affordant.structures.photo import Photo
from affordant.structures.window import Window

_INTACT = 0.25  # of the picture's detail; with less left it is a cut, and not something in front
_SURE_SCORE = 0.8  # a new object has an id at once,
_NEW_SCORE, _NEW_SIGHTINGS = 0.5, 3  # or once it has averaged this over so many looks in a row
_UNCONFIRMED_FRAMES = 32  # for which an object that was not chosen is followed without the detector
_KEEP_AFTER_CUT = 30  # frames, for an object that was chosen by name


class ObjectTracker:
    """Call it with each frame of one scene, in order."""

    _filler: Sighting  # the best box, whose maps are the best guess where there are no objects

    def __init__(self, model: Predictor, actions: list[str], choice: Choice) -> None:
        self._model, self._actions, self._choice = model, actions, choice
        self._flow, self._looker, self._ids, self._region_ids = Flow(is_fine=False), Looker(model), count(1), count(1)
        self._tracks: list[Track] = []
        self._leaders: dict[str, int] = {}  # for each action, the id of the object that has its point
        self._last_seen: dict[Track, Object] = {}  # the chosen ones
        self.looks = 0

    def __call__(self, photo: Photo, window: Window) -> Grounding:
        motion = self._flow(photo, window)
        if motion is None or (motion.is_broken and motion.intact < _INTACT):
            self._look(photo, window, None)
        elif carry(self._tracks, motion):
            self._look(photo, window, motion)
        visible = self._visible()
        result = self._result(photo, window, visible)
        if self._choice:
            objects = dict(zip(visible, result.objects, strict=True))
            chosen = sorted((each for each in visible if each.is_chosen), key=lambda each: not each.is_clicked)
            last = self._last_seen | {each: objects[each] for each in chosen}
            self._last_seen = {each: last[each] for each in self._tracks if each in last}
            result.chosen = [objects[each] for each in chosen]
            result.lost = [_as_lost(seen, window) for each, seen in self._last_seen.items() if each not in objects]
            # A lost object's last result would hold on to that whole frame.
            self._last_seen |= zip((each for each in self._last_seen if each not in objects), result.lost, strict=True)
        return result

    def _visible(self) -> list[Track]:
        visible = (each for each in self._tracks if each.is_visible)
        return sorted(visible, key=lambda each: -each.state.score)

    def _look(self, photo: Photo, window: Window, motion: Motion | None) -> None:
        """`motion` is None at the start of a scene."""
        is_first = not self.looks
        if is_first and self._choice.at:
            photo.check_inside(*self._choice.at)  # before anything changes, so that the next frame is the first
        if motion is None:
            self._cut()
        frames, expected = motion.age if motion else 1, [each.box for each in self._tracks if not each.unseen]
        look = self._looker(photo, window, expected if motion else None)
        self._filler = max(look.sightings, key=lambda each: each.score)
        self._update(look, motion)
        self._flow.anchor()
        self.looks += 1
        if is_first and self._choice.at:
            self._click(look, self._result(photo, window, self._visible()).at(*self._choice.at))

        visible = self._visible()
        note_twins(visible)
        result = self._result(photo, window, visible, is_settled=False)
        named = Choice(self._choice.names).of(result).objects
        for track, each in zip(visible, result.objects, strict=True):
            track.settle(each, frames)
            track.is_chosen |= each in named
        leaders = {action: each.members[0][1].object for action, each in result.items() if isinstance(each, Joined)}
        self._leaders = {action: id for action, id in leaders.items() if id is not None}

    def _cut(self) -> None:
        """The chosen objects are lost, and not forgotten: the lens may only have been covered."""
        self._tracks, self._leaders = [each for each in self._tracks if each.is_chosen], {}
        for track in self._tracks:
            track.miss(None)
            if not track.is_cut_off:
                track.is_cut_off, track.unseen = True, max(track.unseen, KEEP_FRAMES - _KEEP_AFTER_CUT)

    def _update(self, look: Look, motion: Motion | None) -> None:
        pairs = match(self._tracks, look.sightings)
        new = [each for each in look.sightings if each.is_kept and each not in pairs.values()]
        taken = [*pairs.values(), *new]
        missed = [each for each in self._tracks if each not in pairs]
        asked = [each for each in missed if _is_worth_asking(each)]
        for track, sighting in pairs.items():
            track.see(sighting, motion, is_detected=True)
        for track, sighting in zip(asked, look.at([each.box for each in asked]), strict=True):
            if is_still_there(track, sighting) and not is_repeat(sighting, taken):
                track.see(sighting, motion, is_detected=False)
                taken.append(sighting)
                missed.remove(track)
        for track in missed:
            track.miss(motion)

        self._tracks += [Track(each, self._region_ids) for each in sorted(new, key=lambda each: -each.score)]
        for track in (each for each in self._tracks if each.id is None and not each.unseen):
            is_sure = track.state.score > _SURE_SCORE and not may_be_hidden_one(track, self._tracks)
            is_lasting = track.state.score > _NEW_SCORE and track.sightings >= _NEW_SIGHTINGS
            known = (each.state for each in self._tracks if each.is_visible)
            if motion is None or ((is_sure or is_lasting) and not is_repeat(track.state, known)):
                track.id = next(self._ids)
        kept = [each for each in self._tracks if each.is_clicked or each.unseen <= KEEP_FRAMES * bool(each.id)]
        kept.sort(key=lambda each: (not each.is_clicked, not each.is_chosen, each.id is None, each.unseen))
        seen, hidden = [each for each in kept if not each.unseen], [each for each in kept if each.unseen]
        self._tracks = seen[:MAX_OBJECTS] + hidden[:MAX_OBJECTS]

    def _click(self, look: Look, clicked: Object | None) -> None:
        if clicked is None:
            return
        track = next((each for each in self._tracks if each.id == clicked.id), None)
        if track is None:  # only a closer look found it
            track = Track(replace(look.of(clicked), score=clicked.score), self._region_ids)
            track.id = clicked.id
            self._tracks.append(track)
        track.is_chosen = track.is_clicked = True

    def _result(self, photo: Photo, window: Window, tracks: Sequence[Track], is_settled: bool = True) -> Grounding:
        views = [each.view() for each in tracks]
        ids = {index: each.id for index, each in enumerate(tracks) if each.id is not None}
        shown = views or [View(self._filler)]
        maps = np.array([each.cropped(each.state.maps) for each in shown])
        prediction = Prediction(maps, np.array([each.state.logits for each in shown]), as_candidates(shown))

        def steady(index: int, affordance: Affordance) -> Affordance:
            return views[index].steady(affordance) if is_settled else affordance

        followed = Followed([each.name for each in tracks], steady, self._leaders, HOLD, self._ids)
        return self._model.result(photo, window, prediction, self._actions, ids, followed=followed)


def _is_worth_asking(track: Track) -> bool:
    """Whether to decode its own box, where the detector has none for it."""
    is_in_picture = bool(np.all(track.box.clip(0, 1)[2:] - track.box.clip(0, 1)[:2] > 0.005))
    is_recent = track.id is not None and not track.unseen and track.unconfirmed < _UNCONFIRMED_FRAMES
    return is_in_picture and (track.is_chosen or is_recent)


def _as_lost(seen: Object, window: Window) -> Object:
    """It offers nothing, and each action's point is the middle of its last box."""
    flat = np.ones((1, 1), np.float32)
    left, top = np.minimum(seen.box[:2], np.subtract(window.size, 1)).tolist()  # frames may differ in size
    box = left, top, min(seen.box[2], window.size[0]), min(seen.box[3], window.size[1])
    nowhere, id = Window(window.size, box, depth_reason="the object is lost" if window.is_3d else None), seen.id
    lost = Object(
        id,
        seen.name,
        0.0,
        seen.box,
        Mask(window.size, box, 0 * flat),
        list(seen),
        lambda action: Affordance(action, 0.0, False, flat, nowhere, object=id),
    )
    lost.lost = True
    return lost
