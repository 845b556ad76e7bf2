"""LabelMe and COCO files. Coordinates are those of the upright photo, which is what labelling tools show."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np
from PIL import Image

from affordant.errors import InputError
from affordant.files import read_text
from affordant.io.annotations.shapes import Extent, Position, Shapes
from affordant.io.images import MAX_PIXELS, decoding, open_image
from affordant.structures.arrays import Size

NEGATIVE_FLAG = "negative"  # on a LabelMe shape: this is not the part

_Side: TypeAlias = Annotated[int, msgspec.Meta(ge=1)]


@dataclass
class AnnotatedPhoto:
    photo: Path  # as the file names it, relative to some folder
    shapes: dict[str, Shapes] = field(default_factory=dict)  # by label
    objects: dict[str, str] = field(default_factory=dict)  # COCO's supercategory, by label
    problems: list[str] = field(default_factory=list)  # a message for each mark that was left out

    def add(self, label: str, shapes: Shapes) -> None:
        self.shapes[label] = self.shapes.get(label, Shapes()) + shapes


class _LabelMeShape(msgspec.Struct):
    label: str
    points: list[Position]
    shape_type: str | None = "polygon"
    mask: bytes | None = None
    flags: dict[str, Any] | None = None


class _LabelMe(msgspec.Struct, rename="camel"):
    shapes: list[_LabelMeShape]
    image_path: str
    image_width: _Side
    image_height: _Side


class _CocoImage(msgspec.Struct):
    id: int | str
    file_name: str
    width: _Side
    height: _Side


class _CocoCategory(msgspec.Struct):
    id: int | str
    name: str
    supercategory: str | None = None


class _RunLengths(msgspec.Struct):
    size: tuple[_Side, _Side]
    counts: str | list[Annotated[int, msgspec.Meta(ge=0)]]


class _CocoAnnotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    segmentation: list[list[float]] | _RunLengths | None = None
    keypoints: list[float] | None = None
    bbox: list[float] | None = None


class _Coco(msgspec.Struct):
    images: list[_CocoImage]
    categories: list[_CocoCategory]
    annotations: list[_CocoAnnotation]


def read_annotations(path: Path) -> list[AnnotatedPhoto]:
    """The photos of a LabelMe or COCO file. Other JSON gives none."""
    try:
        document: Any = msgspec.json.decode(read_text(path))
        if isinstance(document, dict) and "shapes" in document:
            return [_from_labelme(path, msgspec.convert(document, _LabelMe, strict=False))]
        if isinstance(document, dict) and "annotations" in document:
            return _from_coco(path, msgspec.convert(document, _Coco, strict=False))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a valid LabelMe or COCO file: {error}") from error
    return []


@dataclass(frozen=True)
class Canvas:
    """Turns one photo's pixel coordinates into shapes."""

    name: str
    size: Size

    def fractions(self, points: Sequence[Sequence[float]], least: int) -> tuple[Position, ...]:
        if len(points) < least:
            raise InputError(f"{self.name}: a shape has {len(points)} points, and needs {least}")
        scaled = np.array(points, float) / self.size
        # Outlines often spill a little over the edge, but some of a mark must lie on the photo.
        if not np.isfinite(scaled).all() or (scaled.min(0) > 1).any() or (scaled.max(0) < 0).any():
            x, y = points[0]
            raise InputError(
                f"{self.name}: a mark at ({x:g}, {y:g}) is outside the {self.size[0]} x {self.size[1]} photo"
            )
        return tuple((x, y) for x, y in scaled.clip(-1, 2).tolist())

    def extent(self, corners: Sequence[Sequence[float]]) -> Extent:
        across, down = zip(*self.fractions(corners, 2), strict=True)
        return min(across), min(down), max(across), max(down)

    def points(self, points: Sequence[Sequence[float]]) -> Shapes:
        return self.shapes(points=tuple(self.fractions([point], 1)[0] for point in points))

    def shapes(self, **parts: Any) -> Shapes:
        return Shapes(**parts, drawn_on=(self.name, self.size))


def _from_labelme(path: Path, document: _LabelMe) -> AnnotatedPhoto:
    canvas = Canvas(str(path), (document.image_width, document.image_height))
    annotated = AnnotatedPhoto(_portable(document.image_path))
    for shape in document.shapes:
        try:
            marks = _labelme_shape(canvas, shape)
            annotated.add(shape.label, Shapes(avoid=(marks,)) if (shape.flags or {}).get(NEGATIVE_FLAG) else marks)
        except InputError as error:
            annotated.problems.append(str(error))
    return annotated


