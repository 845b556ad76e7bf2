"""For a model that knows objects: the object that an annotation is on, seen again at other scales."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from affordant.errors import InputError
from affordant.grounding.few_shot.box_graph import description_graph
from affordant.grounding.few_shot.fingerprint import fingerprint
from affordant.grounding.few_shot.naming import SAME_OBJECT, Exemplars, NameExample
from affordant.grounding.few_shot.support import Encoded, SupportExample, View, owner_length
from affordant.grounding.few_shot.targets import WHOLE, Targets, regrid, shares
from affordant.grounding.objects.candidates import Candidates
from affordant.grounding.predictor import Embedding, Predictor
from affordant.grounding.vocabulary import unit
from affordant.io.annotations.shapes import Annotation, Extent, Shapes
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.preprocessing import PATCH
from affordant.structures.arrays import Floats, fit_within
from affordant.structures.boxes import areas, fractions_of, intersections, ious
from affordant.structures.mask import label_components
from affordant.structures.photo import Photo

LOOKS = (256, 64)  # patches of the views round an object, in which it spans about ten and five
REST_WEIGHT = 1.0  # of the rest of the object, as what is not the part
_CONTEXT = 1.6  # a view's side, in those of its object
_CLOSE_UP = 0.5  # a view with this share of the photo's area is no closer than the photo
_PART_CONTEXT, _NEAR = 8, 0.3  # without an object, a view's side: in those of the part, or of the photo for a click
_MOST_AREAS = 6  # of one photo, that get views of their own
_MOST_OBJECTS = 64
_ON_OBJECT = 0.25  # the mean level of a mask under an annotation
_SPOT_SIDE = 224
_LOOKS_KEPT = 48  # of under half a megabyte each, as a rule


class Spot(NamedTuple):
    """One click, shape or piece of a mask."""

    extent: Extent
    places: Floats  # N x (x, y) on it, as fractions of the photo


class Viewer:
    def __init__(self, base: Predictor) -> None:
        assert base.config.encoder
        self._base, self._width = base, base.config.encoder.width
        # Each click on the page comes with the photo's earlier ones, whose objects have been seen already.
        self._latest: dict[tuple[object, ...], Encoded] = {}
        self._describer = Session(description_graph(self._width).SerializeToString(), base.name, ONE_THREAD)

    def look(self, photo: Photo, whole: Encoded, extent: Extent, patches: int, box: Floats | None = None) -> Encoded:
        """`extent` of the photo, with the detector's boxes or else this one. Both are fractions of the photo."""
        key = whole.fingerprint.tobytes(), photo.size, extent, patches, box is None or box.tobytes()
        if (seen := self._latest.pop(key, None)) is None:
            embedding = self._base.embed(photo, _in_pixels(extent, photo), [patches])
            seen = encode(self._base, embedding, None if box is None else fractions_of(box, extent).clip(0, 1))
        self._latest = dict([*self._latest.items(), (key, seen)][-_LOOKS_KEPT:])
        return seen

    def describe(self, encoded: Encoded, index: int | slice = 0) -> tuple[Floats, Floats]:
        """A box's appearance and kind."""
        described = self._describer.run(**encoded.inputs(0))
        return described["appearance"][index], described["kind"][index]

    def object_at(self, photo: Photo, encoded: Encoded, spot: Spot) -> Floats:
        """The box of what the spot is on: as found in the photo, or from closer, or else just what is round it."""
        if (index := owner(encoded, spot)) is not None:
            assert encoded.candidates
            return encoded.candidates.boxes[index]
        near = _round(spot, photo)
        start, end = np.reshape(near, (2, 2))
        closer = self.look(photo, encoded, near, LOOKS[0])
        assert closer.candidates
        index = owner(closer, spot._replace(places=(spot.places - start) / (end - start)))
        if index is None:
            return np.array(near, np.float32)
        return (start + closer.candidates.boxes[index].reshape(2, 2) * (end - start)).ravel().astype(np.float32)

    def views(self, photo: Photo, whole: Encoded, box: Floats) -> tuple[Extent, list[Encoded]]:
        """What is round an object, and that at each of `LOOKS`, decoded for its box alone."""
        extent = _square(box, _CONTEXT, photo)
        return extent, [self.look(photo, whole, extent, patches, box) for patches in LOOKS]

    def with_views(self, example: SupportExample, photo: Photo, annotations: Sequence[Annotation]) -> SupportExample:
        """A click spreads in the view that shows its object best, and every view then has the same part."""
        encoded, found, channels = example.encoded, spots(photo, annotations), len(example.gains)
        unclicked = [replace(each, points=()) if isinstance(each, Shapes) else each for each in annotations]
        positive = Targets.within(photo, encoded.patches(), unclicked).positive
        views, owners, kinships, seen = [], [], [], set()
        for spot in found:
            box = self.object_at(photo, encoded, spot)
            if (key := box.tobytes()) in seen:
                continue
            seen.add(key)
            extent, looks = self.views(photo, encoded, box)
            focus, best = (WHOLE, encoded) if areas(np.array(extent)) > _CLOSE_UP else (extent, looks[0])
            part = Targets.within(photo, best.patches(), annotations, focus).positive
            positive = np.maximum(positive, _peaked(regrid(part, focus, WHOLE, encoded.grid)))
            descriptions = [self.describe(each) for each in looks]
            kinships.append(self._kinship(looks[0], regrid(part, focus, extent, looks[0].grid)))
            for each in looks:
                assert each.candidates
                on_part = regrid(part, focus, extent, each.grid)
                on_object = regrid(each.candidates.masks[0], tuple(each.candidates.windows[0]), WHOLE, each.grid)
                rest = on_object * (1 - _peaked(on_part))
                # What is left of an object that is all marked is only its edge.
                weight = REST_WEIGHT * min(1.0, 2 * rest.sum() / max(on_object.sum(), 1e-9))
                positive_shares, rest_shares = shares(_peaked(on_part) ** 2).ravel(), weight * shares(rest).ravel()
                counts = positive_shares + rest_shares > 1e-4
                patches = each.patches(channels).reshape(-1, channels)[counts] * example.gains
                views.append(View(patches, positive_shares[counts], rest_shares[counts]))
            if (index := owner(encoded, spot)) is not None:
                descriptions.append(self.describe(encoded, index))
            prototypes = [each.positive @ each.patches[:, -self._width :] for each in views[-len(looks) :]]
            owners.append(np.hstack([unit(np.sum(x, axis=0)) for x in (prototypes, *zip(*descriptions, strict=True))]))
        negative = example.targets.negative * (1 - positive)
        return replace(
            example,
            targets=replace(example.targets, positive=positive, negative=negative),
            views=tuple(views),
            owners=np.array(owners, np.float32).reshape(-1, owner_length(self._base.config)),
            is_missed=any(owner(encoded, spot) is None for spot in found),
            kinships=np.array(kinships, np.float32).reshape(-1, len(self._base.actions)),
        )

    def _kinship(self, view: Encoded, part: Floats) -> Floats:
        """For each action that the view's object offers: its heat on the part, less that on the rest of the object."""
        assert view.candidates
        window, maps = tuple(view.candidates.windows[0]), view.inputs(*range(len(self._base.actions)))["maps"][0]
        on_object, *heats = (_peaked(regrid(x, window, WHOLE, view.grid)) for x in (view.candidates.masks[0], *maps))
        contrast = shares(_peaked(part) ** 2) - shares(on_object * (1 - _peaked(part)))
        return np.tensordot(heats, contrast).clip(0) * self._base.config.calibration.score(view.logits[0])

    def named(self, photo: Photo, encoded: Encoded, name: str, annotations: Sequence[Annotation]) -> NameExample:
        """Each shape is an object, and so is what each click is on. The photo's other objects don't have the name."""
        candidates, digest = encoded.candidates, Targets.of(photo, encoded.patches(), annotations).digest
        assert candidates
        if not (found := spots(photo, annotations, _MOST_OBJECTS)):
            raise InputError(f"{photo.name}: all of its clicks for {name!r} are negative; mark the object too")
        is_click = [spot.extent[:2] == spot.extent[2:] for spot in found]
        each_box = [self.object_at(photo, encoded, x) if c else x.extent for x, c in zip(found, is_click, strict=True)]
        boxes = np.unique(np.array(each_box, np.float32), axis=0)
        rows = [self.describe(view) for box in boxes[:_MOST_AREAS] for view in self.views(photo, encoded, box)[1]]
        overlaps = ious(boxes, candidates.boxes)
        is_same = (overlaps > SAME_OBJECT) & (overlaps == overlaps.max(axis=1, keepdims=True))
        is_piece = intersections(boxes, candidates.boxes) > 0.5 * areas(candidates.boxes)
        is_other = candidates.kept & ~(is_piece | (overlaps > SAME_OBJECT)).any(axis=0)
        order = [*np.flatnonzero(is_same.any(axis=0)), *np.flatnonzero(is_other)]
        appearances, kinds = (
            np.vstack([*own, everyone[order]])
            for own, everyone in zip(zip(*rows, strict=True), self.describe(encoded, slice(None)), strict=True)
        )
        has_name = np.arange(len(kinds)) < len(kinds) - is_other.sum()
        is_missed = np.zeros_like(has_name)
        is_missed[: len(rows)] = np.repeat(~(is_same & candidates.kept).any(axis=1)[:_MOST_AREAS], len(LOOKS))
        exemplars = Exemplars(encoded.fingerprint, digest, appearances, kinds, has_name, is_missed)
        return NameExample(photo.name, name, encoded, annotations, boxes, exemplars)


