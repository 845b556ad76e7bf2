"""Training pictures with dense targets: crops, turns and mosaics of photos and empty surfaces."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from affordant.datasets import Example, by_photo
from affordant.datasets.impossible import Impossible, refused_actions
from affordant.io.annotations.shapes import Annotation, MaskArray, Shapes
from affordant.io.images import read_photo
from affordant.structures.arrays import Box, Pixels, Size
from affordant.training.empty_scenes import painted_surface, plain_patch
from affordant.training.targets import FULL, UNKNOWN

_EMPTY_SHARE = 0.08
_MOSAIC_SHARE = 0.25
# How often a photo is drawn, beside one that leads: if it has only pseudo-labels or none, and if it shows people.
_WEAK_WEIGHT, _PEOPLE_WEIGHT = 0.2, 0.08
_RARITY = -0.3  # common kinds of photo still come up more often than rare ones, but less than in proportion


@dataclass(frozen=True)
class PhotoLabels:
    """All that is known of one photo. Actions are indices."""

    photo: Path
    object: str
    annotations: dict[int, Annotation]
    offers: frozenset[int]
    cannot: frozenset[int]
    shows_people: bool

    @property
    def has_pseudo_labels(self) -> bool:
        return any(isinstance(annotation, MaskArray) for annotation in self.annotations.values())


@dataclass(frozen=True)
class Picture:
    image: Pixels
    targets: NDArray[np.int8]  # actions x side x side, from 0 to FULL, or UNKNOWN
    offers: NDArray[np.int8]  # for each action 1, 0 or UNKNOWN


def label_photos(examples: Sequence[Example], actions: Sequence[str], impossible: Impossible) -> list[PhotoLabels]:
    """Join the examples of each photo. What one chair is filed under, every chair is taken to offer."""
    index = {action: position for position, action in enumerate(actions)}
    object_offers: dict[str, set[str]] = defaultdict(set)
    for example in examples:
        object_offers[example.object].add(example.action)
    photos = []
    for group in by_photo(examples):
        objects = {example.object for example in group}
        offers = {example.action for example in group}.union(*(object_offers[name] for name in objects if name))
        cannot = refused_actions(impossible, group) - offers
        annotations = {
            index[each.action]: each.annotation for each in group if each.annotation and each.action in index
        }
        offered, refused = (frozenset(index[name] for name in names if name in index) for names in (offers, cannot))
        shows_people = group[0].view == "exocentric"
        if shows_people:  # the object is tiny here, so a positive would teach that people offer the action
            offered = frozenset()
        photos.append(PhotoLabels(group[0].photo, group[0].object, annotations, offered, refused, shows_people))
    return photos


class Mosaics:
    def __init__(self, photos: Sequence[PhotoLabels], action_count: int, size: int, side: int) -> None:
        """Pictures are `size` pixels square, and their targets `side` cells."""
        self._photos, self._action_count, self._size, self._side = photos, action_count, size, side
        # Photos with a dataset's own annotations lead, or those with pseudo-labels if there are none.
        leading = [bool(each.annotations) and not each.has_pseudo_labels for each in photos]
        self.leading = leading if any(leading) else [bool(each.annotations) for each in photos]
        kinds = [(each.object, leads, each.shows_people) for each, leads in zip(photos, self.leading, strict=True)]
        counts = Counter(kinds)
        weights = np.array([counts[kind] ** _RARITY * _weight(*kind[1:]) for kind in kinds])
        self._chances = weights / weights.sum()

    def make(self, random: np.random.Generator) -> Picture:
        image = Image.new("RGB", (self._size, self._size))
        targets = np.empty((self._action_count, self._side, self._side), np.int8)
        offers = []
        is_mosaic = random.random() < _MOSAIC_SHARE
        splits = [(1, 1), (1, 1), (0, 1), (1, 0)][random.integers(4)] if is_mosaic else (0, 0)
        # Even cells begin on whole pixels.
        cuts = [[0, *[2 * round(random.uniform(0.35, 0.65) * self._side / 2)] * on, self._side] for on in splits]
        for (left, right), (top, bottom) in product(*map(pairwise, cuts)):
            x0, y0, x1, y1 = (round(cell * self._size / self._side) for cell in (left, top, right, bottom))
            tile = self._tile((x1 - x0, y1 - y0), (right - left, bottom - top), is_mosaic, random)
            image.paste(_recolour(Image.fromarray(tile.image), random), (x0, y0))
            targets[:, top:bottom, left:right] = tile.targets
            offers.append(tile.offers)
        stacked = np.stack(offers)
        return Picture(np.asarray(image), targets, np.where(stacked.max(0) == 1, 1, stacked.min(0)).astype(np.int8))

    def _tile(self, size: Size, cells: Size, in_mosaic: bool, random: np.random.Generator) -> Picture:
        labels = self._photos[random.choice(len(self._photos), p=self._chances)]
        photo = read_photo(labels.photo, min_side=2 * self._size)
        targets = np.zeros((self._action_count, cells[1], cells[0]), np.int8)
        offers = np.zeros(self._action_count, np.int8)
        if random.random() < _EMPTY_SHARE * (2 if in_mosaic else 1):
            is_painted = random.random() < 0.5
            empty = painted_surface(size, random) if is_painted else plain_patch(photo.decoded, random).resize(size)
            return Picture(np.asarray(empty), targets, offers)

        picture = photo.decoded
        masks = {action: Image.fromarray(each.render(picture.size)) for action, each in labels.annotations.items()}
        # A box round a turned part would mostly cover background, and boxed photos are whole rooms.
        is_boxed = any(isinstance(each, Shapes) and each.boxes for each in labels.annotations.values())
        zoom = _zoom(labels, is_boxed, in_mosaic, random)
        warp = _Warp.draw(picture.size, list(masks.values()), zoom, not is_boxed, random)
        border = np.median(np.asarray(picture.resize((8, 8)))[[0, -1]], axis=(0, 1)).astype(int)
        image = warp.apply(picture, size, tuple(border.tolist()))

        for action in set(range(self._action_count)) - labels.cannot:
            targets[action], offers[action] = (UNKNOWN, 1 if action in labels.offers else UNKNOWN)
        for action, mask in masks.items():
            targets[action] = np.asarray(warp.apply(mask, cells, 0)).clip(0, 1) * FULL + 0.5
            if targets[action].max() < FULL / 3:  # the part fell outside the crop
                targets[action], offers[action] = UNKNOWN, UNKNOWN
        return Picture(np.asarray(image), targets, offers)


def _weight(leads: bool, shows_people: bool) -> float:
    return 1 if leads else _PEOPLE_WEIGHT if shows_people else _WEAK_WEIGHT


def _zoom(labels: PhotoLabels, is_boxed: bool, in_mosaic: bool, random: np.random.Generator) -> float:
    """A crop's side as a share of the photo's."""
    # Details of busy photos (a face, a lawn) are the only real examples of things that offer little.
    if labels.shows_people and random.random() < 0.7:
        return random.uniform(0.25, 0.6)
    if not in_mosaic and random.random() < 0.25:
        return 1.0
    if is_boxed:
        return random.uniform(0.35, 0.6 if in_mosaic else 1.0)
    return random.uniform(0.5 if labels.annotations else 0.85, 1.0 if in_mosaic else 1.25)


@dataclass(frozen=True)
class _Warp:
    """One geometric change, applied alike to a photo and its masks."""

    window: Box  # may reach past the photo
    mirror: bool
    quarter_turns: int
    tilt: float

    @classmethod
    def draw(
        cls, size: Size, masks: Sequence[Image.Image], zoom: float, may_turn: bool, random: np.random.Generator
    ) -> "_Warp":
        whole = np.array(size)
        extent = np.maximum(whole * zoom * np.exp(random.normal(0, 0.1, 2)), 1)
        corner = random.random(2) * (whole - extent)
        marked = np.argwhere(np.asarray(masks[int(random.integers(len(masks)))]) > 0.5) if masks else np.empty(0)
        if len(marked) and zoom < 1:  # keep a marked pixel in view
            around = random.choice(marked)[::-1] - extent * random.uniform(0.2, 0.8, 2)
            corner = np.clip(around, np.minimum(0, whole - extent), np.maximum(0, whole - extent))
        left, top = corner.round().astype(int).tolist()
        window = (left, top, left + round(extent[0]), top + round(extent[1]))
        turns = int(random.integers(1, 4)) if may_turn and random.random() < 0.2 else 0
        tilt = random.uniform(-30, 30) if may_turn and random.random() < 0.35 else 0.0
        return cls(window, random.random() < 0.5, turns, tilt)

    def apply(self, image: Image.Image, size: Size, fill: int | tuple[int, ...]) -> Image.Image:
        left, top, right, bottom = self.window
        if self.tilt:
            centre = ((left + right) / 2, (top + bottom) / 2)
            image = image.rotate(self.tilt, Image.Resampling.BILINEAR, center=centre, fillcolor=fill)
        cropped = Image.new(image.mode, (right - left, bottom - top), fill)
        cropped.paste(image, (-left, -top))
        turned = cropped.rotate(90 * self.quarter_turns, expand=True).resize(size, Image.Resampling.BILINEAR)
        return ImageOps.mirror(turned) if self.mirror else turned


def _recolour(image: Image.Image, random: np.random.Generator) -> Image.Image:
    if random.random() < 0.15:
        bands = image.split()
        image = Image.merge("RGB", [bands[index] for index in random.permutation(3)])
    if random.random() < 0.6:
        image = ImageEnhance.Brightness(image).enhance(random.uniform(0.65, 1.25))
        image = ImageEnhance.Contrast(image).enhance(random.uniform(0.7, 1.25))
    if random.random() < 0.1:
        image = image.filter(ImageFilter.GaussianBlur(random.uniform(0.4, 1.3)))
    return image.convert("L").convert("RGB") if random.random() < 0.12 else image
