"""An action's support set: sums for a linear discriminant on the frozen tokens, and what each example put in them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.grounding.few_shot.fingerprint import find_photo
from affordant.grounding.few_shot.targets import Targets, shares
from affordant.grounding.objects.candidates import Candidates
from affordant.grounding.vocabulary import unit
from affordant.runtime.encoder import EncoderSpec
from affordant.runtime.folder import ModelConfig
from affordant.runtime.preprocessing import PATCH, TOKEN_STEP
from affordant.structures.arrays import Floats

RANK = 8  # directions kept of the scatter within one example's annotated patches
OWNERS = 4  # objects of one photo that are kept
_TAP_GAINS = (0.7, 1.0)  # of the last two taps; earlier ones follow texture more than parts
_RIDGE = 6.0
# Cosines between prototypes: of one example under another precision or back end, and of two stored copies of it.
_SAME_PROTOTYPE, _COPY = 0.992, 0.9999


def channel_gains(encoder: EncoderSpec) -> Floats:
    """One for each of the tokens' last channels, which are those that few-shot learning reads."""
    return np.repeat(np.array(_TAP_GAINS[-len(encoder.taps) :], np.float32), encoder.width)


def owner_length(config: ModelConfig) -> int:
    """Of a row of `SupportExample.owners`."""
    return 2 * config.encoder.width + 1 + len(config.objects.names) if config.encoder and config.objects else 0


class Encoded(NamedTuple):
    """What the encoder and the untaught network make of one photo."""

    tokens: NDArray[np.int8]  # tokens x channels
    grid: tuple[int, int]  # the rows and columns of patches
    maps: NDArray[Any]  # as in `Prediction`, but fourth roots up to 255 with `candidates`: they are many, and faint
    logits: Floats
    fingerprint: Floats
    candidates: Candidates | None = None

    def inputs(self, *labels: int) -> dict[str, NDArray[Any]]:
        """For a stage after the network, as if that had only these of its labels."""
        maps, logits = self.maps[..., labels, :, :], self.logits[..., labels]
        return {
            "image": np.zeros((1, self.grid[0] * PATCH, self.grid[1] * PATCH, 3), np.uint8),  # read for its size
            "features": self.tokens[None],
            "maps": (maps / np.float32(255)) ** 4 if self.candidates else maps[None],
            "evidence": logits if self.candidates else logits[None],
            **(self.candidates._asdict() if self.candidates else {}),
        }

    def patches(self, channels: int = 0) -> Floats:
        """Rows x columns x all channels or the last ones, with unit variance."""
        rows, columns = self.grid
        return self.tokens[-rows * columns :, -channels:].reshape(rows, columns, -1) * np.float32(TOKEN_STEP)


class Summary(NamedTuple):
    """What is kept of one support example. It is enough to know it again, and to take its annotation out exactly."""

    fingerprint: Floats  # of the photo
    digest: NDArray[np.uint8]  # of the annotation
    scene: Floats  # the photo's class token
    prototype: Floats  # the mean patch on the part; zeros if the annotation is all negative
    factor: Floats  # (1 + RANK) x (channels + 1), whose Gram matrix is the annotation's share of the sums
    owners: Floats  # `OWNERS` rows, with repeats, as in `SupportExample`; empty if the model knows no objects
    is_missed: NDArray[np.bool_]  # a scalar, as in `SupportExample`
    kinship: Floats  # the mean of those in `SupportExample`

    @property
    def moments(self) -> Floats:
        return self.factor.T @ self.factor

    @property
    def weight(self) -> float:
        return float(self.factor[0, -1] ** 2)


class View(NamedTuple):
    """An example's object at another scale."""

    patches: Floats  # those on the object x channels, with their gains
    positive: Floats  # each one's share of the part
    negative: Floats  # and its weight as the rest of the object


