"""From arrays for each box to objects, and to each action's answer for the whole photo."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from affordant.grounding.objects import ranking
from affordant.grounding.objects.candidates import Candidates
from affordant.runtime.folder import ModelConfig
from affordant.structures.affordance import Affordance, Joined
from affordant.structures.arrays import Floats
from affordant.structures.boxes import in_pixels
from affordant.structures.mask import Mask
from affordant.structures.object import Object
from affordant.structures.window import Window

_FAINTEST = 2e-3  # of the strongest object's heat


class Followed(NamedTuple):
    """What a stream knows from its earlier frames."""

    names: Sequence[int]  # for each candidate, as `ranking.name_numbers` gives them
    steady: Callable[[int, Affordance], Affordance]  # gives a candidate's regions their ids and points
    leaders: Mapping[str, int]  # for each action, the id of the object that stays first
    hold: float  # until it falls under this share of the best
    unused_ids: Iterator[int]


class Assembly:
    """`maps` are K x actions x rows x columns, and `logits` K x actions.

    `survey` has, for some actions, the model's heat over all of the window, with a peak of 1.
    """

    def __init__(
        self,
        config: ModelConfig,
        window: Window,
        candidates: Candidates,
        maps: Floats,
        logits: Floats,
        followed: Followed | None = None,
        survey: Mapping[str, Floats] | None = None,
    ) -> None:
        self._followed, self._survey = followed, survey or {}
        self._config, self._window, self._candidates, self._maps = config, window, candidates, maps
        self._scores, self._rows = config.calibration.score(logits), {x: row for row, x in enumerate(config.labels)}
        self._offers = (self._scores > config.calibration.threshold) | [x in config.zero_shot for x in config.labels]
        self._windows = [replace(window, box=box) for box in in_pixels(candidates.windows, window.box)]
        self._boxes = in_pixels(candidates.boxes, window.box)
        self._names = followed.names if followed else ranking.name_numbers(candidates)
        self._made: dict[tuple[int, str], Affordance] = {}
        self._ids: dict[int, int] = {}
        self._kinds: dict[int, str | None] = {}
        self._extents: dict[int, Mask] = {}

    def object(self, index: int, id: int, actions: Sequence[str], mask: Mask | None = None) -> Object:
        """`mask` takes the place of the candidate's own, and has all of its points."""
        assert self._config.objects
        candidates, self._ids[index] = self._candidates, id
        name = self._kinds[index] = [None, *self._config.objects.names][self._names[index]]
        self._windows[index] = replace(self._windows[index], held_to=mask)
        extent = mask or Mask(self._window.size, self._windows[index].box, candidates.masks[index])
        self._extents[id] = extent
        score, make = float(candidates.scores[index]), partial(self._affordance, index)
        possible = [action for action in actions if self._offers[index, self._rows[action]]]
        return Object(id, name, score, self._boxes[index], extent, actions, make, possible)

    def joined(self, action: str) -> Joined:
        """Of the objects made so far. Boxes that were not kept only add to the best guess, where none offers it."""
        row = self._rows[action]
        scores, is_object = self._scores[:, row], np.zeros(len(self._scores), bool)
        is_object[list(self._ids)] = True
        offers = is_object & self._offers[:, row]
        if self._followed:  # a place may have left the picture since the last look
            offers[offers] = [self._affordance(index, action).present for index in np.flatnonzero(offers).tolist()]
        weights = ranking.weights(self._prominence[:, row] * (scores + ranking.TINY), is_object, offers)
        if self._followed:
            leader = self._followed.leaders.get(action)
            for index, id in self._ids.items():
                if id == leader and weights[index] > self._followed.hold:
                    weights = np.minimum(weights, 1 - 1e-6)
                    weights[index] = 1
        order = [at for at in np.argsort(-weights, kind="stable").tolist() if weights[at] > _FAINTEST or offers[at]]
        score = np.where(
            is_object, scores, scores * np.minimum(self._candidates.scores, ranking.MOST_UNKEPT_SCORE)
        ).max()
        weighted = partial(self._weighted, action, weights.tolist())
        members = weighted([order[0], *(at for at in order[1:] if offers[at])])
        others = partial(weighted, [at for at in order[1:] if not offers[at]])  # most boxes, and seldom wanted
        return Joined.of(members, float(score), self._window, self._survey.get(action), others)

    def _weighted(
        self, action: str, weights: Sequence[float], indices: Sequence[int]
    ) -> tuple[tuple[float, Affordance], ...]:
        return tuple((weights[index], self._affordance(index, action)) for index in indices)

    @cached_property
    def _prominence(self) -> Floats:
        return ranking.prominence(self._candidates, self._maps)

    def _affordance(self, index: int, action: str) -> Affordance:
        if (index, action) not in self._made:
            row, zero_shot = self._rows[action], action in self._config.zero_shot
            score, id = float(self._scores[index, row]), self._ids.get(index)
            present = id is not None and bool(self._offers[index, row])
            grid = self._maps[index, row] / max(float(self._maps[index, row].max()), 1e-30)
            window, kind = self._windows[index], self._kinds.get(index)
            made = Affordance(action, score, present, grid, window, zero_shot, id, extents=self._extents, kind=kind)
            self._made[index, action] = self._followed.steady(index, made) if self._followed and present else made
        return self._made[index, action]
