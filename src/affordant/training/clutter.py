"""Training pictures with exact labels: crops and mosaics of labelled photos, with objects from others pasted in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from affordant.structures.arrays import Box, Size
from affordant.structures.mask import bounds
from affordant.training.empty_scenes import painted_surface
from affordant.training.rasters import BACKGROUND, FIRST_OBJECT, IGNORED, MAX_OBJECTS, UNKNOWN, Objects, Raster

_GRIDS = ((2, 1), (1, 2), (2, 2), (2, 2), (3, 2), (3, 3))


class Clutter:
    """`weights` says how often each photo is drawn. `movable` are the kinds that a hand could put anywhere."""

    def __init__(
        self, rasters: Sequence[Raster], weights: Sequence[float], movable: set[int], size: Size, count: int
    ) -> None:
        self._rasters, self._size, self._count = rasters, size, count
        self._photos = _Lottery(range(len(rasters)), weights)
        every = [(at, index) for at, raster in enumerate(rasters) for index in range(len(raster.objects))]

        def lottery(chosen: list[tuple[int, int]]) -> _Lottery:
            """Rare kinds come up more often than their share, and so do objects whose parts are known."""
            names = [rasters[at].objects.names[index] for at, index in chosen]
            known = [(rasters[at].objects.places[index] != UNKNOWN).any() for at, index in chosen]
            counts = Counter(names)
            return _Lottery(chosen, [counts[n] ** -0.6 * (1 + 3 * k) for n, k in zip(names, known, strict=True)])

        sides = [(r.objects.boxes[:, 2:] - r.objects.boxes[:, :2]).max(axis=1, initial=0) for r in rasters]
        self._subjects = lottery([(at, index) for at, index in every if sides[at][index] > 72])
        self._cutouts = lottery(
            [(at, i) for at, i in every if rasters[at].stands_alone[i] and rasters[at].objects.names[i] in movable]
        )

    def __len__(self) -> int:
        return self._count

    def draw(self, index: int, random: np.random.Generator) -> dict[str, Any]:
        """`image` (height x width x 4, RGB and padding), `codes`, and `Objects`' fields padded to MAX_OBJECTS."""
        canvas, (width, height), chance = _Canvas(self._size), self._size, random.random()
        if chance < 0.06:
            small = painted_surface((width // 2, height // 2), random)
            canvas.colours.paste(small.resize(self._size, Image.Resampling.BILINEAR).convert("RGBX"))
        else:
            columns, rows = _GRIDS[random.integers(len(_GRIDS))] if chance < 0.24 else (1, 1)
            edges = (
                np.linspace(0, length, n + 1).astype(int).tolist() for length, n in ((width, columns), (height, rows))
            )
            for (left, right), (top, bottom) in product(*map(pairwise, edges)):
                self._fill(canvas, (left, top, right, bottom), columns * rows > 1, random)
        if self._cutouts and random.random() < (0.7 if chance < 0.06 else 0.4):
            scale = height * np.exp(random.uniform(np.log(0.1), np.log(0.3)))
            for _ in range(random.integers(1, 9)):
                at, number = self._cutouts.draw(random)
                canvas.paste(self._rasters[at], number, scale * np.exp(random.normal(0, 0.35)), random)
        return canvas.sample(self._rasters[0].objects)

    def _fill(self, canvas: "_Canvas", tile: Box, is_small: bool, random: np.random.Generator) -> None:
        aspect = (tile[2] - tile[0]) / (tile[3] - tile[1]) * np.exp(random.normal(0, 0.12))
        if self._subjects and random.random() < (0.6 if is_small else 0.3):  # a close-up
            at, number = self._subjects.draw(random)
            raster = self._rasters[at]
            start, end = raster.objects.boxes[number].reshape(2, 2)
            height = max((end - start) / (aspect, 1)) * np.exp(random.uniform(0, 0.8))
            height = min(height, 1.1 * max(np.divide(raster.size, (aspect, 1))))
        else:
            raster = self._rasters[self._photos.draw(random)]
            start, end = np.zeros(2), np.array(raster.size, float)
            aspect = np.clip(end[0] / end[1], aspect / 1.25, aspect * 1.25)
            filling, fitting = sorted(end / (aspect, 1))
            height = random.uniform(filling, fitting) if random.random() < 0.5 else filling * random.uniform(0.55, 1)
        extent = np.array([height * aspect, height])
        corner = start + (end - start - extent) * random.random(2)
        spare = np.array(raster.size) - extent
        canvas.fill(raster, np.clip(corner, np.minimum(spare, 0), np.maximum(spare, 0)), extent, tile, random)


class _Lottery:
    def __init__(self, items: Sequence[Any], weights: Sequence[float]) -> None:
        self._items, self._bounds = items, np.cumsum(weights)

    def __len__(self) -> int:
        return len(self._items)

    def draw(self, random: np.random.Generator) -> Any:
        return self._items[int(self._bounds.searchsorted(random.random() * self._bounds[-1]))]


class _Canvas:
    def __init__(self, size: Size) -> None:
        self.colours = Image.new("RGBX", size)
        self._codes = np.full(size[::-1], BACKGROUND, np.uint16)
        self._objects: list[Objects] = []

    def fill(
        self, raster: Raster, corner: NDArray[Any], extent: NDArray[Any], tile: Box, random: np.random.Generator
    ) -> None:
        """Stretch a window of the photo, which may reach past it, over the tile."""
        (colours, codes), scale = raster.open(), np.subtract(tile[2:], tile[:2]) / extent
        start, end = np.maximum(corner, 0), np.minimum(corner + extent, raster.size)
        left, top, right, bottom = (
            np.ravel((np.array([start, end]) - corner) * scale + tile[:2]).round().astype(int).tolist()
        )
        size, window = (max(right - left, 1), max(bottom - top, 1)), (*start.tolist(), *end.tolist())
        picture = colours.resize(size, Image.Resampling.BILINEAR, window)
        seen = np.asarray(codes.resize(size, Image.Resampling.NEAREST, window))
        boxes = (raster.objects.boxes.reshape(-1, 2, 2) - start) * scale
        if random.random() < 0.5:
            picture, seen = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT), seen[:, ::-1]
            boxes[..., 0] = size[0] - boxes[:, ::-1, 0]
        if (left, top, right, bottom) != tile:
            self.colours.paste(picture.getpixel((0, 0)) or 0, tile)
        self.colours.paste(picture, (left, top))
        kept = np.flatnonzero(((boxes[:, 1] > 0) & (boxes[:, 0] < size)).all(axis=1))
        table = self._enrol(raster.objects, kept, boxes[kept] + (left, top))
        area = self._codes[top : top + size[1], left : left + size[0]]
        area[:] = (table[seen & 255] | seen & 0xFF00)[: area.shape[0], : area.shape[1]]

    def paste(self, raster: Raster, number: int, side: float, random: np.random.Generator) -> None:
        box = raster.objects.boxes[number]
        sides = box[2:] - box[:2]
        scale = min(side * (sides.max() / sides.min()) ** 0.3 / sides.max(), 2.0) * np.exp(random.normal(0, 0.08, 2))
        width, height = np.maximum(sides * scale, 2).astype(int).tolist()
        window = tuple(np.minimum(box, raster.size * 2).tolist())
        colours, codes = raster.open()
        colours = colours.resize((width, height), Image.Resampling.BILINEAR, window)
        codes = codes.resize((width, height), Image.Resampling.NEAREST, window)
        # Long things lie any way round. Others mostly stand upright.
        turns = random.random() < (0.7 if sides.max() > 2.5 * sides.min() else 0.25)
        if angle := random.uniform(0, 360) if turns else 0:
            colours, codes = colours.rotate(angle, Image.Resampling.BILINEAR, True), codes.rotate(angle, expand=True)
        if random.random() < 0.5:
            colours, codes = (each.transpose(Image.Transpose.FLIP_LEFT_RIGHT) for each in (colours, codes))
        seen = np.asarray(codes)
        mask, spare = seen & 255 == FIRST_OBJECT + number, np.subtract(self.colours.size, codes.size)
        if spare.min() < 0 or not (extent := bounds(mask)):
            return
        x, y = (spare * random.random(2)).astype(int).tolist()
        alpha = Image.fromarray(mask * np.uint8(255)).filter(ImageFilter.BoxBlur(random.uniform(0.3, 1)))
        if random.random() < 0.5:
            shadow = alpha.filter(ImageFilter.BoxBlur(3)).point(lambda value: value // 3)
            self.colours.paste((0, 0, 0), (x + int(random.integers(-4, 5)), y + int(random.integers(6))), shadow)
        self.colours.paste(colours, (x, y), alpha)
        table = self._enrol(raster.objects, np.array([number]), np.reshape(extent, (1, 2, 2)) + np.array([x, y]))
        self._codes[y : y + codes.height, x : x + codes.width][mask] = (
            table[FIRST_OBJECT + number] | seen[mask] & 0xFF00
        )

    def sample(self, like: Objects) -> dict[str, Any]:
        sample = {"image": np.array(self.colours), "codes": self._codes.view(np.int16)}
        for name, empty in vars(like).items():
            values = np.concatenate([empty[:0], *(getattr(each, name) for each in self._objects)], dtype=empty.dtype)
            sample[name] = np.zeros((MAX_OBJECTS, *empty.shape[1:]), empty.dtype)
            sample[name][: len(values)] = values
        sample["boxes"] /= np.array(self.colours.size * 2, np.float32)
        return sample

    def _enrol(self, objects: Objects, chosen: NDArray[Any], boxes: NDArray[Any]) -> NDArray[np.uint16]:
        """Add these objects, with new boxes. Gives what each old code's low byte becomes."""
        first = sum(map(len, self._objects))
        chosen = chosen[: MAX_OBJECTS - first]
        added = Objects(*(values[chosen] for values in vars(objects).values()))
        self._objects.append(replace(added, boxes=boxes[: len(chosen)].reshape(-1, 4).astype(np.float32)))
        table = np.minimum(np.arange(256), IGNORED).astype(np.uint16)
        table[FIRST_OBJECT + chosen] = FIRST_OBJECT + first + np.arange(len(chosen))
        return table
