"""Words for parts, and the linear map that lets DINOv2's sharp patches be compared with SigLIP's words."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from affordant.io.tables import read_table
from affordant.structures.arrays import Floats
from affordant.structures.names import listed_names, normalise

PartTable: TypeAlias = dict[str, dict[str, set[str]]]  # object -> part -> actions

DEFAULT_TABLE = Path(__file__).with_name("parts.csv")
SURROUNDINGS = (
    *("background", "a wall", "a table", "the floor", "a white background", "grass", "food"),
    *("a person", "a hand"),
)


def read_parts(path: Path = DEFAULT_TABLE) -> PartTable:
    """A CSV with the columns `object`, `part` and `actions`. Parts with no action tell the others apart."""
    table: PartTable = {}
    for row in read_table(path, "object", "part", "actions"):
        table.setdefault(normalise(row["object"]), {})[spoken(row["part"])] = listed_names(row["actions"])
    return table


def spoken(name: str) -> str:
    return normalise(name).replace("_", " ")


def unit(vectors: NDArray[np.number]) -> Floats:
    floats = vectors.astype(np.float32)
    return floats / (np.linalg.norm(floats, axis=-1, keepdims=True) + 1e-9)


def fit_translator(photos: Iterable[tuple[Floats, Floats]], ridge: float) -> Floats:
    """Least squares from each photo's unit DINOv2 patches to its SigLIP patches. The last row is the bias.

    SigLIP's own patches are coarse and noisy. What a linear map of DINOv2's can predict of them is neither.
    """
    moments = cross = np.zeros((1, 1), np.float32)
    for patches, targets in photos:
        side, coarse = round(len(patches) ** 0.5), round(len(targets) ** 0.5)
        shrink = np.maximum(0, 1 - np.abs((np.arange(side) + 0.5) * coarse / side - 0.5 - np.arange(coarse)[:, None]))
        shrink = (shrink / shrink.sum(axis=1, keepdims=True)).astype(np.float32)
        pooled = shrink @ (shrink @ patches.reshape(side, -1)).reshape(coarse, side, -1)
        inputs = np.pad(pooled.reshape(len(targets), -1), ((0, 0), (0, 1)), constant_values=1)
        moments, cross = moments + inputs.T @ inputs, cross + inputs.T @ targets.astype(np.float32)
    return np.linalg.solve(moments + ridge * moments[-1, -1] * np.eye(len(moments)), cross).astype(np.float32)
