"""CVAT's own export, "CVAT for images": one XML file for all the photos."""

from pathlib import Path, PurePath
from xml.etree.ElementTree import Element

from affordant.errors import InputError
from affordant.io.annotations.canvas import Canvas
from affordant.io.annotations.instances import AnnotatedPhoto, AnnotatedPhotos, Instance
from affordant.io.annotations.photo_index import PhotoIndex
from affordant.io.annotations.run_lengths import RunLengths
from affordant.io.annotations.shapes import Position, Shapes
from affordant.io.splits import split_of


def is_cvat(root: Element) -> bool:
    return root.tag == "annotations" and any(root.find(tag) is not None for tag in ("image", "track"))


def read_cvat(path: Path, root: Element, photos: PhotoIndex) -> AnnotatedPhotos:
    if root.find("track") is not None:
        raise InputError(f'{path}: holds tracks, as "CVAT for video" does; export it as "CVAT for images"')
    found = AnnotatedPhotos(classes=[each.text for each in root.iterfind("meta/*/labels/label/name") if each.text])
    for subset in dict.fromkeys(image.get("subset", "") for image in root.iterfind("image")):
        images = [image for image in root.iterfind("image") if image.get("subset", "") == subset]
        # A project's export has a folder for each subset, and a task's has none.
        folder = f"{subset}/" * (bool(subset) and root.find("meta/project") is not None)
        located = photos.find_listed(path, [folder + image.get("name", "") for image in images])
        for image in images:
            name = f"{path}, {image.get('name')}"
            try:
                photo = located(folder + image.get("name", ""))
                canvas = Canvas.of(name, photo, *map(int, _numbers(name, image, "width height")))
            except InputError as error:
                found.problems.append(str(error))
                continue
            instances, problems = _instances(canvas, image)
            found.add(AnnotatedPhoto(photo, tuple(instances), (), split_of(PurePath(subset)), tuple(problems)))
    return found


def _instances(canvas: Canvas, image: Element) -> tuple[list[Instance], list[str]]:
    """Shapes of one label and group are one instance."""
    groups: dict[tuple[str, object], list[Shapes]] = {}
    problems = []
    for element in (each for each in image if each.tag != "tag"):  # a tag is of the whole photo
        try:
            if not (label := element.get("label", "").strip()):
                raise InputError(f"{canvas.name}: a {element.tag} has no label")
            shapes, group = _drawn(canvas, element), element.get("group_id", "0")
            groups.setdefault((label, element if group == "0" else group), []).append(shapes)
        except InputError as error:
            problems.append(str(error))
    return [Instance.of_group(label, parts) for (label, _), parts in groups.items()], problems


def _drawn(canvas: Canvas, element: Element) -> Shapes:
    (degrees,) = _numbers(canvas.name, element, "rotation") if element.get("rotation") else (0.0,)
    match element.tag:
        case "box":
            left, top, right, bottom = _numbers(canvas.name, element, "xtl ytl xbr ybr")
            return canvas.box(left, top, right, bottom, degrees)
        case "ellipse":
            x, y, across, down = _numbers(canvas.name, element, "cx cy rx ry")
            return canvas.ellipse((x, y), across, down, degrees)
        case "polygon":
            return canvas.polygons(_points(canvas.name, element))
        case "points" | "polyline":
            return canvas.points(_points(canvas.name, element))
        case "skeleton" if joints := [each for each in element.iterfind("points") if each.get("outside") != "1"]:
            return canvas.points([point for each in joints for point in _points(canvas.name, each)])
        case "mask":
            left, top, width, height, *runs = map(int, _numbers(canvas.name, element, "left top width height rle"))
            by_row = RunLengths.parse(runs, (height, width), canvas.name).decode().T  # COCO's runs go down columns
            extent = canvas.extent([(left, top), (left + width, top + height)])
            return canvas.shapes(bitmaps=((extent, RunLengths.encode(by_row)),))
    raise InputError(f"{canvas.name}: can't read the {element.tag} of {element.get('label')}")


def _points(name: str, element: Element) -> list[Position]:
    if len(numbers := _numbers(name, element, "points")) % 2:
        raise InputError(f"{name}: the points of {element.get('label')} are not pairs")
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _numbers(name: str, element: Element, keys: str) -> list[float]:
    """All those of these attributes. Only `points` and `rle` hold several."""
    numbers: list[float] = []
    for key in keys.split():
        text = element.get(key, "")
        try:
            own = list(map(float, text.replace(";", ",").split(",") if key in ("points", "rle") else [text]))
        except ValueError:
            own = []
        if not own or not all(abs(each) < 1e9 for each in own):
            raise InputError(f"{name}: expected numbers in {key} of a {element.tag}, not {text[:40]!r}")
        numbers += own
    return numbers
