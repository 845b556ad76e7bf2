"""What one look says of one box. Boxes and places are fractions of the stream's window."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.grounding.predictor import Embedding, Prediction
from affordant.grounding.tracking.grids import sample, sides
from affordant.grounding.vocabulary import unit
from affordant.runtime.preprocessing import PATCH
from affordant.structures.arrays import Floats

_SAMPLES = 64
_COLOUR_LEVELS = 4  # of each channel, in a histogram


class Appearance(NamedTuple):
    """Two unit vectors. The encoder's tokens tell kinds of thing apart, and colours tell things of one kind."""

    tokens: Floats
    colours: Floats  # the root of a histogram

    def likeness(self, other: "Appearance") -> float:
        """Up to 1."""
        return max(float(self.tokens @ other.tokens), 0.0) * float(self.colours @ other.colours)

    def blended(self, other: "Appearance", kept: float) -> "Appearance":
        return Appearance(*(unit(kept * old + (1 - kept) * new) for old, new in zip(self, other, strict=True)))


@dataclass(frozen=True, eq=False)
class Sighting:
    box: Floats
    window: Floats  # what `mask` and `maps` cover
    score: float
    names: Floats
    mask: Floats
    maps: Floats  # actions x rows x columns
    logits: Floats
    is_kept: bool  # a photo would have it as an object
    samples: Floats  # N x 2 places, spread over the mask
    appearance: Appearance

    @property
    def area(self) -> float:
        return float(self.mask.mean() * sides(self.window).prod())

    def holds(self, places: Floats) -> float:
        """The share of N x 2 places that are on the mask."""
        within = (places - self.window[:2]) / sides(self.window)
        return float(np.mean((sample(self.mask, within) > 0.5) & (np.abs(within - 0.5) < 0.5).all(axis=1)))


def read_sightings(embedding: Embedding, prediction: Prediction) -> list[Sighting]:
    """One for each of the prediction's boxes."""
    found, (height, width) = prediction.candidates, embedding.pixels.shape[:2]
    assert found
    rows, columns = height // PATCH, width // PATCH
    patches = embedding.tokens[-rows * columns :].reshape(rows, columns, -1)
    sightings = []
    for index, (box, window, score, names, mask, is_kept) in enumerate(zip(*found, strict=True)):
        samples = window[:2] + _spread(mask) * sides(window)
        tokens = sample(patches, samples).mean(axis=0, dtype=np.float32)
        appearance = Appearance(unit(tokens), unit(np.sqrt(_histogram(sample(embedding.pixels, samples)))))
        maps, logits = prediction.maps[index], prediction.logits[index]
        sightings.append(
            Sighting(box, window, float(score), names, mask, maps, logits, bool(is_kept), samples, appearance)
        )
    return sightings


def _spread(mask: Floats) -> Floats:
    """N x 2 fractions of the mask, evenly over its surest cells."""
    totals = np.cumsum(np.square(np.square(mask.ravel().astype(float))) + 1e-30)
    # Even steps would line up with the rows.
    steps = (np.arange(_SAMPLES) + np.arange(1, _SAMPLES + 1) * 0.618 % 1) / _SAMPLES
    rows, columns = np.divmod(np.searchsorted(totals, steps * totals[-1]), mask.shape[1])
    return ((np.stack([columns, rows], axis=1) + 0.5) / mask.shape[::-1]).astype(np.float32)


def _histogram(colours: NDArray[Any]) -> Floats:
    """Of N x 3 colours. Each is shared between its nearest bins, so that a change of light moves little."""
    levels = colours[:, :, None] * np.float32((_COLOUR_LEVELS - 1) / 255)
    red, green, blue = np.maximum(1 - np.abs(levels - np.arange(_COLOUR_LEVELS, dtype=np.float32)), 0).swapaxes(0, 1)
    return (red.T @ (green[:, :, None] * blue[:, None]).reshape(len(colours), -1)).ravel()
