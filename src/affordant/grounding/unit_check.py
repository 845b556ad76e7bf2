"""Catches a wrong depth unit, which makes everything in a picture several times its usual size."""

import csv
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from affordant.errors import InputError
from affordant.grounding.lifting import AlignedDepth
from affordant.io.depth import STATE_THE_UNIT, USUAL_UNITS, describe_unit, parse_unit
from affordant.structures.grounding import Grounding
from affordant.structures.object import Object

_MOST_OFF = 2.5  # times the largest of a kind, or the smallest
_LEAST_SCORE = 0.65
_TOYS_BEYOND = 0.25  # metres: further off, small things are toys, and not centimetres that were read as millimetres
_LEAST_SPREAD = 0.7  # in log size; more certainty than this would let one misnamed object outvote several


class DepthUnitError(InputError):
    """It is wrong for every frame of its camera."""


class _Sizes(NamedTuple):
    least: float  # 0 if there is none
    usual: float
    most: float


class _Measured(NamedTuple):
    name: str
    size: float
    distance: float
    known: _Sizes
    weight: float

    @property
    def verdict(self) -> int:
        """1 for far too large, -1 for far too small, else 0."""
        is_small = self.size * _MOST_OFF < self.known.least and self.distance < _TOYS_BEYOND
        return int(self.size > _MOST_OFF * self.known.most) - is_small


class UnitCheck:
    """For one camera's frames. The first that agrees with the unit settles it, and a refusal holds until then."""

    def __init__(self) -> None:
        self._is_settled, self._refusal = False, ""

    def __call__(self, result: Grounding) -> Grounding:
        depth = result.window.depth
        if self._is_settled or not (result.scene and isinstance(depth, AlignedDepth) and depth.is_unit_assumed):
            return result
        if measured := list(_measure(result.objects, depth)):
            self._refusal = _refusal(measured, depth.unit)
            self._is_settled = not self._refusal and _looks_usual(measured)
        if self._refusal:
            raise DepthUnitError(f"{result.photo.name}: {self._refusal}")
        return result


def _measure(objects: Iterable[Object], depth: AlignedDepth) -> Iterator[_Measured]:
    scale = np.divide(depth.size, depth.photo_size)
    for each in objects:
        if each.score < _LEAST_SCORE or not (known := _sizes().get(each.name or "")):
            continue
        cells, (start, end) = each.extent.cells, np.reshape(each.extent.covers, (2, 2)) * scale
        step = max(cells.shape) // 64 + 1
        places = (np.argwhere(cells[::step, ::step] > 0.5)[:, ::-1] * step + 0.5) / cells.shape[::-1]
        columns, rows = (start + places * (end - start)).astype(int).clip(0, np.subtract(depth.size, 1)).T
        values = np.sort(depth.metres[rows, columns])
        if (count := np.isfinite(values).sum()) <= len(values) / 4:  # what is left may be the wall behind a glass
            continue
        distance = float(values[count // 4])
        sides = np.subtract(each.box[2:], each.box[:2]) * scale / (depth.camera.fx, depth.camera.fy)
        spread = max(np.log(known.most / (known.least or known.usual / 4)), _LEAST_SPREAD)
        yield _Measured(each.name or "", float(sides.max()) * distance, distance, known, each.score / spread)


def _refusal(measured: list[_Measured], unit: float) -> str:
    """Empty unless most of the objects are off the same way."""
    weights = np.array([each.weight for each in measured])
    ratios = np.array([each.size / each.known.usual for each in measured])
    way = np.sign(weights @ np.log(ratios))
    odd, is_doubted = [each for each in measured if each.verdict == way != 0], ratios**way > _MOST_OFF
    if not odd or weights[is_doubted].sum() <= weights.sum() / 2:
        return ""
    off = float(np.exp(np.average(np.log(ratios[is_doubted]), weights=weights[is_doubted])))
    examples = " and ".join(f"the {each.name} would be {each.size:.2g} m across" for each in odd[:2])
    times = f"{off:.0f} times" if off > 1 else f"1/{1 / off:.0f} of"
    return (
        f"with depth in units of {describe_unit(unit)}, {examples}: about {times} the usual size. "
        f"The unit is probably {_likely_units(unit, off, odd[0], len(measured))}. {STATE_THE_UNIT}"
    )


def _likely_units(unit: float, off: float, example: _Measured, count: int) -> str:
    """The likeliest first, each with a distance, which the user can tell right from wrong."""
    errors = {name: abs(np.log(parse_unit(name) * off / unit)) for name in USUAL_UNITS}
    likely = [name for name in sorted(errors, key=errors.__getitem__) if errors[name] < np.log(1.3 + 1 / count)]
    distances = {name: f"{example.distance * parse_unit(name) / unit:.2g} m" for name in likely}
    first = f"which puts the {example.name} {{}} away"
    listed = [f"{name} ({(first if name == likely[0] else '{}').format(distances[name])})" for name in likely]
    return " or ".join(listed) or f"near {describe_unit(float(f'{unit / off:.1g}'))}"


def _looks_usual(measured: list[_Measured]) -> bool:
    return bool(np.median([each.size / each.known.most for each in measured]) <= 1)


@cache
def _sizes() -> dict[str, _Sizes]:
    _, _, *rows = csv.reader(Path(__file__).with_name("sizes.csv").read_text().splitlines())
    return {name: _Sizes(*(float(each or 0) / 100 for each in sizes)) for name, *sizes in rows}
