"""Writes clicks as LabelMe files beside their photos. `labelme` reads them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from affordant.files import as_json, write_bytes
from affordant.io.annotations.labelme import NEGATIVE_FLAG
from affordant.structures.arrays import Size


@dataclass(frozen=True)
class Click:
    label: str
    x: float
    y: float
    negative: bool = False
    radius: float = 0.0  # with one, it marks a circle
    extra: Mapping[str, Any] = field(default_factory=dict)  # further keys of its shape, which LabelMe keeps

    def shape(self, description: str = "") -> dict[str, Any]:
        return {
            "label": self.label,
            "points": [[float(self.x + step), float(self.y)] for step in (0, self.radius)][: 2 if self.radius else 1],
            "group_id": None,
            "description": description,
            "shape_type": "circle" if self.radius else "point",
            "flags": {NEGATIVE_FLAG: self.negative},
            **self.extra,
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
    write_bytes(photo.with_suffix(".json"), clicks_file(photo, size, clicks))


def clicks_file(photo: Path, size: Size, clicks: Iterable[Click | Excluded]) -> bytes:
    return as_json(empty_document(photo, size) | {"shapes": [click.shape() for click in clicks]})


def empty_document(photo: Path, size: Size) -> dict[str, Any]:
    header: dict[str, Any] = {"version": "5.5.0", "flags": {}, "shapes": [], "imagePath": photo.name, "imageData": None}
    return header | {"imageWidth": size[0], "imageHeight": size[1]}
