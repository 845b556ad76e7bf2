"""Writes clicks as LabelMe files beside their photos. `labelme` reads them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from affordant.errors import InputError
from affordant.files import write_json
from affordant.io.annotations.documents import read_json
from affordant.io.annotations.labelme import NEGATIVE_FLAG, is_labelme
from affordant.structures.arrays import Size

_CLICKED = "clicked "  # then the time, in a shape's description: the order for undoing, across photos and restarts


@dataclass(frozen=True)
class Click:
    label: str
    x: float
    y: float
    negative: bool = False
    radius: float = 0.0  # with one, it marks a circle

    def shape(self, description: str = "") -> dict[str, Any]:
        return {
            "label": self.label,
            "points": [[float(self.x + step), float(self.y)] for step in (0, self.radius)][: 2 if self.radius else 1],
            "group_id": None,
            "description": description,
            "shape_type": "circle" if self.radius else "point",
            "flags": {NEGATIVE_FLAG: self.negative},
        }


@dataclass(frozen=True)
class Excluded:
    """An outline round what is not the part."""

    label: str
    corners: list[list[float]]

    def shape(self) -> dict[str, Any]:
        return Click(self.label, 0, 0, negative=True).shape("not here") | {
            "points": self.corners,
            "shape_type": "polygon",
        }


def write_clicks(photo: Path, size: Size, clicks: Iterable[Click | Excluded]) -> None:
    write_json(photo.with_suffix(".json"), _empty(photo, size) | {"shapes": [click.shape() for click in clicks]})


def add_click(photo: Path, size: Size, click: Click) -> None:
    """Whatever else the file holds, such as outlines drawn in LabelMe, stays."""
    document = _read(photo) or _empty(photo, size)
    document["shapes"].append(click.shape(_CLICKED + datetime.now(UTC).isoformat(timespec="microseconds")))
    write_json(photo.with_suffix(".json"), document)


def history(photo: Path) -> list[tuple[str, str]]:
    """The description and label of each click that `add_click` made."""
    shapes = _read(photo).get("shapes", ())
    return [
        (each["description"], each.get("label", ""))
        for each in shapes
        if str(each.get("description")).startswith(_CLICKED)
    ]


def remove_click(photo: Path, description: str) -> None:
    document = _read(photo)
    document["shapes"] = [each for each in document["shapes"] if each.get("description") != description]
    write_json(photo.with_suffix(".json"), document)


def _empty(photo: Path, size: Size) -> dict[str, Any]:
    header: dict[str, Any] = {"version": "5.5.0", "flags": {}, "shapes": [], "imagePath": photo.name, "imageData": None}
    return header | {"imageWidth": size[0], "imageHeight": size[1]}


def _read(photo: Path) -> dict[str, Any]:
    path = photo.with_suffix(".json")
    if not path.exists():
        return {}
    document = read_json(path, is_expected=True)
    if not is_labelme(document) or not all(isinstance(shape, dict) for shape in document["shapes"]):
        raise InputError(f"{path}: not a LabelMe file; move it away")
    return document
