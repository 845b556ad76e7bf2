"""Tells the hand from the object, frame by frame.

Nothing is assumed about skin. The object is what stood on the table at the start, and the hand is what came in.
Once they touch, the object's shape is tracked, and the colours that each had while apart settle the rest.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from affordant.geometry.icp import RigidTracker, rigid_fit
from affordant.interaction.stage import SIDE, Frame, Stage
from affordant.structures.arrays import Floats, Pixels
from affordant.structures.camera import Array
from affordant.structures.mask import Bitmap
from affordant.structures.pose import moved

HAND, OBJECT = 1, 2  # labels above OBJECT are things that were not touched (yet)

_TOUCH = 0.04  # metres between hand and thing at which it becomes the object
_HOLD, _STAY = 0.02, 4  # a hand that is this near for this many frames has not merely passed
_CARRIED = 0.025  # metres
_GONE = 0.2  # the share of a thing's resting place that is seen to be empty once it has moved
_KERNEL = np.ones((3, 3), np.uint8)
_CLOTH = ((6, 81, 26), (74, 255, 214))
_SKIN = ((9, 0, 91), (57, 89, 219))
_BINS = 16


def _log_colour(colours: Pixels) -> Floats:
    """N x 3 of RGB -> 3 x N: brightness, and two ratios that shading leaves alone."""
    red, green, blue = np.log(colours.T + np.float32(12))
    return np.stack([red + green + blue, red - green, blue - green])


class _Colours:
    """How much more often a colour was seen on the object than on the hand, as log odds."""

    def __init__(self) -> None:
        self._counts = np.zeros((2, _BINS, _BINS, _BINS), np.float32)
        self._table: Floats | None = None

    def learn(self, label: int, colours: Pixels) -> None:
        self._counts[label - HAND] += np.bincount(self._bins(colours), minlength=_BINS**3).reshape((_BINS,) * 3)
        self._table = None

    def odds(self, colours: Pixels) -> Floats:
        if self._table is None:
            # Shading changes brightness far more than hue.
            smooth = gaussian_filter(self._counts, (0, 1.2, 0.5, 0.5), mode="nearest")
            hand, thing = smooth / (smooth.sum(axis=(1, 2, 3), keepdims=True) + 1e-9) + 1e-4
            self._table = np.log(thing / hand).clip(-5, 5).ravel()
        return self._table[self._bins(colours)]

    @staticmethod
    def _bins(colours: Pixels) -> NDArray[np.intp]:
        brightness, redness, blueness = _log_colour(colours)
        axes = (brightness - 7.4) / 9.4, redness / 2.6 + 0.5, blueness / 2.6 + 0.5
        light, first, second = ((axis * _BINS).astype(np.intp).clip(0, _BINS - 1) for axis in axes)
        return (light * _BINS + first) * _BINS + second


def emptied(stage: Stage, frame: Frame) -> Array:
    """For each island's number, the share of its pixels at which the camera now sees further than at rest."""
    farther = frame.depth > stage.rest + max(4 * stage.noise, 0.006)
    areas = np.bincount(stage.islands.ravel())
    return (
        np.bincount(stage.islands[farther], minlength=len(areas)) / np.maximum(areas, 1) * (np.arange(len(areas)) > 0)
    )


def moved_island(stage: Stage, frames: Iterable[Frame]) -> int | None:
    """The number of the thing that leaves its place for longest, if any does. The hand may pass others on its way."""
    evidence = sum(shares * (shares > _GONE) for shares in (emptied(stage, frame) for frame in frames))
    return int(np.argmax(evidence)) if np.max(evidence) > 2 * _GONE else None


