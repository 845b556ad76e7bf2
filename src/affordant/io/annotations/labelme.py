"""LabelMe files, and those of tools that extend them, such as X-AnyLabeling: one JSON file a photo."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from affordant.errors import InputError
from affordant.io.annotations.canvas import Canvas, Side
from affordant.io.annotations.documents import Label, convert, read_json
from affordant.io.annotations.instances import AnnotatedPhoto, Instance
from affordant.io.annotations.photo_index import PhotoIndex
from affordant.io.annotations.run_lengths import RunLengths
from affordant.io.annotations.shapes import Position, Shapes
from affordant.io.images import decoding, open_image
from affordant.structures.arrays import fit_within

NEGATIVE_FLAG = "negative"  # on a shape: this is not the part

NO_CLASS = ("__ignore__", "_background_", "__background__")  # LabelMe paints these over the shapes before them
_ERASING_SIDE = 2048


class _Shape(msgspec.Struct):
    label: Label
    points: list[Position]
    shape_type: str | None = None
    group_id: int | str | None = None
    mask: bytes | None = None
    flags: dict[str, Any] | None = None
    difficult: bool | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[Any]
    image_path: str | None = None
    image_width: Side | None = None
    image_height: Side | None = None


def is_labelme(document: Any) -> bool:
    shapes = document.get("shapes") if isinstance(document, dict) else None
    return isinstance(shapes, list) and (
        "imagePath" in document or any(isinstance(each, dict) and {"label", "points"} <= set(each) for each in shapes)
    )


def read_labelme(path: Path, document: Any, photos: PhotoIndex) -> AnnotatedPhoto:
    file = convert(document, _File, path, "LabelMe file")
    return _annotated(path, file, photos.find_stated(path, file.image_path or ""))


def read_sidecar(photo: Path) -> AnnotatedPhoto:
    """The LabelMe file of a photo's name beside it. With none, there are no instances."""
    path = photo.with_suffix(".json")
    try:
        if path.is_file() and is_labelme(document := read_json(path, is_expected=True)):
            return _annotated(path, convert(document, _File, path, "LabelMe file"), photo)
    except InputError as error:
        return AnnotatedPhoto(photo, problems=(str(error),))
    return AnnotatedPhoto(photo)


def _annotated(path: Path, file: _File, photo: Path) -> AnnotatedPhoto:
    canvas = Canvas.of(str(path), photo, file.image_width, file.image_height)
    groups: dict[tuple[object, ...], Instance] = {}
    negatives, problems = [], []
    for number, raw in enumerate(file.shapes):
        try:
            shape = convert(raw, _Shape, path, "LabelMe shape")
            shapes = _drawn(canvas, shape)
        except InputError as error:
            problems.append(str(error))
            continue
        if shape.label in NO_CLASS:
            groups = {key: rest for key, each in groups.items() if (rest := _erased(each, shapes, canvas))}
        elif (shape.flags or {}).get(NEGATIVE_FLAG):
            negatives.append(Instance(shape.label, shapes, shapes.extent()))
        else:
            key = (number,) if shape.group_id in (None, "") else (shape.label, shape.group_id)
            shapes = groups[key].shapes + shapes if key in groups else shapes
            groups[key] = Instance(shape.label, shapes, shapes.extent(), is_difficult=bool(shape.difficult))
    return AnnotatedPhoto(photo, tuple(groups.values()), tuple(negatives), problems=tuple(problems))


def _drawn(canvas: Canvas, shape: _Shape) -> Shapes:
    match shape.shape_type or "polygon", shape.points:
        case (("point" | "points" | "line" | "linestrip"), [_, *_] as points):
            return canvas.points(points)
        case (("polygon" | "oriented_rectangle" | "rotation" | "quadrilateral"), points):
            return canvas.polygons(points)
        case "rectangle", corners:
            return canvas.rectangle(corners)
        case "circle", [centre, rim]:
            return canvas.circle(centre, rim)
        case "mask", [first, last] if shape.mask:
            with decoding(canvas.name):
                mask = np.asarray(open_image(shape.mask, canvas.name).convert("L")) > 0
            if not mask.any():
                raise InputError(f"{canvas.name}: the mask of {shape.label} is empty")
            extent = canvas.extent([first, (last[0] + 1, last[1] + 1)])  # the last corner is included
            return canvas.shapes(bitmaps=((extent, RunLengths.encode(mask)),))
    raise InputError(f"{canvas.name}: can't read a {shape.shape_type!r} shape of {len(shape.points)} points")


def _erased(instance: Instance, eraser: Shapes, canvas: Canvas) -> Instance | None:
    """What is left of an instance's areas under an eraser's. Clicks stay."""
    (left, top, right, bottom), box = eraser.extent(), instance.box
    if left > box[2] or right < box[0] or top > box[3] or bottom < box[1]:
        return instance
    size = fit_within(canvas.size, _ERASING_SIDE)
    area, erased = (replace(each, points=()).render(size) > 0.5 for each in (instance.shapes, eraser))
    if not (area & erased).any():
        return instance
    rest = area & ~erased
    bitmaps = (((0, 0, 1, 1), RunLengths.encode(rest)),) if rest.any() else ()
    shapes = canvas.shapes(bitmaps=bitmaps, points=instance.shapes.points)
    return replace(instance, shapes=shapes, box=shapes.extent()) if bitmaps or shapes.points else None
