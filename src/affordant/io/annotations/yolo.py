"""YOLO labels: one text file a photo and one line an instance, in fractions of the photo.

A line is `class x y width height` for a box, `class x y x y x y...` for an outline or a turned box, or a box and its
keypoints for a pose. A saved prediction ends in its confidence.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from affordant.errors import InputError
from affordant.files import read_text
from affordant.io.annotations.instances import Instance
from affordant.io.annotations.shapes import Position, Shapes

_SPILL = 0.1  # how far a corner may lie beyond the edge; numbers in pixels lie much further
_FORMS = "expected five numbers, `class x y width height`, or an outline"
_OUTSIDE = "the mark is outside the photo; it must be in fractions, from 0 to 1"


def read_yolo(path: Path, names: Mapping[int, str], pose: tuple[int, int] | None = None) -> tuple[Instance, ...]:
    """`pose` is the dataset's `kpt_shape`: how many keypoints a line has, and how many numbers each."""
    instances = []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if (cells := _cells(line)) and not line.lstrip().startswith("#"):
            try:
                instances.append(_instance(cells, names, pose))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}: {line[:200]!r}") from error
    return tuple(instances)


def starts_like_labels(path: Path) -> bool:
    """Tells labels from notes and lists, for a file that has no photo."""
    try:
        return bool(re.match(r"\s*\d+(\.0*)?([ \t,;]+[-+.\deE]+){4}", read_text(path, 2**24)))
    except InputError:
        return False


def _cells(line: str) -> list[str]:
    """With no point in the line, a comma between digits is a decimal comma."""
    return re.findall(r"[^\s,;]+", line if "." in line else re.sub(r"(?<=\d),(?=\d)", ".", line))


def _instance(cells: list[str], names: Mapping[int, str], pose: tuple[int, int] | None) -> Instance:
    try:
        index, *values = map(float, cells)
    except ValueError as error:
        raise InputError(_FORMS) from error
    if len(values) < 4:
        raise InputError(_FORMS)
    if not index.is_integer() or int(index) not in names:
        raise InputError(f"class {index:g} is not among the {len(names)} named classes")
    keypoints = None
    if pose and len(values) > 4:
        count, width = pose
        if not 0 <= len(values) - 4 - count * width <= 1:
            raise InputError(f"kpt_shape asks for a box and {count} keypoints of {width} numbers")
        values, keypoints = values[:4], _keypoints(values[4 : 4 + count * width], width)
    elif _has_visibilities(values):
        raise InputError("this looks like a pose; state `kpt_shape` in the dataset's YAML file")
    elif len(values) % 2 and not 0 <= values.pop() <= 1:
        raise InputError("the last number is neither a coordinate nor a confidence from 0 to 1")
    shapes = _shapes(values)
    return Instance(names[int(index)], shapes, shapes.extent(), keypoints)


def _has_visibilities(values: list[float]) -> bool:
    """An outline along the photo's edges has 0s and 1s too, but no 2 and no odd number of values."""
    flags = set(values[6::3])
    return len(values) % 3 == 1 and bool(flags) and flags <= {0, 1, 2} and (2 in flags or len(values) % 2 == 1)


def _shapes(values: list[float]) -> Shapes:
    _check_range(values)
    if len(values) > 4:
        across, down = values[::2], values[1::2]
        if any(min(axis) > 1 or max(axis) < 0 for axis in (across, down)):
            raise InputError(_OUTSIDE)
        return Shapes(polygons=(tuple(zip(across, down, strict=True)),))
    x, y, width, height = values
    if min(values) < 0 or max(x, y) > 1:
        raise InputError(_OUTSIDE)
    return Shapes(boxes=((x - width / 2, y - height / 2, x + width / 2, y + height / 2),))


def _keypoints(values: list[float], width: int) -> tuple[Position, ...]:
    """A visibility is 0 (not labelled), 1 (hidden), 2 (seen) or a prediction's confidence.

    With none, a point that is not labelled is written as negative or as 0 0.
    """
    flags = values[2::3] if width == 3 else [2.0] * (len(values) // 2)
    if not all(0 <= flag <= 2 for flag in flags):
        raise InputError("a keypoint's visibility must be from 0 to 2")
    points = [
        (x, y)
        for x, y, flag in zip(values[::width], values[1::width], flags, strict=True)
        if flag >= 0.5 and (width == 3 or not (x < 0 or y < 0)) and (x, y) != (0, 0)
    ]
    _check_range([at for point in points for at in point])
    return tuple((min(max(x, 0.0), 1.0), min(max(y, 0.0), 1.0)) for x, y in points)


def _check_range(values: list[float]) -> None:
    if not all(-_SPILL <= value <= 1 + _SPILL for value in values):
        raise InputError(_OUTSIDE)