class Separator:
    """Call it with each frame in turn. `island` is the only thing that may become the object, if that is known."""

    def __init__(self, stage: Stage, island: int | None = None) -> None:
        self._stage, self._colours = stage, _Colours()
        self._things = np.flatnonzero(stage.islands == island if island else stage.islands)
        self._frames_in_use = 0
        self._first_colour: Pixels | None = None
        self._tracker: RigidTracker | None = None
        self._labels = np.zeros((SIDE, SIDE), np.uint8)
        self._depth = stage.rest
        nearest = cv2.erode(np.fmin(stage.rest, 1e4), _KERNEL)
        noise = stage.noise * np.clip(nearest / stage.distance, 1, 3) ** 2
        self._nearer, self._much_nearer = nearest - 4 * noise, nearest - np.maximum(6 * noise, 0.015)
        self._idle = np.where(stage.islands > 0, stage.islands + OBJECT, 0).astype(np.uint8)
        self._still = cv2.dilate(((stage.islands > 0) | stage.scenery).astype(np.uint8), _KERNEL) > 0
        self.touched: int | None = None  # the label that the object had before it was touched

    def __call__(self, frame: Frame, flow: Floats | None) -> Pixels:
        """The frame's labels, SIDE x SIDE. `flow` is the scene flow (SIDE x SIDE x 3, metres) from the frame before."""
        stage = self._stage
        if self._first_colour is None:
            self._first_colour = frame.colour
        height = stage.height(frame.depth)
        raised = height > max(0.003, 3 * stage.noise)

        # What has not come nearer than it was at rest is still the same thing.
        resting = self._still & ~(frame.depth < self._nearer)
        labels = self._idle * (resting & (height > stage.noise))
        if self._tracker is None:
            hand = self._moving(frame, raised & ~resting)
            labels[hand] = HAND
            self._watch_approach(frame, hand)
        if self._tracker is not None:
            labels[(labels == self.touched) | (labels == HAND)] = 0
            self._split(frame, flow, self._moving(frame, raised & ~(resting & self._still)), labels)
            if self.displacement() > _CARRIED:
                self._frames_in_use = _STAY
            self._frames_in_use += self.is_used or self._is_in_use(frame, labels)
        self._labels, self._depth = labels, frame.depth
        return labels

    @property
    def is_used(self) -> bool:
        """Whether the touched thing has moved, or the hand has stayed on it."""
        return self._frames_in_use >= _STAY

    def _is_in_use(self, frame: Frame, labels: Pixels) -> bool:
        assert self._tracker and self.touched
        if emptied(self._stage, frame)[self.touched - OBJECT] > _GONE:
            return True
        if len(pixels := np.flatnonzero(labels == HAND)) < 40:
            return False
        points = self._stage.points(frame.depth, pixels)
        return bool((self._tracker.distance(points[_far_end(points, pixels)], 2 * _HOLD) < _HOLD).sum() >= 3)

    def displacement(self) -> float:
        return self._tracker.displacement() if self._tracker else 0.0

    def pose(self) -> Array:
        return self._tracker.pose if self._tracker else np.eye(4)

    def _moving(self, frame: Frame, candidates: Bitmap) -> Bitmap:
        """The candidates' blobs that are not noise: those that hold the object, or have clearly changed."""
        count, blobs = cv2.connectedComponents(cv2.dilate(candidates.view(np.uint8), _KERNEL))
        pixels = np.flatnonzero(candidates)
        blob, changed = blobs.flat[pixels].astype(int), frame.depth.flat[pixels] < self._much_nearer.flat[pixels]
        kept = np.bincount(blob[changed], minlength=count) >= 12
        if frame.colour is not None and self._first_colour is not None:
            # Stereo depth flickers in large patches, but then the picture stays as it was.
            now, first = (each.reshape(-1, 3)[pixels].astype(np.int16) for each in (frame.colour, self._first_colour))
            recoloured = np.abs(now - first).max(axis=1) > 16
            kept &= np.bincount(blob, recoloured, count) > 0.2 * np.bincount(blob, minlength=count)
        was_object = (self._labels.flat[pixels] == OBJECT) | (self._idle.flat[pixels] == self.touched)
        kept |= np.bincount(blob[was_object], minlength=count) >= 3
        moving = np.zeros((SIDE, SIDE), bool)
        moving.flat[pixels] = kept[blob]
        return moving

    def _watch_approach(self, frame: Frame, hand: Bitmap) -> None:
        stage, pixels = self._stage, np.flatnonzero(hand)
        if len(pixels) < 40 or not len(self._things):
            return
        points = stage.points(frame.depth, pixels)
        sample = self._things[:: len(self._things) // 150 + 1]
        hand_sample = points[:: len(points) // 400 + 1]
        gaps = np.linalg.norm(hand_sample[:, None] - stage.points(stage.rest, sample), axis=2)
        if frame.colour is not None:
            self._colours.learn(HAND, frame.colour.reshape(-1, 3)[pixels])
        if np.sort(gaps.min(axis=1))[2] > _TOUCH:  # the third nearest, past any flying pixel
            return
        island = int(stage.islands.flat[sample[gaps.min(axis=0).argmin()]])
        own = np.flatnonzero(stage.islands == island)
        self._tracker = RigidTracker(stage.points(stage.rest, own), stage.plane, stage.noise)
        self.touched = island + OBJECT
        if self._first_colour is not None:
            self._colours.learn(OBJECT, self._first_colour.reshape(-1, 3)[own])
        others = stage.scenery | ((stage.islands > 0) & (stage.islands != island))
        self._still = cv2.dilate(others.astype(np.uint8), _KERNEL) > 0

    def _split(self, frame: Frame, flow: Floats | None, foreground: Bitmap, labels: Pixels) -> None:
        """Share the foreground between hand and object."""
        stage, tracker = self._stage, self._tracker
        assert tracker
        pixels = np.flatnonzero(foreground)
        points = stage.points(frame.depth, pixels)
        colour = (
            np.zeros(len(pixels)) if frame.colour is None else self._colours.odds(frame.colour.reshape(-1, 3)[pixels])
        )
        belief = np.full((SIDE, SIDE), -0.6, np.float32)
        belief.flat[pixels] = np.tanh(colour / 2) * 0.8
        tracker.update(points[colour > -1], self._steps(flow), frame.depth, belief, stage.camera)

        edge = 0.003 + 2 * stage.noise
        shape = ((edge - tracker.distance(points, 3 * edge)) / edge * 3).clip(-3, 2)
        odds = np.zeros((SIDE, SIDE), np.float32)
        # Clothes may share its colours.
        odds.flat[pixels] = np.where(tracker.is_within_reach(points), shape + colour, -3)
        smooth = (odds + cv2.blur(odds, (3, 3))).flat[pixels]
        labels.flat[pixels] = np.where(smooth > 0, OBJECT, HAND)

    def _steps(self, flow: Floats | None) -> list[Array]:
        """4 x 4 guesses at the object's motion: as its own pixels flowed, and as the fingers on it did."""
        assert self._tracker
        if flow is None:
            return []
        pixels = np.flatnonzero((self._labels == HAND) | (self._labels == OBJECT))
        pixels = pixels[:: len(pixels) // 900 + 1]
        before, motion = self._stage.points(self._depth, pixels), flow.reshape(-1, 3)[pixels]
        known, on_object = np.isfinite(motion[:, 0]), self._labels.flat[pixels] == OBJECT
        near = self._tracker.distance(before, 0.05) < 0.05
        steps = []
        for chosen in (known & on_object, known & near):
            if chosen.sum() >= 8:
                source, target = before[chosen], before[chosen] + motion[chosen]
                shift = np.eye(4)
                shift[:3, 3] = np.median(motion[chosen], axis=0)
                errors = np.linalg.norm(moved(shift, source.astype(float)) - target, axis=1)
                kept = errors <= np.percentile(errors, 80)
                steps += [shift, rigid_fit(source[kept], target[kept], 0.004)]
        return steps


def _far_end(points: Floats, pixels: NDArray[np.intp]) -> Bitmap:
    """Which of an arm's points are its hand: those furthest from where it comes into the picture."""
    rows, columns = np.divmod(pixels, SIDE)
    entry = points[np.minimum(np.minimum(rows, SIDE - rows), np.minimum(columns, SIDE - columns)).argmin()]
    reach = np.linalg.norm(points - entry, axis=1)
    return reach > reach.max() - min(0.15, reach.max() / 2)


def separate_by_hue(frame: Frame, stage: Stage) -> Pixels:
    """The authors' thresholds, in OpenCV's HSV ranges: green cloth out, then light skin against the rest."""
    assert frame.colour is not None
    hsv = cv2.cvtColor(frame.colour, cv2.COLOR_RGB2HSV)
    cloth, skin = (cv2.inRange(hsv, np.array(low), np.array(high)) > 0 for low, high in (_CLOTH, _SKIN))
    inside = (stage.height(frame.depth) > -0.02) & ~cloth
    return (inside * np.where(skin, HAND, OBJECT)).astype(np.uint8)
