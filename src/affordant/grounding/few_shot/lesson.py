"""One taught action: a linear discriminant on the frozen tokens, kept as sums so that examples can come and go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from affordant.errors import InputError
from affordant.io.annotations.shapes import Annotation, MaskFile, Position, Shapes
from affordant.runtime.encoder import WIDTHS, EncoderSpec, patch_tokens
from affordant.structures.arrays import Floats, fit_within, resize_map
from affordant.structures.photo import Photo

_TAP_GAINS = (0.7, 1.0)  # of the last two taps; earlier ones follow texture more than parts
_RIDGE = 6.0
_CLICK_WEIGHT = 2.0  # a negative click corrects a mistake, so it counts double
_GROWTH = (0.45, 0.8)  # likeness to a click at which a patch starts to count, and counts in full
_REACH = 0.25  # how far a click spreads, as a share of the side
_MARK_SIDE = 448


def channel_gains(encoder: EncoderSpec) -> Floats:
    """One for each of the tokens' last channels, which are those that a lesson reads."""
    return np.repeat(np.array(_TAP_GAINS[-len(encoder.taps) :], np.float32), WIDTHS[encoder.backbone])


@dataclass(frozen=True, eq=False)
class Sample:
    """One photo's patches, with how much each is on the part and its weight as what is not the part."""

    tokens: NDArray[np.int8]
    part: Floats
    avoid: Floats

    @classmethod
    def of(cls, photo: Photo, tokens: NDArray[np.int8], marks: Sequence[Annotation]) -> "Sample":
        patches = patch_tokens(tokens)
        side = round(len(patches) ** 0.5)
        shapes = sum((each for each in marks if isinstance(each, Shapes)), Shapes())
        negative = sum(shapes.avoid, Shapes())
        covered, excluded = (_coverage(each, photo, side) for each in (marks, [negative]))
        if not (covered.any() or shapes.points or shapes.avoid):
            name = next((each.path for each in marks if isinstance(each, MaskFile)), photo.name)
            raise InputError(f"{name}: the mask is empty")
        liked, disliked = (_grow(patches, clicks, side) for clicks in (shapes.points, negative.points))
        liked, disliked = liked * (liked > disliked), disliked * (disliked >= liked)
        part = np.maximum(covered / max(covered.max(), 1e-9) * (1 - disliked), liked * (1 - excluded))
        return cls(tokens, part, _CLICK_WEIGHT * _shares(disliked) + _shares(excluded * (1 - part)))


def _coverage(marks: Sequence[Annotation], photo: Photo, side: int) -> Floats:
    """How much of each patch the boxes, outlines and masks cover."""
    areas = [replace(each, points=()) if isinstance(each, Shapes) else each for each in marks]
    return resize_map(
        np.max([each.render(fit_within(photo.size, _MARK_SIDE)) for each in areas], axis=0), (side, side)
    ).ravel()


def _shares(weights: Floats) -> Floats:
    return weights / max(weights.sum(), 1e-9)


def _grow(patches: Floats, clicks: Sequence[Position], side: int) -> Floats:
    """Spread each click over the nearby patches that look like the one under it."""
    if not clicks:
        return np.zeros(len(patches), np.float32)
    centred = patches - patches.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9
    centres = (np.indices((side, side))[::-1].reshape(2, -1).T + 0.5) / side
    squared = np.square(centres - np.array(clicks)[:, None]).sum(axis=2).astype(np.float32)
    under = np.exp(-np.minimum(2 * squared * side**2, 30))  # any smaller would be slow denormal numbers
    likeness = under @ centred @ centred.T
    likeness /= likeness.max(axis=1, keepdims=True) + 1e-9
    return (np.interp(likeness, _GROWTH, (0, 1)) * np.exp(-squared / (2 * _REACH**2))).max(axis=0).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Lesson:
    moments: Floats  # weighted sums of the patches' outer products; a last channel of ones gives means and weight
    parts: Floats  # each example's mean patch on the part

    @classmethod
    def of(cls, sample: Sample, gains: Floats) -> "Lesson":
        """The part weighs as much as the whole photo, however small it is."""
        patches = patch_tokens(sample.tokens[:, -len(gains) :]) * gains
        part = _shares(sample.part)
        weights = np.sqrt(1 / len(patches) + part + sample.avoid, dtype=np.float32)[:, None]
        weighted = np.hstack([patches * weights, weights])
        return cls(weighted.T @ weighted, (part @ patches)[None][: int(part.any())])

    def __add__(self, other: "Lesson") -> "Lesson":
        return Lesson(self.moments + other.moments, np.vstack([self.parts, other.parts]))

    def __sub__(self, other: "Lesson") -> "Lesson":
        gone = np.square(self.parts[:, None] - other.parts).sum(axis=2).argmin(axis=0)
        return Lesson(self.moments - other.moments, np.delete(self.parts, gone, axis=0))

    def discriminant(self) -> tuple[Floats, float]:
        """Weights and bias that give the mean part 1, and the weighted mean of all patches 0."""
        moments = self.moments / self.moments[-1, -1]
        mean = moments[-1, :-1]
        covariance = moments[:-1, :-1] - np.outer(mean, mean)
        covariance[np.diag_indices_from(covariance)] += _RIDGE
        difference = self.parts.mean(axis=0) - mean
        weights = np.linalg.solve(covariance, difference)
        weights /= max(weights @ difference, 1e-3)
        return weights, -float(weights @ mean)