def encode(base: Predictor, embedding: Embedding, boxes: Floats | None = None) -> Encoded:
    (maps, logits, candidates), (height, width, _) = base.decode(embedding, boxes), embedding.pixels.shape
    stored = np.rint(np.sqrt(np.sqrt(maps)) * 255).astype(np.uint8) if candidates else maps
    grid = height // PATCH, width // PATCH
    return Encoded(embedding.tokens, grid, stored, logits, fingerprint(embedding.pixels), candidates)


def spots(photo: Photo, annotations: Sequence[Annotation], most_areas: int = _MOST_AREAS) -> list[Spot]:
    """Every click, and the largest shapes and pieces of masks."""
    size, clicks, found = fit_within(photo.size, _SPOT_SIDE), [], []
    for each in annotations:
        if isinstance(each, Shapes):
            clicks += [Spot((*point, *point), np.array([point], np.float32)) for point in each.points]
            shapes = [
                *(Shapes(boxes=(box,)) for box in each.boxes),
                *(Shapes(polygons=(polygon,)) for polygon in each.polygons),
                *(Shapes(bitmaps=(bitmap,)) for bitmap in each.bitmaps),
            ]
            found += [Spot(shape.extent(), places) for shape in shapes if len(places := _places(shape.render(size)))]
        else:
            mask = each.render(size)
            pieces, count = label_components(mask > mask.max() / 2)
            largest = 1 + np.argsort(-np.bincount(pieces.ravel(), minlength=count + 1)[1:])[:most_areas]
            for places in (_places(pieces == piece) for piece in largest):
                edges = np.hstack(
                    [places.min(axis=0) - np.divide(0.5, size), places.max(axis=0) + np.divide(0.5, size)]
                )
                found.append(Spot(tuple(edges.tolist()), places))
    return clicks + sorted(found, key=lambda spot: -len(spot.places))[:most_areas]


