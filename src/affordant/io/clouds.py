"""Point clouds as binary PLY."""

from pathlib import Path

import numpy as np

from affordant.files import write_bytes
from affordant.structures.arrays import Floats, Pixels


def write_ply(path: Path, points: Floats, colours: Pixels) -> None:
    """Both are (..., 3). Points with NaN are left out."""
    valid = np.isfinite(points).all(axis=-1)
    vertices = np.empty(valid.sum(), [("position", "<f4", 3), ("colour", "u1", 3)])
    vertices["position"], vertices["colour"] = points[valid], colours[valid]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {channel}" for channel in ("red", "green", "blue")),
        "end_header\n",
    ]
    write_bytes(path, "\n".join(header).encode() + vertices.tobytes())
