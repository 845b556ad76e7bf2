"""From a photo's annotations to a weight on each of its patches."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from affordant.errors import InputError
from affordant.io.annotations.shapes import Annotation, Extent, MaskFile, Position, Shapes
from affordant.structures.arrays import Floats, fit_within, resize_map
from affordant.structures.photo import Photo

WHOLE: Extent = (0.0, 0.0, 1.0, 1.0)
_CLICK_WEIGHT = 2.0  # a negative click corrects a mistake, so it counts double
_GROWTH = (0.45, 0.8)  # similarity to a click at which a patch starts to count, and counts in full
_REACH = 0.25  # how far a click spreads, as a share of the side
_RENDER_SIDE = 448


@dataclass(frozen=True, eq=False)
class Targets:
    positive: Floats  # patch rows x columns: how much each is on the part, from 0 to 1
    negative: Floats  # and its weight as what is not the part
    digests: frozenset[bytes]  # of what the annotations say, whatever their format and order

    @classmethod
    def of(cls, photo: Photo, patches: Floats, annotations: Sequence[Annotation]) -> "Targets":
        """`patches` are rows x columns x channels."""
        targets = cls.within(photo, patches, annotations)
        if not (targets.positive.any() or any(isinstance(x, Shapes) and (x.points or x.avoid) for x in annotations)):
            name = next((each.path for each in annotations if isinstance(each, MaskFile)), photo.name)
            raise InputError(f"{name}: the mask is empty")
        return targets

    @classmethod
    def within(
        cls, photo: Photo, patches: Floats, annotations: Sequence[Annotation], extent: Extent = WHOLE
    ) -> "Targets":
        """For the patches of `extent` of the photo."""
        shapes = sum((each for each in annotations if isinstance(each, Shapes)), Shapes())
        avoid = sum(shapes.avoid, Shapes())
        covered, excluded = (_coverage(each, photo, patches.shape, extent) for each in (annotations, [avoid]))
        liked, disliked = (_grow(patches, _inside(clicks, extent)) for clicks in (shapes.points, avoid.points))
        liked, disliked = liked * (liked > disliked), disliked * (disliked >= liked)
        positive = np.maximum(covered / max(covered.max(), 1e-9) * (1 - disliked), liked * (1 - excluded))
        negative = _CLICK_WEIGHT * shares(disliked) + shares(excluded * (1 - positive))
        said = covered, excluded, sorted(shapes.points), sorted(avoid.points)
        digest = hashlib.sha256(ascii([np.rint(np.multiply(each, 1e4)).tolist() for each in said]).encode()).digest()
        return cls(positive, negative, frozenset([digest]))

    @property
    def digest(self) -> NDArray[np.uint8]:
        return np.frombuffer(hashlib.sha256(b"".join(sorted(self.digests))).digest(), np.uint8)

    def __or__(self, other: "Targets") -> "Targets":
        return Targets(
            np.maximum(self.positive, other.positive),
            np.maximum(self.negative, other.negative),
            self.digests | other.digests,
        )


def shares(weights: Floats) -> Floats:
    return weights / max(weights.sum(), 1e-9)


def regrid(grid: Floats, source: Sequence[float], target: Sequence[float], shape: Sequence[int]) -> Floats:
    """A grid over the extent `source` as the means of rows x columns cells over `target`, with 0 beyond it."""

    def overlaps(axis: int) -> Floats:
        old = np.linspace(source[axis], source[axis + 2], grid.shape[1 - axis] + 1)
        new = np.linspace(target[axis], target[axis + 2], shape[1 - axis] + 1)[:, None]
        shared = np.minimum(new[1:], old[1:]) - np.maximum(new[:-1], old[:-1])
        return (shared.clip(0) / (new[1] - new[0])).astype(np.float32)

    return overlaps(1) @ grid @ overlaps(0).T


def _coverage(annotations: Sequence[Annotation], photo: Photo, shape: tuple[int, ...], extent: Extent) -> Floats:
    """How much of each patch the boxes, outlines and masks cover."""
    areas = [replace(each, points=()) if isinstance(each, Shapes) else each for each in annotations]
    size = fit_within(photo.size, round(_RENDER_SIDE / max(extent[2] - extent[0], extent[3] - extent[1], 0.25)))
    covered = np.max([each.render(size) for each in areas or [Shapes()]], axis=0)
    return resize_map(covered, (shape[1], shape[0])) if extent == WHOLE else regrid(covered, WHOLE, extent, shape)


def _inside(clicks: Sequence[Position], extent: Extent) -> list[Position]:
    """As fractions of the extent."""
    left, top, right, bottom = extent
    within = [((x - left) / (right - left), (y - top) / (bottom - top)) for x, y in clicks]
    return [each for each in within if extent == WHOLE or 0 <= min(each) <= max(each) <= 1]


def _grow(patches: Floats, clicks: Sequence[Position]) -> Floats:
    """Spread each click over the nearby patches that look like the one under it."""
    rows, columns, _ = patches.shape
    if not clicks:
        return np.zeros((rows, columns), np.float32)
    centred = (patches - patches.mean(axis=(0, 1))).reshape(rows * columns, -1)
    lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred)) + 1e-9
    middles = np.indices((rows, columns))[::-1].reshape(2, -1).T + 0.5
    squared = np.square(middles - np.multiply(clicks, (columns, rows))[:, None]).sum(axis=2).astype(np.float32)
    under = np.exp(-np.minimum(2 * squared, 30))  # any smaller would be slow denormal numbers
    similarity = (under / lengths) @ centred @ centred.T / lengths
    similarity /= similarity.max(axis=1, keepdims=True) + 1e-9
    grown = np.interp(similarity, _GROWTH, (0, 1)) * np.exp(-squared / (2 * _REACH**2 * rows * columns))
    return grown.max(axis=0).astype(np.float32).reshape(rows, columns)