def owner(encoded: Encoded, spot: Spot) -> int | None:
    """The smallest of the objects found that has the spot about as well as any."""
    candidates = encoded.candidates
    assert candidates
    levels = _levels(candidates, spot.places) * candidates.kept
    if levels.max() < _ON_OBJECT:
        return None
    return int(np.where(levels > 0.7 * levels.max(), areas(candidates.boxes), np.inf).argmin())


def _levels(candidates: Candidates, places: Floats) -> Floats:
    """Each mask's mean under the places."""
    start, end = candidates.windows[:, None, :2], candidates.windows[:, None, 2:]
    within, sides = (places - start) / (end - start), np.array(candidates.masks.shape[:0:-1])
    columns, rows = (within * sides).astype(int).clip(0, sides - 1).transpose(2, 0, 1)
    levels = candidates.masks[np.arange(len(start))[:, None], rows, columns]
    return (levels * ((within >= 0) & (within <= 1)).all(axis=2)).mean(axis=1)


def _places(mask: np.ndarray) -> Floats:
    return ((np.argwhere(mask > mask.max() / 2)[:, ::-1] + 0.5) / mask.shape[::-1]).astype(np.float32)


def _peaked(grid: Floats) -> Floats:
    return grid / max(float(grid.max()), 1e-9)


def _round(spot: Spot, photo: Photo) -> Extent:
    box = np.array(spot.extent, np.float32)
    if (box[2:] > box[:2]).any():
        return _square(box, _PART_CONTEXT, photo)
    return _square(box + np.array([-0.5, -0.5, 0.5, 0.5], np.float32) * _NEAR, 1, photo)


def _square(box: Floats, context: float, photo: Photo) -> Extent:
    """As square as the photo allows, round the box's middle, in whole pixels."""
    first, last = box.reshape(2, 2) * photo.size
    sides = np.minimum(max(round(context * (last - first).max()), 2 * PATCH), photo.size)
    corner = np.clip(np.rint((first + last - sides) / 2), 0, photo.size - sides)
    return tuple((np.array([corner, corner + sides]) / photo.size).ravel().tolist())


def _in_pixels(extent: Extent, photo: Photo) -> tuple[int, int, int, int]:
    return tuple(np.rint(np.multiply(extent, photo.size * 2)).astype(int).tolist())
