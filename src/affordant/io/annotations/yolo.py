"""YOLO labels: one text file a photo, each line `class centre_x centre_y width height` or `class x y x y x y...`."""

import re
from pathlib import Path

import yaml

from affordant.errors import InputError
from affordant.files import find_child, read_text
from affordant.io.annotations.shapes import Shapes


def read_class_names(root: Path) -> list[str] | None:
    """The names in `classes.txt` or `data.yaml`, or None if the folder has neither."""
    path = find_child(root, "classes.txt", "obj.names", "data.yaml", "dataset.yaml")
    if path is None:
        return None
    if path.suffix.lower() != ".yaml":
        return [line.strip() for line in read_text(path).splitlines() if line.strip()]
    try:
        names = yaml.safe_load(read_text(path, 2**20))["names"]
        if isinstance(names, str):
            raise TypeError("it is a single text")
        listed = [names[index] for index in range(len(names))]
        if any(isinstance(name, list | dict) for name in listed):  # aliases could make one of these gigabytes long
            raise TypeError("it is nested")
        return list(map(str, listed))
    except (yaml.YAMLError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: expected `names`, a list of the classes ({error})") from error


def read_shapes(path: Path, class_names: list[str]) -> dict[str, Shapes]:
    """Each class's boxes and outlines."""
    shapes: dict[str, Shapes] = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        place = f"{path}, line {number}"
        try:
            index, *values = map(float, _cells(line))
            if len(values) < 4 or len(values) % 2:
                raise ValueError
        except ValueError as error:
            raise InputError(
                f"{place}: expected five numbers, `class x y width height`, or an outline: {line!r}"
            ) from error
        if index not in range(len(class_names)):
            raise InputError(f"{place}: class {index:g} is not among the {len(class_names)} named classes")
        if not all(0 <= value <= 1.01 for value in values) or (len(values) == 4 and max(values[:2]) > 1):
            raise InputError(f"{place}: the mark is outside the photo; it must be in fractions, from 0 to 1: {line!r}")
        if len(values) == 4:
            x, y, width, height = values
            shape = Shapes(boxes=((x - width / 2, y - height / 2, x + width / 2, y + height / 2),))
        else:
            shape = Shapes(polygons=(tuple(zip(values[::2], values[1::2], strict=True)),))
        name = class_names[int(index)]
        shapes[name] = shapes.get(name, Shapes()) + shape
    return shapes


def _cells(line: str) -> list[str]:
    """With no point in the line, a comma between digits is a decimal comma."""
    return re.findall(r"[^\s,;]+", line if "." in line else re.sub(r"(?<=\d),(?=\d)", ".", line))
