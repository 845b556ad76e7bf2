"""A photo's marks: the shapes in its LabelMe file. Whatever else the file holds stays as it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import cv2
import msgspec
import numpy as np

from affordant.errors import InputError
from affordant.files import write_json
from affordant.io.annotations.clicks import Click, empty_document
from affordant.io.annotations.documents import Label, convert, read_json
from affordant.io.annotations.labelme import NEGATIVE_FLAG, NO_CLASS, is_labelme
from affordant.io.annotations.shapes import Position
from affordant.structures.arrays import Size
from affordant.structures.names import normalise

Shape: TypeAlias = dict[str, Any]  # as the file has it


@dataclass(frozen=True)
class Edit:
    """One shape added, removed or replaced. With `old` and `new` swapped, it is undone."""

    photo: str
    old: Shape | None
    new: Shape | None
    index: int  # where an added one goes: LabelMe's erasers act on the shapes before them


@dataclass(frozen=True)
class Mark:
    action: str
    kind: str  # LabelMe's: point, rectangle, circle, polygon and so on
    points: list[Position]  # pixels of the upright photo
    negative: bool
    shape: Shape
    index: int

    def encloses(self, point: Position) -> bool:
        corners = np.array(self.points, np.float32)
        if self.kind == "rectangle":
            return bool(((corners.min(axis=0) <= point) & (point <= corners.max(axis=0))).all())
        return self.kind == "polygon" and cv2.pointPolygonTest(corners, point, measureDist=False) > 0


class _Drawn(msgspec.Struct):
    label: Label
    points: Annotated[list[Position], msgspec.Meta(min_length=1)]
    shape_type: str | None = None
    flags: dict[str, Any] | None = None


class _Stated(msgspec.Struct, rename="camel"):
    image_width: int | None = None
    image_height: int | None = None


class MarksFile:
    """Raises `InputError` for a damaged file, which is then never written over."""

    def __init__(self, photo: Path, size: Size) -> None:
        self._path = photo.with_suffix(".json")
        self._document = read_json(self._path, is_expected=True) if self._path.exists() else empty_document(photo, size)
        if not is_labelme(self._document):
            raise InputError(f"{self._path}: not a LabelMe file")
        # The marks may have been drawn on a copy of another size.
        stated = convert(self._document, _Stated, self._path, "LabelMe file")
        self._scale = (stated.image_width or size[0]) / size[0], (stated.image_height or size[1]) / size[1]

    def marks(self) -> list[Mark]:
        marks, (across, down) = [], self._scale
        for index, shape in enumerate(self._document["shapes"]):
            if drawn := _as_drawn(shape):
                points = [(x / across, y / down) for x, y in drawn.points]
                negative = bool((drawn.flags or {}).get(NEGATIVE_FLAG))
                marks.append(
                    Mark(normalise(drawn.label), drawn.shape_type or "polygon", points, negative, shape, index)
                )
        return marks

    def addition(self, photo_id: str, action: str, points: Sequence[Position], negative: bool) -> Edit:
        """One point is a click, and two are a box's corners. Its time tells it from another at the same place."""
        shape = Click(action, 0, 0, negative).shape(f"clicked {datetime.now(UTC).isoformat()}")
        shape["points"] = [[round(x * self._scale[0], 2), round(y * self._scale[1], 2)] for x, y in points]
        shape["shape_type"] = "point" if len(points) == 1 else "rectangle"
        return Edit(photo_id, None, shape, len(self._document["shapes"]))

    def apply(self, edits: Sequence[Edit]) -> list[Edit]:
        """Gives those that were made. One whose old shape someone has changed since is passed over."""
        shapes, made = self._document["shapes"], []
        for edit in edits:
            if edit.new is not None and not _as_drawn(edit.new):
                raise InputError("a mark is a LabelMe shape, with a label and points")
            if edit.old is None and edit.new is not None:
                shapes.insert(index := min(max(edit.index, 0), len(shapes)), edit.new)
            elif edit.old is not None and edit.old in shapes:
                index = shapes.index(edit.old)
                shapes[index : index + 1] = [edit.new] if edit.new else []
            else:
                continue
            made.append(replace(edit, index=index))
        if made:
            write_json(self._path, self._document)
        return made


def _as_drawn(shape: Any) -> _Drawn | None:
    """None for an eraser, or a shape that the LabelMe reader names as wrong."""
    try:
        drawn = msgspec.convert(shape, _Drawn, strict=False)
    except msgspec.ValidationError:
        return None
    return None if drawn.label in NO_CLASS else drawn
