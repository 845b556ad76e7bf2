"""Masks and heatmaps. A picture of several classes is refused: its highest value would be taken for the part."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from affordant.errors import InputError
from affordant.files import read_bytes
from affordant.io.images import decoding, open_image
from affordant.structures.arrays import Floats

_MOST_CLASSES = 32  # more values than this are shades


def read_mask(path: Path) -> Floats:
    """A mask or heatmap, scaled so that its peak is 1: masks of 0 and 1 read like masks of 0 and 255."""
    with decoding(str(path)):
        stored = open_image(read_bytes(path), str(path))
        image = ImageOps.exif_transpose(stored)
        is_coloured = image.mode in ("P", "PA") or len(image.getbands()) > 1
        if is_coloured:
            colours = np.asarray(image.convert("RGBA"))
            shade, alpha = colours[..., :3].max(axis=2).astype(np.float32), colours[..., 3].astype(np.float32)
            # A layer painted in black on transparency holds the mask in its alpha alone.
            values = shade * alpha if shade.any() or alpha.all() else alpha
        else:
            values = np.asarray(image, np.float32)
    if not np.isfinite(values).all() or values.min() < 0:
        raise InputError(f"{path}: a mask can't hold negative or missing values")
    if stored.format != "JPEG":  # which keeps no exact values
        if image.mode == "P":
            refuse_class_indices((np.asarray(image) + 1.0) * (values > 0), str(path), lambda index: f"{index - 1:g}")
        elif is_coloured:
            packed = colours[..., :3] @ np.array([1 << 16, 1 << 8, 1], np.int32)
            refuse_class_indices(packed * (values > 0), str(path), _spell_colour)
        else:
            refuse_class_indices(values, str(path))
    return values / values.max() if values.any() else values


def refuse_class_indices(values: NDArray[Any], name: str, spell: Callable[[Any], str] = "{:g}".format) -> None:
    """`values` is height x width, with 0 for the background. `spell` words one of them for the message."""
    if min(values.shape) < 2 or len(np.unique(values[::8, ::8])) > _MOST_CLASSES:
        return
    shown = values[values != 0]
    if not shown.size or shown.min() == shown.max():
        return
    levels = np.unique(shown)
    if len(levels) <= _MOST_CLASSES and _are_classes(np.searchsorted(levels, values, side="right"), len(levels)):
        raise InputError(
            f"{name}: holds the values {', '.join(map(spell, levels))}, which look like classes, and nothing says "
            "which is the part; save a mask that is 0 everywhere but on the part"
        )


def _are_classes(ranks: NDArray[np.intp], count: int) -> bool:
    """Classes are flat areas with cliffs between them. A heatmap has slopes, and a soft edge is thin."""
    here, right, below = ranks[:-1, :-1], ranks[:-1, 1:], ranks[1:, :-1]
    areas = np.bincount(here.ravel(), minlength=count + 1)[1:]
    inner = np.bincount(here[(here == right) & (here == below)], minlength=count + 1)[1:]
    is_flat = 2 * inner > areas
    if count <= 3:
        return bool(is_flat[:-1].any())
    steps = np.maximum(abs(here - right), abs(here - below))
    has_cliffs = (steps > 1).sum() > 0.1 * (steps > 0).sum()
    skips_levels = not is_flat[is_flat.argmax() : count - is_flat[::-1].argmax()].all()
    return bool(is_flat.sum() > 1 and areas[is_flat].sum() > 0.9 * areas.sum() and (has_cliffs or skips_levels))


def _spell_colour(packed: int) -> str:
    red, green, blue = int(packed).to_bytes(3)
    return str(red if red == green == blue else (red, green, blue))