def _labelme_shape(canvas: Canvas, shape: _LabelMeShape) -> Shapes:
    match shape.shape_type or "polygon", shape.points:
        case (("point" | "points" | "line" | "linestrip"), points):
            return canvas.points(points)
        case (("polygon" | "oriented_rectangle"), points):
            return canvas.shapes(polygons=(canvas.fractions(points, 3),))
        case "rectangle", corners:
            return canvas.shapes(boxes=(canvas.extent(corners),))
        case "circle", [centre, rim]:
            angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
            outline = centre + math.dist(centre, rim) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
            return canvas.shapes(polygons=(canvas.fractions(outline.tolist(), 3),))
        case "mask", [first, last] if shape.mask:
            with decoding(canvas.name):
                open_image(shape.mask, canvas.name).load()
            extent = canvas.extent([first, (last[0] + 1, last[1] + 1)])  # the last corner is included
            return canvas.shapes(bitmaps=((extent, shape.mask),))
    raise InputError(f"{canvas.name}: can't read a {shape.shape_type!r} shape of {len(shape.points)} points")


def _from_coco(path: Path, document: _Coco) -> list[AnnotatedPhoto]:
    images = {image.id: (image, AnnotatedPhoto(_portable(image.file_name))) for image in document.images}
    categories = {category.id: category for category in document.categories}
    for annotation in document.annotations:
        if annotation.image_id not in images or annotation.category_id not in categories:
            raise InputError(
                f"{path}: an annotation has image_id {annotation.image_id} and category_id "
                f"{annotation.category_id}, and one of them is not listed"
            )
        (image, annotated), category = images[annotation.image_id], categories[annotation.category_id]
        canvas = Canvas(f"{path}, {image.file_name}", (image.width, image.height))
        try:
            annotated.add(category.name, _coco_shape(canvas, annotation))
        except InputError as error:
            annotated.problems.append(str(error))
        annotated.objects[category.name] = category.supercategory or ""
    return [annotated for _, annotated in images.values()]


def _coco_shape(canvas: Canvas, annotation: _CocoAnnotation) -> Shapes:
    """The finest mark that the annotation has; its box only encloses the others."""
    if labelled := [(x, y) for x, y, flag in _groups(canvas, annotation.keypoints, 3) if flag]:
        return canvas.points(labelled)
    if isinstance(annotation.segmentation, _RunLengths):
        return canvas.shapes(bitmaps=(((0, 0, 1, 1), _as_png(canvas, annotation.segmentation)),))
    if outlines := [list(_groups(canvas, flat, 2)) for flat in annotation.segmentation or () if flat]:
        return canvas.shapes(polygons=tuple(canvas.fractions(outline, 3) for outline in outlines))
    for x, y, width, height in _groups(canvas, annotation.bbox, 4):
        return canvas.shapes(boxes=(canvas.extent([(x, y), (x + width, y + height)]),))
    raise InputError(f"{canvas.name}: an annotation has no keypoints, segmentation or bbox")


def _groups(canvas: Canvas, flat: list[float] | None, length: int) -> Iterator[tuple[float, ...]]:
    if len(flat or ()) % length:
        raise InputError(f"{canvas.name}: expected numbers in groups of {length}")
    return zip(*[iter(flat or ())] * length, strict=True)


def _as_png(canvas: Canvas, runs: _RunLengths) -> bytes:
    from pycocotools import mask as coco_mask

    height, width = runs.size
    if (width, height) != canvas.size or width * height > MAX_PIXELS:
        raise InputError(f"{canvas.name}: a run-length mask of {width} x {height} does not fit the photo")
    encoded = {"size": [height, width], "counts": runs.counts}
    with decoding(canvas.name):
        is_compressed = isinstance(runs.counts, str)
        bitmap = coco_mask.decode(encoded if is_compressed else coco_mask.frPyObjects(encoded, height, width))
    buffer = BytesIO()
    Image.fromarray(bitmap > 0).save(buffer, "PNG")
    return buffer.getvalue()


def _portable(name: str) -> Path:
    return Path(PureWindowsPath(name).as_posix())
