"""Heatmaps that any program saved: grey pictures of any depth, or NumPy arrays."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from affordant.errors import InputError
from affordant.files import read_bytes
from affordant.io.images import decoding, is_photo, open_image
from affordant.structures.arrays import Floats


def is_heatmap(path: Path) -> bool:
    return is_photo(path) or path.suffix.lower() == ".npy"


def read_heatmap(path: Path) -> Floats:
    """Rows x columns, min-max scaled, so the stored values may be logits. A flat map is all 0."""
    values = _array(path) if path.suffix.lower() == ".npy" else _picture(path)
    if not np.isfinite(values).all():
        raise InputError(f"{path}: a heatmap can't hold NaN or infinite values")
    values = values.astype(np.float64) - values.min()
    return (values / (values.max() or 1)).astype(np.float32)


def _array(path: Path) -> NDArray[Any]:
    content = read_bytes(path)
    try:
        stored = np.lib.format.read_array(BytesIO(content), allow_pickle=False)
    except (ValueError, MemoryError) as error:
        raise InputError(f"{path}: not a whole .npy file of numbers") from error
    values = stored if stored.ndim == 2 else stored.squeeze()
    if values.ndim != 2 or not values.size or values.dtype.kind not in "buif":
        raise InputError(f"{path}: a heatmap is rows x columns of numbers, not {stored.shape} of {stored.dtype}")
    return values


def _picture(path: Path) -> NDArray[Any]:
    with decoding(str(path)):
        image = ImageOps.exif_transpose(open_image(read_bytes(path), str(path)))
        if image.mode != "P" and len(image.getbands()) == 1:
            return np.asarray(image)
        colours = np.asarray(image.convert("RGBA"))
    if np.ptp(colours[..., :3], axis=2).any() or np.ptp(colours[..., 3]):
        raise InputError(
            f"{path}: in colour or partly transparent, like an overlay; save its own values, in grey or as .npy"
        )
    return colours[..., 0]
