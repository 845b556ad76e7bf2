"""Finds where each action happens in photos without annotations, from their action and object names alone.

1. DINOv2-B's patches are translated into SigLIP's space, where words can score them.
2. Words say which patches are the object, and which of those are the action's part. Photos of people add what the
   object looks like where they touch it.
3. For each object and action, a linear discriminant is fitted to those rough maps over all the object's photos. Its
   maps keep what the photos agree on, and end where DINOv2's parts do.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.ndimage import uniform_filter
from scipy.special import expit, softmax

from affordant.datasets import Example, by_photo, spread
from affordant.grounding.vocabulary import SURROUNDINGS, PartTable, fit_translator, spoken, unit
from affordant.io.annotations.shapes import MaskArray
from affordant.io.images import read_square
from affordant.methods.base.grounding import GroundingData
from affordant.parallel import in_order, usable_cores
from affordant.runtime import siglip
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.encoder import Encoder, EncoderSpec, patch_tokens
from affordant.structures.arrays import Floats, resize_map
from affordant.training.features import FeatureCache

_TRANSLATOR_PHOTOS = 1000
_OBJECT_PHOTOS = 60  # to fit one object's discriminants
_PEOPLE_PHOTOS = 40  # for each action and object
_CONTACT_WEIGHT = 0.3
_RIDGE = 1 / 64
_MAP_SIDE = 112
_PART_PROMPTS = ("the {part} of a {name}", "a close-up photo of the {part} of a {name}", "{name} {part}")


def make_pseudo_labels(data: GroundingData, table: PartTable, size: int) -> list[Example]:
    """Examples with pseudo-labels, for the egocentric photos that have no annotation."""
    annotated = {each.photo_key for each in data.examples if each.annotation}
    photos = by_photo(each for each in data.examples if each.view == "egocentric")
    watched: dict[tuple[str, str], list[Example]] = defaultdict(list)
    for each in data.examples:
        if each.view == "exocentric" and each.action in data.actions:
            watched[each.action, each.object].append(each)
    watched = {key: spread(examples, _PEOPLE_PHOTOS) for key, examples in watched.items()}
    labeller = _Labeller(
        data, size, [group[0] for group in photos], [e for examples in watched.values() for e in examples]
    )
    contacts = {key: labeller.contact(examples) for key, examples in watched.items()}

    by_object = defaultdict(list)
    for group in photos:
        by_object[group[0].object].append(group)
    labelled = []
    for name, groups in data.track(by_object.items(), "Finding parts", len(by_object)):
        parts, own = table.get(name, {}), [group[0] for group in groups]
        # A knife that is filed under cut_with alone can still be held.
        filed = {each.action for group in groups for each in group}
        actions = sorted(filed.union(*parts.values()) & set(data.actions))
        touched = [
            contacts.get((action, name), sum(found for key, found in contacts.items() if key[0] == action))
            for action in actions
        ]
        if not actions or all(each.photo_key in annotated for each in own):
            continue
        weights = labeller.discriminants(spread(own, _OBJECT_PHOTOS), actions, parts, touched)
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
    def __init__(self, data: GroundingData, size: int, objects: Sequence[Example], people: Sequence[Example]) -> None:
        encoder, model = Encoder(EncoderSpec.of("dinov2-base", (12,)), ONE_THREAD), siglip.Siglip()
        dino = FeatureCache(data.features, encoder.name, encoder)
        dense = FeatureCache(data.features, "siglip", lambda pixels: model.patches(pixels).astype(np.float16))
        everything = [*objects, *people]
        paths = in_order(lambda each: dino.path(read_square(each.photo, size)), everything, usable_cores())
        tracked = data.track(paths, "Encoding with DINOv2-B", len(everything))
        self._paths = dict(zip((each.photo_key for each in everything), list(tracked), strict=True))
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

    def contact(self, people: Sequence[Example]) -> Floats:
        """The object's mean patch where it is next to a hand or a person."""
        total = np.float32(0)
        for example in people:
            patches = self.patches(example)
            choices = np.vstack([self._named(example), self._words(*SURROUNDINGS)])
            chances = softmax(150 * self._meanings(patches) @ choices.T, axis=1)
            thing, person = chances[:, 0], chances[:, -1] + chances[:, -2] / 2
            near = uniform_filter(person.reshape(round(len(person) ** 0.5), -1), 5, mode="constant").ravel()
            total = total + (thing * (thing > thing.max() / 2) * near) @ patches
        return unit(np.asarray(total))

    def discriminants(
        self,
        photos: Sequence[Example],
        actions: Sequence[str],
        parts: dict[str, set[str]],
        touched: Sequence[Floats | int],
    ) -> Floats:
        """Channels x actions, for one object."""
        directions = np.stack([self._direction(photos[0], action, parts) for action in actions], axis=1)
        moments: NDArray[Any] = np.zeros((1, 1), np.float32)
        mean = on_part = moments
        for example in photos:
            patches = self.patches(example)
            meanings = self._meanings(patches)
            lead = meanings @ self._named(example) - (meanings @ self._words(*SURROUNDINGS).T).max(axis=1)
            on_object = expit(12 * ((lead - lead.min()) / (np.ptp(lead) + 1e-9) - 0.65))
            contact = patches @ np.stack([np.broadcast_to(each, patches.shape[1]) for each in touched], axis=1)
            votes = _standardise(meanings @ directions, on_object) + _CONTACT_WEIGHT * _standardise(contact, on_object)
            rough = (expit(3 * _standardise(votes, on_object) - 2) * on_object[:, None]) ** 3
            moments = moments + patches.T @ patches / len(patches) / len(photos)
            mean = mean + patches.mean(axis=0) / len(photos)
            on_part = on_part + (rough / rough.sum(axis=0)).T @ patches / len(photos)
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
