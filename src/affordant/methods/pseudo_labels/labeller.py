"""Finds where each action happens in photos without annotations, from their action and object names alone.

1. DINOv2-B's patches are translated into SigLIP's space, where words can score them.
2. Words say which patches are the object. Words and people's contacts then vote on which of those are the part.
3. For each object and action, a linear discriminant is fitted to those rough maps over all the object's photos. Its
   maps keep what the photos agree on, and end where DINOv2's parts do.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.special import expit

from affordant.datasets import Example, by_photo, spread
from affordant.grounding.vocabulary import SURROUNDINGS, fit_translator, spoken, unit
from affordant.io.annotations.shapes import MaskArray
from affordant.io.images import read_square
from affordant.methods.base.grounding import GroundingData
from affordant.methods.pseudo_labels.contacts import carry, views_in_clips, views_in_photos
from affordant.methods.pseudo_labels.settings import PseudoLabelSettings
from affordant.parallel import in_order, usable_cores
from affordant.runtime import siglip
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.encoder import Encoder, EncoderSpec, patch_tokens
from affordant.structures.arrays import Floats, resize_map
from affordant.training.features import FeatureCache

_TRANSLATOR_PHOTOS = 1000
_OBJECT_PHOTOS = 60  # to fit one object's discriminants
_PART_NAME_VOTES, _PHOTO_VOTES, _CLIP_VOTES = 3, 2, 1  # against one for the action's own words
_LEAST_ON_OBJECT = 0.1
_RIDGE = 1 / 64
_MAP_SIDE = 112
_PART_PROMPTS = ("the {part} of a {name}", "a close-up photo of the {part} of a {name}", "{name} {part}")


def make_pseudo_labels(data: GroundingData, settings: PseudoLabelSettings, size: int) -> list[Example]:
    """Examples with pseudo-labels, for the egocentric photos that have no annotation."""
    annotated = {each.photo_key for each in data.examples if each.annotation}
    photos = by_photo(each for each in data.examples if each.view == "egocentric")
    table, labeller = settings.parts(), _Labeller(data, settings, size, [group[0] for group in photos])

    by_object = defaultdict(list)
    for group in photos:
        by_object[group[0].object].append(group)
    labelled = []
    for name, groups in data.track(by_object.items(), "Finding parts", len(by_object)):
        parts, own = table.get(name, {}), [group[0] for group in groups]
        # A knife that is filed under cut_with alone can still be held.
        filed = {each.action for group in groups for each in group}
        actions = sorted(filed.union(*parts.values()) & set(data.actions))
        if not actions or all(each.photo_key in annotated for each in own):
            continue
        weights = labeller.discriminants(spread(own, _OBJECT_PHOTOS), actions, parts)
        for group in (group for group in groups if group[0].photo_key not in annotated):
            responses = (labeller.patches(group[0]) @ weights).T
            # Photos with no object name are of many things, so each keeps to its own actions.
            wanted = actions if name else {each.action for each in group}
            labelled += [
                replace(group[0], action=action, annotation=_as_mask(response, str(group[0].photo)))
                for action, response in zip(actions, responses, strict=True)
                if action in wanted
            ]
    return labelled


class _Labeller:
    def __init__(
        self, data: GroundingData, settings: PseudoLabelSettings, size: int, objects: Sequence[Example]
    ) -> None:
        encoder, model = Encoder(EncoderSpec.of("dinov2-base", (12,)), ONE_THREAD), siglip.Siglip()
        dino = FeatureCache(data.features, encoder.name, encoder)
        dense = FeatureCache(data.features, "siglip", lambda pixels: model.patches(pixels).astype(np.float16))
        self._contacts = [
            (_CLIP_VOTES, views_in_clips(data, Path(settings.clips), dino) if settings.clips else {}),
            (_PHOTO_VOTES, views_in_photos(data, settings, dino)),
        ]
        paths = in_order(lambda each: dino.path(read_square(each.photo, size)), objects, usable_cores())
        tracked = data.track(paths, "Encoding with DINOv2-B", len(objects))
        self._paths = dict(zip((each.photo_key for each in objects), list(tracked), strict=True))
        chosen = spread(objects, _TRANSLATOR_PHOTOS)
        # One library after the other: PyTorch's and NumPy's idle threads spin, and would halve each other's speed.
        targets = [
            dense.path(read_square(each.photo, siglip.SIZE))
            for each in data.track(chosen, "Encoding with SigLIP", len(chosen))
        ]
        self._translator = fit_translator(
            zip(map(self.patches, chosen), map(np.load, targets), strict=True), ridge=5e-3
        )
        self._words = cache(lambda *texts: model.words(texts))

    def patches(self, example: Example) -> Floats:
        return unit(patch_tokens(np.load(self._paths[example.photo_key])))

    def _meanings(self, patches: Floats) -> Floats:
        return unit(patches @ self._translator[:-1] + self._translator[-1])

    def _named(self, example: Example) -> Floats:
        return self._words(f"a {spoken(example.object) or 'thing'}")[0]

    def _on_object(self, example: Example, patches: Floats) -> Floats:
        meanings = self._meanings(patches)
        lead = meanings @ self._named(example) - (meanings @ self._words(*SURROUNDINGS).T).max(axis=1)
        share: Floats = expit(12 * ((lead - lead.min()) / (np.ptp(lead) + 1e-9) - 0.65))
        return share

    def _voters(
        self, example: Example, patches: Floats, action: str, parts: dict[str, set[str]]
    ) -> list[tuple[int, Floats]]:
        """Each one's weight, and its score for each patch."""
        is_named = any(action in actions for actions in parts.values())
        words = self._meanings(patches) @ self._direction(example, action, parts)
        touched = [(votes, carry(views[action], patches)) for votes, views in self._contacts if action in views]
        return [(_PART_NAME_VOTES if is_named else 1, words), *touched]

    def discriminants(self, photos: Sequence[Example], actions: Sequence[str], parts: dict[str, set[str]]) -> Floats:
        """Channels x actions, for one object."""
        moments: NDArray[Any] = np.zeros((1, 1), np.float32)
        mean, own, shares = moments, [], []
        for example in photos:
            patches = self.patches(example)
            moments = moments + patches.T @ patches / len(patches) / len(photos)
            mean = mean + patches.mean(axis=0) / len(photos)
            share = self._on_object(example, patches)
            kept = share >= min(_LEAST_ON_OBJECT, share.max())
            own.append(patches[kept])
            shares.append(share[kept])
        # All photos at once, so that each view is read once.
        patches, ends = np.concatenate(own), np.cumsum([len(each) for each in own])
        on_part = np.zeros((len(actions), patches.shape[1]), np.float32)
        for row, action in zip(on_part, actions, strict=True):
            weights, scores = zip(*self._voters(photos[0], patches, action, parts), strict=True)
            for each, share, votes in zip(own, shares, np.split(np.stack(scores, axis=1), ends[:-1]), strict=True):
                rough = (expit(3 * _standardise(_standardise(votes, share) @ weights, share) - 2) * share) ** 3
                row += rough / rough.sum() @ each / len(photos)
        covariance = moments - mean.T @ mean + _RIDGE * np.eye(len(moments))
        return linalg.solve(covariance, (on_part - mean).T, assume_a="pos").astype(np.float32)

    def _direction(self, example: Example, action: str, parts: dict[str, set[str]]) -> NDArray[Any]:
        """In SigLIP's space: towards the action's part, and away from the rest of the object."""
        name = spoken(example.object) or "thing"
        own = [action in actions for actions in parts.values()]
        if any(own):
            prompts = [prompt.format(part=part, name=name) for part in parts for prompt in _PART_PROMPTS]
            named = unit(self._words(*prompts).reshape(len(parts), len(_PART_PROMPTS), -1).sum(axis=1))
            return named[own].mean(axis=0) - (self._named(example) if all(own) else named.mean(axis=0))
        described, bare = self._words(f"the part of a {name} to {spoken(action)}", spoken(action))
        return unit(described - self._named(example)) + unit(bare - self._words(*SURROUNDINGS).mean(axis=0)) / 3


def _standardise(values: NDArray[Any], on_object: Floats) -> NDArray[Any]:
    centred = values - np.average(values, axis=0, weights=on_object)
    return centred / np.sqrt(np.average(centred**2, axis=0, weights=on_object) + 1e-12)


def _as_mask(response: Floats, name: str) -> MaskArray:
    fine = resize_map(response.reshape(round(len(response) ** 0.5), -1), (_MAP_SIDE, _MAP_SIDE), cubic=True)
    top = np.quantile(fine, 0.998)
    return MaskArray((255 * expit(12 * (fine - top) / (top - fine.mean() + 1e-9) + 3.5)).astype(np.uint8), name)
