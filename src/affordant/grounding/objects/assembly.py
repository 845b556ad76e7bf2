"""From arrays for each box to objects, and to each action's answer for the whole photo."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from affordant.grounding.objects.candidates import Candidates
from affordant.runtime.folder import ModelConfig
from affordant.structures.affordance import Affordance, Joined
from affordant.structures.arrays import Box, Floats
from affordant.structures.boxes import areas
from affordant.structures.mask import Mask
from affordant.structures.object import Object
from affordant.structures.window import Window

NAME_LEVEL = 0.35  # an object is named if its likeliest name has this probability
SIZE_POWER = 0.15  # of its area, in the rank of an object's places: the photo is most likely of its largest
_FAINTEST = 2e-3  # of the strongest object's heat


class Assembly:
    """`maps` are K x actions x rows x columns, and `logits` K x actions."""

    def __init__(
        self, config: ModelConfig, window: Window, candidates: Candidates, maps: Floats, logits: Floats
    ) -> None:
        self._config, self._window, self._candidates, self._maps = config, window, candidates, maps
        self._scores = config.calibration.score(logits)
        self._windows = [replace(window, box=box) for box in in_pixels(candidates.windows, window)]
        self._boxes = in_pixels(candidates.boxes, window)
        self._made: dict[tuple[int, str], Affordance] = {}
        self._ids: dict[int, int] = {}

    def object(self, index: int, id: int, actions: Sequence[str], mask: Mask | None = None) -> Object:
        """`mask` takes the place of the candidate's own, and has all of its points."""
        assert self._config.objects
        candidates, self._ids[index] = self._candidates, id
        best = int(candidates.names[index].argmax())
        name = (
            list(self._config.objects.names)[best - 1] if best and candidates.names[index, best] > NAME_LEVEL else None
        )
        self._windows[index] = replace(self._windows[index], held_to=mask)
        extent = mask or Mask(self._window.size, self._windows[index].box, candidates.masks[index])
        score, make = float(candidates.scores[index]), partial(self._affordance, index)
        return Object(id, name, score, self._boxes[index], extent, actions, make)

    def joined(self, action: str) -> Joined:
        """Of the objects made so far. Boxes that were not kept only add to the best guess, where none offers it."""
        candidates, scores = self._candidates, self._scores[:, self._config.labels.index(action)]
        is_object = np.zeros(len(scores), bool)
        is_object[list(self._ids)] = True
        offers = is_object & (action in self._config.zero_shot or scores > self._config.calibration.threshold)
        weights = (scores + 1e-9) * (candidates.scores + 1e-9) * (areas(candidates.boxes) + 1e-9) ** SIZE_POWER
        if offers.any():  # no other may outrank them
            weights = np.where(
                offers, weights, np.minimum(weights * np.where(is_object, 1, 0.3), 0.5 * weights[offers].max())
            )
        weights /= weights.max()
        order = [
            index
            for index in np.argsort(-weights, kind="stable").tolist()
            if weights[index] > _FAINTEST or offers[index]
        ]
        score = np.where(is_object, scores, scores * np.minimum(candidates.scores, 0.49)).max()
        members = tuple((float(weights[index]), self._affordance(index, action)) for index in order)
        return Joined.of(members, float(score), self._window)

    def _affordance(self, index: int, action: str) -> Affordance:
        if (index, action) not in self._made:
            row, zero_shot = self._config.labels.index(action), action in self._config.zero_shot
            score, id = float(self._scores[index, row]), self._ids.get(index)
            present = id is not None and (zero_shot or score > self._config.calibration.threshold)
            grid = self._maps[index, row] / max(float(self._maps[index, row].max()), 1e-30)
            self._made[index, action] = Affordance(action, score, present, grid, self._windows[index], zero_shot, id)
        return self._made[index, action]


def in_pixels(boxes: Floats, window: Window) -> list[Box]:
    """K x 4 fractions of the window -> whole pixels of the photo, at least one each way."""
    start, end = np.reshape(window.box, (2, 2))
    corners = np.rint(start + boxes.reshape(-1, 2, 2) * (end - start)).astype(int)
    first = corners[:, 0].clip(start, end - 1)
    return [tuple(each) for each in np.hstack([first, corners[:, 1].clip(first + 1, end)]).tolist()]
