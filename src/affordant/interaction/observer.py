"""From a clip to its interactions: each time that a hand takes something and moves it."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.distance import cdist

from affordant.errors import InputError
from affordant.grounding.predictor import Predictor
from affordant.interaction.footage import Footage
from affordant.interaction.hand_tracker import HandTrack
from affordant.interaction.handling import Handling
from affordant.interaction.hands import HandFinder, open_fast
from affordant.interaction.movement import Movement
from affordant.interaction.onsets import STAYED, Onset, Rest, find_onset, is_still_there, length
from affordant.interaction.point_tracker import values_at, warp
from affordant.interaction.removals import find_removal
from affordant.interaction.things import BY_A_PART, TOUCHED_TO, Thing, find_thing, may_be_for, outline_left
from affordant.interaction.views import View, between, look_at
from affordant.parallel import share_cores
from affordant.runtime.compute import DEFAULT_COMPUTE, Compute
from affordant.structures.camera import Array

_REMEMBERED = 150  # views: how long before the grasp the place may last have been uncovered
_MOST_WORKERS = 3  # that find hands: tracking keeps up with no more
_MANY = 8  # points
_FITS = 0.4, 0.55
_AT_PLACE = 0.2  # hand sizes
_EDGE = 0.12  # hand sizes: a place this near the picture's edge may really be outside
_PARTLY = 0.15  # of a thing's points
_ALL_HAND = 0.75  # of a thing's mask
_PLACES = 40  # at which things were taken or put down


@dataclass(frozen=True, eq=False)
class Interaction:
    grasp: View  # the last before the thing moves
    hand: HandTrack  # in that view
    end_frame: int
    end_time: float | None
    movement: Movement
    rest: Rest  # the view that `thing` is in
    thing: Thing
    is_uncovered: bool  # the place is seen before it is taken
    is_first: bool  # no hand has moved this thing before

    @property
    def grip(self) -> Array:
        """The middle of the fingers at the grasp, in the view of `rest`."""
        return warp(self.hand.grip[None], self.rest.from_grasp)[0]


@dataclass
class Seen:
    """What else there was, to say why a clip has no interaction."""

    views: int = 0
    hands: int = 0  # views with one
    cuts: list[int] = field(default_factory=list)  # frames

    def nothing_used(self, name: str) -> InputError:
        if self.hands < 2:
            return InputError(f"{name}: no hand is seen in it")
        if self.cuts:
            return InputError(f"{name}: has a cut at frame {self.cuts[0]}, and no shot shows a thing taken from rest")
        return InputError(f"{name}: nothing moves with the hand")


class Observer:
    """Holds the models, and no state between clips."""

    def __init__(self, compute: Compute = DEFAULT_COMPUTE) -> None:
        self._workers, threads = share_cores(compute.threads, _MOST_WORKERS)
        compute = replace(compute, threads=threads)
        self.predictor, encoder = open_fast(compute)
        self.find_hands = HandFinder(encoder, compute)

    def interactions(self, footage: Footage, seen: Seen) -> Iterator[Interaction]:
        """Each as it ends. Memory does not grow with the clip."""
        return self.in_views(look_at(footage, self.find_hands, self._workers), seen)

    def in_views(self, views: Iterable[View], seen: Seen) -> Iterator[Interaction]:
        shot = _Shot(self.predictor)
        for view in views:
            seen.views, seen.hands = seen.views + 1, seen.hands + bool(view.hands)
            if view.motion is None and shot.views:
                seen.cuts.append(view.frame)
                yield from shot.end(shot.open)
                shot = _Shot(self.predictor)
            yield from shot.add(view)
        yield from shot.end(shot.open)


class _Shot:
    """The views since the last cut."""

    def __init__(self, predictor: Predictor) -> None:
        self.views: deque[View] = deque(maxlen=_REMEMBERED)
        self.open: dict[Handling, Interaction] = {}  # each as it was at its start
        self._predictor = predictor
        self._handled: list[Array] = []  # points of things where they were taken and put down, in the latest view
        self._free_from: dict[int, int] = {}  # for each hand in view, the frame in which it last let go
        self._before_last: View | None = None  # the view of the latest thing that was taken, at rest

    def add(self, view: View) -> list[Interaction]:
        """Those that end with this view."""
        if view.motion is not None:
            self._handled = [warp(each, view.motion) for each in self._handled[-_PLACES:]]
        for each in self.open:
            each.follow(self.views[-1], view)
        self.views.append(view)
        self._hand_over(view)
        self.end([each for each in self.open if each.is_over and each.was_mistaken(view)])
        over = [each for each in self.open if each.is_over]
        self._handled += [points for each in over for points in (each.origin, each.outline) if len(points)]
        freed = self._free_from | {each.holder.id: view.frame for each in over}
        self._free_from = {hand.id: freed.get(hand.id, -1) for hand in view.hands}
        ended = self.end(over)
        for hand in view.hands:
            ended += self._watch(hand)
        return ended

    def end(self, handlings: Iterable[Handling]) -> list[Interaction]:
        return [
            replace(
                self.open.pop(each),
                end_frame=each.log.end_frame,
                end_time=each.log.end_time,
                movement=each.log.movement(),
            )
            for each in list(handlings)
        ]

    def _hand_over(self, view: View) -> None:
        """A thing that one hand leaves in the other is still in use, as is one whose hands were mixed up."""
        for handling in [each for each in self.open if each.is_over]:
            busy = {each.holder.id for each in self.open}
            if taker := next((each for each in view.hands if each.id not in busy and handling.is_within(each)), None):
                handling.give_to(taker)

    def _watch(self, hand: HandTrack) -> list[Interaction]:
        """Opens an interaction if this hand has begun one. Returns the one that it has then left behind, if any."""
        holding = [each for each in self.open if each.holder.id == hand.id]
        taken = [each for each in holding if each.rest]  # the others are guesses, that it came with a thing in it
        if any(each.lost_in is None for each in taken):
            return []
        onset = self._onset(hand, after=max((each.lost_in or 0 for each in taken), default=-1))
        if not onset or not (onset.rest or (not holding and len(onset.ids) >= _MANY and _came_holding(onset.hand))):
            return []
        grasp = onset.since[0]
        points = grasp.points.at[np.isin(grasp.points.ids, onset.ids)]
        rest = onset.rest or Rest(grasp, np.eye(3), points, points[:0], points)
        thing = find_thing(self._predictor, rest, onset.hand)
        if (onset.rest and self._is_the_hand(onset.hand, rest, thing)) or not self._is_proven(onset, rest, thing):
            return []
        is_first = not onset.rest or self._is_first(onset, rest, thing, [each.origin for each in taken])
        if taken and not is_first:
            return []
        ended = self.end(taken)
        self.end(each for each in holding if each not in taken)
        margin = min(*thing.place, *(grasp.grey.shape[::-1] - thing.place))
        is_uncovered, handling = bool(onset.rest and margin > _EDGE * onset.hand.size), Handling(onset)
        ending = handling.log.end_frame, handling.log.end_time, handling.log.movement()
        self.open[handling] = Interaction(grasp, onset.hand, *ending, rest, thing, is_uncovered, is_first)
        self._before_last = rest.view if onset.rest else self._before_last
        return ended

    def _onset(self, hand: HandTrack, after: int) -> Onset | None:
        """By the points that move with the hand, or else by what is gone. Its grasp is later than frame `after`."""
        views = list(self.views)
        onset = find_onset(views, hand)
        if not (onset and onset.rest):
            removal = find_removal(views, hand)
            onset = removal if removal and removal.since[0].frame > self._free_from[hand.id] else onset
        return onset if onset and onset.since[0].frame > after else None

    def _is_the_hand(self, hand: HandTrack, rest: Rest, thing: Thing) -> bool:
        """A hand that waits at the picture's edge may be found late, and its fingers then pass for a thing at rest."""
        is_new = all(each.id != hand.id for each in rest.view.hands)
        view = self.views[self.views.index(rest.view) + is_new]
        return thing.mask is not None and bool(view.person()[thing.mask].mean() > _ALL_HAND)

    def _is_proven(self, onset: Onset, rest: Rest, thing: Thing) -> bool:
        # Many points that go from rest with the hand are proof enough. For less, the model must see an object there.
        # What another hand carries moves and hides things too, so beside one the object must be plainer still.
        is_alone, config = not any(each.rest for each in self.open), self._predictor.config
        if is_alone and onset.rest and len(onset.ids) >= _MANY:
            return True
        if thing.fit < _FITS[not is_alone] or not may_be_for(thing, config, TOUCHED_TO):
            return False
        if len(onset.ids):
            return True
        if length(rest.moved - thing.place).min() > _AT_PLACE * onset.hand.size:
            return False  # something has gone, but not from under the fingers
        if _is_in_another_hand(onset, rest, thing):
            return False
        if may_be_for(thing, config, BY_A_PART):
            return True
        # If only a part of a bowl looks different, something was put in it.
        left = outline_left(thing, rest, onset.since[-1], between(onset.since))
        return thing.staying <= _PARTLY and left is not None and left <= 2 * _PARTLY

    def _is_first(self, onset: Onset, rest: Rest, thing: Thing, origins: list[Array]) -> bool:
        """Not if it is where a thing was taken or put down, or if it was elsewhere before the last thing was taken."""
        views = list(self.views)
        from_rest = between(onset.since) @ np.linalg.inv(rest.from_grasp)
        for points in (warp(each, np.linalg.inv(from_rest)) for each in (*self._handled, *origins)):
            is_on = thing.mask is not None and values_at(thing.mask, points).mean() > 0.5
            if is_on or np.median(cdist(rest.moved, points).min(axis=1)) < 0.4 * onset.hand.size:
                return False
        if (earlier := self._before_last) is None or earlier not in views or earlier.frame >= rest.view.frame:
            return True
        back = np.linalg.inv(between(views[views.index(earlier) : views.index(rest.view) + 1]))
        likeness, is_seen = is_still_there(rest.moved, rest.view, earlier, back)
        return not is_seen.any() or bool(np.median(likeness[is_seen]) > STAYED)


def _is_in_another_hand(onset: Onset, rest: Rest, thing: Thing) -> bool:
    """Whether it was held when it seemed to rest, or other fingers than these were on it at the grasp."""
    if thing.mask is None:
        return False
    grips = np.array([onset.hand.grip, *(each.grip for each in onset.since[0].hands if each is not onset.hand)])
    own, *others = values_at(thing.mask, warp(grips, rest.from_grasp))
    return (any(others) and not own) or any(values_at(thing.mask, each.grip[None])[0] for each in rest.view.hands)


def _came_holding(hand: HandTrack) -> bool:
    """Whether the hand has done nothing else since it was first seen."""
    return len(hand.steps) < 3 or float(length(hand.steps.cumsum(axis=0)).max()) < 0.5 * hand.size
