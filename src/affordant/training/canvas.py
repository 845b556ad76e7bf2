"""A picture that is put together from pieces of rasters, with their codes and their objects."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from affordant.structures.arrays import Box, Size
from affordant.structures.mask import bounds
from affordant.training.rasters import (
    BACKGROUND,
    FIRST_OBJECT,
    IGNORED,
    MAX_OBJECTS,
    OWNER_BITS,
    PLACE_BITS,
    Objects,
    Raster,
)


class Canvas:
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
        area[:] = (table[seen & OWNER_BITS] | seen & PLACE_BITS)[: area.shape[0], : area.shape[1]]

    def paste(self, raster: Raster, number: int, side: float, random: np.random.Generator) -> None:
        """Put the raster's object of that number anywhere, about `side` pixels long."""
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
        mask, spare = seen & OWNER_BITS == FIRST_OBJECT + number, np.subtract(self.colours.size, codes.size)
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
            table[FIRST_OBJECT + number] | seen[mask] & PLACE_BITS
        )

    def sample(self, like: Objects) -> dict[str, Any]:
        """`like` gives the arrays' types and shapes. Boxes become fractions of the picture."""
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
        table = np.minimum(np.arange(OWNER_BITS + 1), IGNORED).astype(np.uint16)
        table[FIRST_OBJECT + chosen] = FIRST_OBJECT + first + np.arange(len(chosen))
        return table
