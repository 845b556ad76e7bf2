"""Where people touch things, in photos and clips, and how that is carried to a photo of the thing alone.

The touched part is mostly hidden. But a handle's patches are still most like those where a thing enters a hand, and a
seat's like those under a person. So each patch is matched into many views, and scored by how near the touch it lands.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter

from affordant.datasets import Example, by_photo, spread
from affordant.demonstrations import Demonstration, find_demonstrations
from affordant.errors import DatasetError, InputError
from affordant.grounding.vocabulary import unit
from affordant.interaction.hand_tracker import find_hands
from affordant.interaction.observer import Observer
from affordant.io.clips import find_clips
from affordant.io.images import read_photo
from affordant.methods.base.grounding import GroundingData
from affordant.methods.pseudo_labels.settings import PseudoLabelSettings
from affordant.parallel import in_order, usable_cores
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.encoder import patch_tokens
from affordant.runtime.preprocessing import PATCH
from affordant.structures.arrays import Box, Floats, Pixels, Size, resize_map
from affordant.structures.names import normalise
from affordant.structures.photo import Photo
from affordant.training.features import FeatureCache

log = logging.getLogger(__name__)

GRID = 16  # patches along a view's side
_PHOTOS_PER_OBJECT, _PHOTOS_PER_ACTION = 40, 200
_HANDS_PER_PHOTO = 2
_HANDS_ACROSS, _OBJECTS_ACROSS = 3, 1.5  # the side of a crop
_LEAST_SIDE = 64  # pixels
_REACH = 2  # patches


class Crop(NamedTuple):
    pixels: Pixels
    nearness: Floats  # GRID x GRID: how near the touch each patch is


class View(NamedTuple):
    tokens: Path  # of a crop
    nearness: Floats


Views: TypeAlias = dict[str, list[View]]  # by action
_Cropper: TypeAlias = Callable[[Photo, Floats], Iterator[Crop]]  # from a photo and the hand model's maps of it


def carry(views: Sequence[View], patches: Floats) -> Floats:
    """For each of N x channels patches: the mean nearness of its best match in each view."""
    total = np.zeros(len(patches), np.float32)
    for view in views:
        total += view.nearness.ravel()[(patches @ unit(patch_tokens(np.load(view.tokens))).T).argmax(axis=1)]
    return total / np.float32(len(views))


def views_in_photos(data: GroundingData, settings: PseudoLabelSettings, features: FeatureCache) -> Views:
    """An action's photos serve for all objects: a fork is held much as a knife is."""
    touches = ((settings.by_hand, round_hands), (settings.by_body, under_body), (settings.by_back, beside_body))
    croppers: dict[str, _Cropper] = {normalise(action): cropper for actions, cropper in touches for action in actions}
    filed: dict[str, dict[str, list[Example]]] = defaultdict(lambda: defaultdict(list))
    for each in data.examples:
        if each.view == "exocentric" and each.action in data.actions:
            filed[each.action][each.object].append(each)
    if untouched := sorted(filed.keys() - croppers.keys()):
        log.info("Only words place %s: they are not among by_hand, by_body or by_back.", ", ".join(untouched))
    chosen = {
        action: spread(
            [each for own in objects.values() for each in spread(own, _PHOTOS_PER_OBJECT)], _PHOTOS_PER_ACTION
        )
        for action, objects in filed.items()
        if action in croppers
    }
    if not chosen:
        return {}
    find_people = Observer(ONE_THREAD).find_hands

    def look(group: Sequence[Example]) -> list[tuple[str, View]]:
        photo = read_photo(group[0].photo, min_side=2 * GRID * PATCH)
        maps = find_people(np.asarray(photo.decoded))
        return [(each.action, _stored(crop, features)) for each in group for crop in croppers[each.action](photo, maps)]

    photos = by_photo(each for examples in chosen.values() for each in examples)
    views: Views = defaultdict(list)
    for found in data.track(in_order(look, photos, usable_cores()), "Finding contacts in photos", len(photos)):
        for action, view in found:
            views[action].append(view)
    if empty := sorted(chosen.keys() - views.keys()):
        log.warning("No hand or person was found in the exocentric photos of %s.", ", ".join(empty))
    return dict(views)


def views_in_clips(data: GroundingData, folder: Path, features: FeatureCache) -> Views:
    """Each contact, on a frame from before the hand covered it. A clip that shows none is named and skipped."""
    clips = [(normalise(clip.name.partition("/")[0]), clip) for clip in find_clips(folder)]
    for action, clip in clips:
        if action not in data.actions:
            raise DatasetError(f"{clip.depth}: is in no action's folder. The actions are: {', '.join(data.actions)}")
    observer, views = Observer(), defaultdict[str, list[View]](list)
    for action, clip in data.track(clips, "Finding contacts in clips", len(clips)):
        try:
            contacts = find_demonstrations(clip, observer=observer)
        except InputError as error:
            log.warning("Skipped %s", error)
        else:
            views[action] += [_stored(round_contact(each), features) for each in contacts]
    return dict(views)


def round_hands(photo: Photo, maps: Floats) -> Iterator[Crop]:
    """What a hand holds is often a few patches of the whole photo, so each is looked at closely."""
    scale = np.tile(np.divide(maps.shape[1::-1], photo.size), 2)
    for hand in find_hands(maps, photo.size)[:_HANDS_PER_PHOTO]:
        box = _square(hand.grip, _HANDS_ACROSS * hand.size, photo.size)
        left, top, right, bottom = (scale * box + (0, 0, 0.999, 0.999)).astype(int)
        yield Crop(_pixels(photo, box), gaussian_filter(_by_patch(maps[top:bottom, left:right, 1]), _REACH))


def under_body(photo: Photo, maps: Floats) -> Iterator[Crop]:
    if (person := _by_patch(maps[..., 0])).max() > 0.5:
        yield Crop(_pixels(photo), gaussian_filter(person, _REACH / 2))


def beside_body(photo: Photo, maps: Floats) -> Iterator[Crop]:
    if (person := _by_patch(maps[..., 0])).max() > 0.5:
        yield Crop(_pixels(photo), gaussian_filter(person, (0, _REACH)) * (1 - person))


def round_contact(contact: Demonstration) -> Crop:
    corners = np.reshape(contact.box, (2, 2))
    box = _square(corners.mean(axis=0), _OBJECTS_ACROSS * np.ptp(corners, axis=0).max(), contact.photo.size)
    x, y = np.subtract(contact.point, box[:2]) * GRID / (box[2] - box[0])
    centres = np.arange(GRID) + 0.5
    nearness = np.exp(-((centres - x) ** 2 + (centres[:, None] - y) ** 2) / (2 * _REACH**2))
    return Crop(_pixels(read_photo(contact.photo), box), nearness.astype(np.float32))


def _square(centre: ArrayLike, side: float, size: Size) -> Box:
    """Moved, and shrunk if need be, to lie within the photo."""
    side = int(min(max(side, _LEAST_SIDE), *size))
    left, top = np.clip(np.subtract(centre, side / 2), 0, np.subtract(size, side)).astype(int).tolist()
    return left, top, left + side, top + side


def _pixels(photo: Photo, box: Box | None = None) -> Pixels:
    return photo.resized((GRID * PATCH, GRID * PATCH), box)


def _by_patch(cells: Floats) -> Floats:
    return resize_map(cells, (GRID, GRID))


def _stored(crop: Crop, features: FeatureCache) -> View:
    return View(features.path(crop.pixels), crop.nearness)
