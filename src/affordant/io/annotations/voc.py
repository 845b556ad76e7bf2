"""Pascal VOC files, as LabelImg, CVAT and Roboflow write them: one XML file a photo."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from affordant.errors import InputError
from affordant.io.annotations.canvas import Canvas
from affordant.io.annotations.instances import AnnotatedPhoto, Instance
from affordant.io.annotations.photo_index import PhotoIndex
from affordant.io.annotations.shapes import Shapes


def is_voc(root: Element) -> bool:
    return root.tag == "annotation" and any(root.find(tag) is not None for tag in ("filename", "size", "object"))


def read_voc(path: Path, root: Element, photos: PhotoIndex) -> AnnotatedPhoto:
    photo = photos.find_namesake(path, _text(root, "filename"))
    width, height = (_number(path, root, tag) if _text(root, tag) else 0 for tag in ("size/width", "size/height"))
    canvas = Canvas.of(str(path), photo, max(round(width), 0), max(round(height), 0))
    groups: dict[tuple[str, object], list[Instance]] = {}
    problems = []
    for element, owner in _objects(root):
        try:
            instance = _instance(canvas, element, owner)
            groups.setdefault((instance.label, _group(element)), []).append(instance)
        except InputError as error:
            problems.append(str(error))
    return AnnotatedPhoto(photo, tuple(map(_joined, groups.values())), problems=tuple(problems))


def _group(element: Element) -> object:
    """In LabelMe 3's files, as CVAT exports them, a group's first shape lists the others as its parts."""
    leader = _text(element, "id") if _text(element, "parts/hasparts") else _text(element, "parts/ispartof")
    return leader or element


def _joined(group: list[Instance]) -> Instance:
    whole = Instance.of_group(group[0].label, [each.shapes for each in group])
    return replace(group[0], shapes=whole.shapes, box=whole.box)


def _objects(root: Element) -> Iterator[tuple[Element, str]]:
    """Each object, and each part with its object's name."""
    for element in root.iterfind("object"):
        if _text(element, "deleted") != "1":
            yield element, ""
            yield from ((part, _text(element, "name")) for part in element.iterfind("part"))


def _instance(canvas: Canvas, element: Element, owner: str) -> Instance:
    if not (label := _text(element, "name")):
        raise InputError(f"{canvas.name}: an object has no name")
    shapes = _drawn(canvas, element, label)
    is_difficult = _text(element, "difficult").lower() in ("1", "true")
    return Instance(label, shapes, shapes.extent(), is_difficult=is_difficult, belongs_to=owner)


def _drawn(canvas: Canvas, element: Element, label: str) -> Shapes:
    if element.find("robndbox/cx") is not None:  # roLabelImg
        tags = ("cx", "cy", "w", "h", "angle")
        x, y, width, height, angle = (_number(canvas.name, element, f"robndbox/{tag}") for tag in tags)
        if abs(angle) > 2 * math.pi:
            raise InputError(f"{canvas.name}: the angle of {label} is {angle:g}, and must be in radians")
        return canvas.box(x - width / 2, y - height / 2, x + width / 2, y + height / 2, math.degrees(angle))
    if outline := [*element.iterfind("polygon//*"), *element.iterfind("robndbox/*")]:  # x1, y1, x2... or pt/x, pt/y
        across, down = ([_number(canvas.name, each, ".") for each in outline if each.tag[0] == axis] for axis in "xy")
        if len(across) != len(down):
            raise InputError(f"{canvas.name}: the outline of {label} has {len(across)} x and {len(down)} y")
        return canvas.polygons(list(zip(across, down, strict=True)))
    left, top, right, bottom = (_number(canvas.name, element, f"bndbox/{t}") for t in ("xmin", "ymin", "xmax", "ymax"))
    rotation = "attributes/attribute[name='rotation']/value"  # CVAT
    degrees = _number(canvas.name, element, rotation) if _text(element, rotation) else 0
    return canvas.box(left, top, right, bottom, degrees)


def _text(element: Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _number(name: str | Path, element: Element, tag: str) -> float:
    text = _text(element, tag)
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(f"{name}: expected a number in {element.tag}/{tag}, not {text!r}")
