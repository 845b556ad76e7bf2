"""Training pictures with exact labels: crops and mosaics of labelled photos, with objects from others pasted in."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np
from PIL import Image

from affordant.structures.arrays import Box, Size
from affordant.training.canvas import Canvas
from affordant.training.empty_scenes import painted_surface
from affordant.training.rasters import Raster
from affordant.training.targets import UNKNOWN

_GRIDS = ((2, 1), (1, 2), (2, 2), (2, 2), (3, 2), (3, 3))
_EMPTY_BELOW, _MOSAIC_BELOW = 0.06, 0.24  # of one draw from 0 to 1; the other pictures are of one photo
_LEAST_CLOSE_UP = 72  # pixels along an object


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
        self._close_ups = lottery([(at, index) for at, index in every if sides[at][index] > _LEAST_CLOSE_UP])
        self._cutouts = lottery(
            [(at, i) for at, i in every if rasters[at].stands_alone[i] and rasters[at].objects.names[i] in movable]
        )

    def __len__(self) -> int:
        return self._count

    def draw(self, index: int, random: np.random.Generator) -> dict[str, Any]:
        """`image` (height x width x 4, RGB and padding), `codes`, and `Objects`' fields padded to MAX_OBJECTS."""
        canvas, (width, height), chance = Canvas(self._size), self._size, random.random()
        if chance < _EMPTY_BELOW:
            small = painted_surface((width // 2, height // 2), random)
            canvas.colours.paste(small.resize(self._size, Image.Resampling.BILINEAR).convert("RGBX"))
        else:
            columns, rows = _GRIDS[random.integers(len(_GRIDS))] if chance < _MOSAIC_BELOW else (1, 1)
            edges = (
                np.linspace(0, length, n + 1).astype(int).tolist() for length, n in ((width, columns), (height, rows))
            )
            for (left, right), (top, bottom) in product(*map(pairwise, edges)):
                self._fill(canvas, (left, top, right, bottom), columns * rows > 1, random)
        if self._cutouts and random.random() < (0.7 if chance < _EMPTY_BELOW else 0.4):
            scale = height * np.exp(random.uniform(np.log(0.1), np.log(0.3)))
            for _ in range(random.integers(1, 9)):
                at, number = self._cutouts.draw(random)
                canvas.paste(self._rasters[at], number, scale * np.exp(random.normal(0, 0.35)), random)
        return canvas.sample(self._rasters[0].objects)

    def _fill(self, canvas: Canvas, tile: Box, is_small: bool, random: np.random.Generator) -> None:
        aspect = (tile[2] - tile[0]) / (tile[3] - tile[1]) * np.exp(random.normal(0, 0.12))
        if self._close_ups and random.random() < (0.6 if is_small else 0.3):  # a close-up
            at, number = self._close_ups.draw(random)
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