@dataclass(frozen=True, eq=False)
class SupportExample:
    """One annotated photo, encoded. Its part weighs as much as the whole photo, however small it is."""

    name: str
    action: str
    encoded: Encoded
    targets: Targets
    gains: Floats
    # The rest are for a model that knows objects.
    views: tuple[View, ...] = ()
    # For each object that the part is on: the part's last tap, and the object's appearance and kind, as unit vectors.
    owners: Floats = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    is_missed: bool = False  # a part is on none of the objects that the model finds in the photo
    # For each such object and each of the base's actions, from 0 to 1: how far the part is that action's too.
    kinships: Floats = field(default_factory=lambda: np.zeros((0, 0), np.float32))

    def __or__(self, other: "SupportExample") -> "SupportExample":
        """Two annotations of one photo."""
        return replace(
            self,
            targets=self.targets | other.targets,
            views=self.views + other.views,
            owners=np.vstack([self.owners, other.owners]),
            is_missed=self.is_missed or other.is_missed,
            kinships=np.vstack([self.kinships, other.kinships]),
        )

    @property
    def digest(self) -> NDArray[np.uint8]:
        return self.targets.digest

    def photo_moments(self) -> Floats:
        """The share of the sums that doesn't depend on the annotation."""
        patches = self._patches()
        return patches.T @ patches / len(patches)

    @cached_property
    def summary(self) -> Summary:
        patches = np.vstack([self._patches(), *(_with_ones(each.patches) for each in self.views)])
        positive = shares(np.hstack([shares(self.targets.positive).ravel(), *(each.positive for each in self.views)]))
        rest = (each.negative / len(self.views) for each in self.views)
        weights = positive + np.hstack([self.targets.negative.ravel(), *rest])
        mean = shares(weights) @ patches
        counted = weights > 1e-3 * weights.max()
        scatter = (patches[counted] - mean) * np.sqrt(weights[counted, None])
        if len(scatter) <= len(mean):
            directions = np.linalg.eigh(scatter @ scatter.T)[1][:, -RANK:].T @ scatter
        else:  # the same, from the smaller matrix
            variances, axes = np.linalg.eigh(scatter.T @ scatter)
            directions = (axes * variances.clip(0) ** 0.5)[:, -RANK:].T
        factor = np.zeros((1 + RANK, len(mean)), np.float32)
        factor[0], factor[1 : 1 + len(directions), :-1] = mean * weights.sum() ** 0.5, directions[:, :-1]
        scene = self.encoded.tokens[0, -len(self.gains) :].astype(np.float32)
        owners = np.resize(self.owners, (OWNERS, self.owners.shape[1]))
        prototype, is_missed = positive @ patches[:, :-1], np.array(self.is_missed)
        kinship = self.kinships.sum(axis=0) / max(len(self.kinships), 1)
        return Summary(self.encoded.fingerprint, self.digest, scene, prototype, factor, owners, is_missed, kinship)

    def _patches(self) -> Floats:
        return _with_ones(self.encoded.patches(len(self.gains)).reshape(-1, len(self.gains)) * self.gains)


def _with_ones(patches: Floats) -> Floats:
    """A last channel of ones, whose moments are the mean and the weight."""
    return np.pad(patches, ((0, 0), (0, 1)), constant_values=1)


@dataclass(frozen=True, eq=False)
class SupportSet:
    """A photo is in it at most once."""

    moments: Floats  # (channels + 1) squared: weighted sums of the patches' outer products
    unnamed: Floats  # examples x channels: the prototypes of examples stored in format 1, which has no summaries
    summaries: tuple[Summary, ...] = ()

    @classmethod
    def empty(cls, channels: int) -> "SupportSet":
        return cls(np.zeros((channels + 1,) * 2, np.float32), np.zeros((0, channels), np.float32))

    @property
    def prototypes(self) -> Floats:
        """Examples x channels, for those that show the part."""
        return np.vstack([self.unnamed, *(each.prototype for each in self.summaries if each.prototype.any())])

    @property
    def missed_share(self) -> float:
        return sum(bool(each.is_missed) for each in self.summaries) / max(len(self.prototypes), 1)

    def including(self, example: SupportExample) -> "SupportSet":
        """`moments` is the very same array if the example was in the set already."""
        index = self._find(example)
        if index is None:
            return self._with_new_photo(example)
        if np.array_equal(self.summaries[index].digest, example.digest):
            return self
        old, new = self.summaries[index], example.summary
        summaries = (*self.summaries[:index], new, *self.summaries[index + 1 :])
        return replace(self, moments=self.moments - old.moments + new.moments, summaries=summaries)

    def without(self, example: SupportExample) -> "SupportSet":
        index = self._find(example)
        assert index is not None
        moments = self.moments - example.photo_moments() - self.summaries[index].moments
        return replace(self, moments=moments, summaries=self.summaries[:index] + self.summaries[index + 1 :])

    @cached_property
    def discriminant(self) -> tuple[Floats, float]:
        """Weights and bias that give the mean prototype 1, and the weighted mean of all patches 0."""
        moments = self.moments / self.moments[-1, -1]
        mean = moments[-1, :-1]
        covariance = moments[:-1, :-1] - np.outer(mean, mean)
        covariance[np.diag_indices_from(covariance)] += _RIDGE
        difference = self.prototypes.mean(axis=0) - mean
        weights = np.linalg.solve(covariance, difference)
        weights /= max(weights @ difference, 1e-3)
        return weights, -float(weights @ mean)

    def _find(self, example: SupportExample) -> int | None:
        return find_photo(example.encoded.fingerprint, [each.fingerprint for each in self.summaries])

    def _with_new_photo(self, example: SupportExample) -> "SupportSet":
        """Or with one of format 1, which is known by its prototype, and may have been counted several times."""
        summary, moments = example.summary, self.moments
        stored, copies = unit(self.unnamed), np.zeros(len(self.unnamed), bool)
        if (cosines := stored @ unit(summary.prototype)).max(initial=0) > _SAME_PROTOTYPE:
            copies = stored @ stored[cosines.argmax()] > _COPY
        if copies.sum() != 1:
            moments = moments + (1 - int(copies.sum())) * (example.photo_moments() + summary.moments)
        # A prototype doesn't show negative annotations. They are new if the sums have no weight left over for them.
        left_over = self.moments[-1, -1] - 2 * len(self.unnamed) - sum(1 + each.weight for each in self.summaries)
        if copies.any() and left_over < summary.weight - 1.01:
            positive = replace(example.targets, negative=np.zeros_like(example.targets.negative))
            change = summary.moments - replace(example, targets=positive).summary.moments
            moments = moments + int(copies.sum()) * change
        return SupportSet(moments, self.unnamed[~copies], (*self.summaries, summary))
