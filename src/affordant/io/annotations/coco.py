"""COCO files of boxes, outlines, run-length masks and keypoints."""

from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from affordant.errors import InputError
from affordant.io.annotations.canvas import Canvas, Side
from affordant.io.annotations.documents import Label, convert
from affordant.io.annotations.instances import AnnotatedPhoto, AnnotatedPhotos, Instance
from affordant.io.annotations.photo_index import PhotoIndex
from affordant.io.annotations.run_lengths import RunLengths
from affordant.io.annotations.shapes import Shapes


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: Side | None = None
    height: Side | None = None


class _Category(msgspec.Struct):
    id: int | str
    name: Label
    supercategory: str | None = None


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[dict[str, Any]]


class _Runs(msgspec.Struct):
    size: tuple[Side, Side]  # height, width
    counts: str | list[int]


class _Attributes(msgspec.Struct):
    rotation: float | None = None  # CVAT's: degrees clockwise about the centre


class _Annotation(msgspec.Struct):
    category_id: int | str
    bbox: list[float] | None = None
    segmentation: list[list[float] | float] | _Runs | None = None
    keypoints: list[float] | None = None
    attributes: _Attributes | list[Any] | str | None = None
    iscrowd: bool | float | None = None
    ignore: bool | float | None = None
    rotation: float | None = None
    angle: float | None = None


def is_coco(document: Any) -> bool:
    """Files of captions, of tags and of panoptic segments are laid out alike, but hold no shapes."""
    if not isinstance(document, dict) or not all(isinstance(document.get(k), list) for k in ("images", "annotations")):
        return False
    if not document["annotations"]:
        return bool(document.get("categories"))
    return any(
        isinstance(each, dict) and "image_id" in each and not {"bbox", "segmentation", "keypoints"}.isdisjoint(each)
        for each in document["annotations"]
    )


def read_coco(path: Path, document: Any, photos: PhotoIndex) -> AnnotatedPhotos:
    file = convert(document, _File, path, "COCO file")
    images = {str(image.id): image for image in file.images}
    categories = {str(category.id): category for category in file.categories}
    _check_ids(path, "images", {(str(image.id), image.file_name) for image in file.images})
    _check_ids(path, "categories", {(str(category.id), category.name) for category in file.categories})
    found = AnnotatedPhotos(classes=[category.name for category in file.categories])
    by_image: dict[str, list[dict[str, Any]]] = {key: [] for key in images}
    for raw in file.annotations:
        if (key := _key(raw.get("image_id"))) in by_image:
            by_image[key].append(raw)
        else:
            found.problems.append(f"{path}: an annotation has image_id {key}, which is not listed")
    located = photos.find_listed(path, [image.file_name for image in images.values()])
    for key, image in images.items():
        try:
            photo = located(image.file_name)
            canvas = Canvas.of(f"{path}, {image.file_name}", photo, image.width, image.height)
        except InputError as error:
            found.problems.append(str(error))
            continue
        instances, problems = [], []
        for raw in by_image[key]:
            try:
                instances.append(_instance(canvas, raw, categories))
            except InputError as error:
                problems.append(str(error))
        found.add(AnnotatedPhoto(photo, tuple(instances), problems=tuple(problems)))
    return found


def _key(image_id: object) -> str:
    """A file that has been through a table has 1.0 for 1."""
    return str(int(image_id) if isinstance(image_id, float) and image_id.is_integer() else image_id)


def _check_ids(path: Path, kind: str, named: set[tuple[str, str]]) -> None:
    """Files that were joined by hand use an id twice."""
    if repeated := sorted(key for key, count in Counter(key for key, _ in named).items() if count > 1):
        names = " and ".join(sorted(name for key, name in named if key == repeated[0]))
        raise InputError(f"{path}: the {kind} {names} share the id {repeated[0]}")


def _instance(canvas: Canvas, raw: dict[str, Any], categories: dict[str, _Category]) -> Instance:
    annotation = convert(
        raw | {"segmentation": raw.get("segmentation") or None}, _Annotation, canvas.name, "annotation"
    )
    if (category := categories.get(str(annotation.category_id))) is None:
        raise InputError(f"{canvas.name}: an annotation has category_id {annotation.category_id}, which is not listed")
    labelled = [(x, y) for x, y, flag in _groups(canvas, annotation.keypoints or [], 3) if flag > 0]
    points, outline = canvas.points(labelled) if labelled else None, _outline(canvas, annotation.segmentation)
    box = _box(canvas, annotation, is_needed=not (outline or points))
    if not (shapes := outline or box or points):
        raise InputError(f"{canvas.name}: an annotation has no keypoints, segmentation or bbox")
    return Instance(
        category.name,
        shapes,
        (box if box and box.boxes else shapes).extent(),
        points.points if points else () if annotation.keypoints else None,
        is_crowd=bool(annotation.iscrowd),
        is_difficult=bool(annotation.ignore),
        belongs_to=category.supercategory or "",
    )


def _outline(canvas: Canvas, segmentation: list[list[float] | float] | _Runs | None) -> Shapes | None:
    if isinstance(segmentation, _Runs):
        height, width = segmentation.size
        if (width, height) != canvas.size:
            raise InputError(f"{canvas.name}: a run-length mask of {width} x {height} does not fit the photo")
        return canvas.shapes(bitmaps=(((0, 0, 1, 1), RunLengths.parse(segmentation.counts, canvas.size, canvas.name)),))
    nested = [each for each in segmentation or () if isinstance(each, list)]
    flat = [each for each in segmentation or () if not isinstance(each, list)]  # one outline, with no list round it
    # Outlines that were traced from a mask include specks of one or two points.
    outlines = [corners for each in (*nested, flat) if len(corners := _groups(canvas, each, 2)) > 2]
    return canvas.polygons(*outlines) if outlines else None


def _box(canvas: Canvas, annotation: _Annotation, is_needed: bool) -> Shapes | None:
    """Beside finer shapes, tools leave a box of zeros or of nonsense, which is passed over."""
    if not annotation.bbox or not any(annotation.bbox):
        return None
    try:
        if len(annotation.bbox) != 4 or min(annotation.bbox[2:]) < 0:
            raise InputError(f"{canvas.name}: a bbox is x, y, width and height, not {annotation.bbox}")
        if annotation.rotation or annotation.angle:
            raise InputError(f"{canvas.name}: a box is turned, in no stated unit; only attributes.rotation is read")
        x, y, width, height = annotation.bbox
        degrees = annotation.attributes.rotation if isinstance(annotation.attributes, _Attributes) else None
        return canvas.box(x, y, x + width, y + height, degrees or 0)
    except InputError:
        if is_needed:
            raise
        return None


def _groups(canvas: Canvas, flat: list[float], length: int) -> list[tuple[float, ...]]:
    if len(flat) % length:
        raise InputError(f"{canvas.name}: expected numbers in groups of {length}")
    return list(zip(*[iter(flat)] * length, strict=True))
