"""What the Teach page works on. Its folder is the truth: photos, and LabelMe files that are written at each click."""

import hashlib
import re
import threading
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

from PIL import Image

from affordant.datasets.marked import Marked
from affordant.errors import AffordantError, InputError
from affordant.files import children, file_safe, stamp, write_bytes
from affordant.grounding.few_shot.support import Encoded, SupportExample, SupportSet
from affordant.grounding.few_shot.teach import Teacher
from affordant.io.annotations.clicks import Click, add_click, history, remove_click
from affordant.io.annotations.labelme import read_sidecar
from affordant.io.annotations.shapes import Shapes
from affordant.io.images import PHOTO_SUFFIXES, is_photo
from affordant.structures.affordance import as_grey
from affordant.structures.photo import Photo
from affordant.web.service import as_base64_png
from affordant.workflows.model import GroundingModel

MAX_PHOTOS = 200


class NoSuchPhotoError(InputError):
    pass


@dataclass
class _Example:
    path: Path
    photo: Photo  # its name and size; the pixels are not kept
    encoded: Encoded
    last_shown: dict[tuple[str, Shapes], SupportExample] = field(default_factory=dict)

    @property
    def annotation_file(self) -> Path:
        return self.path.with_suffix(".json")


class Workspace:
    """Callers hold `lock`."""

    def __init__(self, model: GroundingModel, folder: Path) -> None:
        self._model, self.folder, self.lock = model.predictor, folder, threading.Lock()
        self._unreadable: list[str] = []
        self._last_support: tuple[set[tuple[str, Path]], SupportSet] | None = None  # and its action and photos

    @cached_property
    def _teacher(self) -> Teacher:
        return Teacher(self._model)

    @cached_property
    def _examples(self) -> dict[str, _Example]:
        folder, examples = self.folder / "examples", {}
        for path in sorted(
            filter(is_photo, children(folder) if folder.is_dir() else ()), key=lambda p: p.stat().st_mtime_ns
        ):
            try:
                examples[_identify(path)] = self._encode(path, self._model.read(path))
            except AffordantError as error:
                self._unreadable.append(str(error))
        return examples

    def add(self, content: bytes, name: str) -> None:
        photo, given = self._model.read(content, name), PureWindowsPath(name)
        suffix = given.suffix.lower() if given.suffix.lower() in PHOTO_SUFFIXES else ".jpg"
        tag = hashlib.sha256(content).hexdigest()[:10]
        path = self.folder / "examples" / f"{file_safe(given.stem or 'photo')}.{tag}{suffix}"
        if any(tag in each.path.name for each in self._examples.values()):
            return
        if len(self._examples) >= MAX_PHOTOS:
            raise InputError(f"{name}: the page holds {MAX_PHOTOS} photos; use `affordant teach` for more")
        write_bytes(path, content)
        self._examples[_identify(path)] = self._encode(path, photo)

    def path(self, photo_id: str) -> Path:
        return self._find(photo_id).path

    def remove(self, photo_id: str) -> None:
        example = self._find(photo_id)
        example.annotation_file.unlink(missing_ok=True)
        example.path.unlink(missing_ok=True)
        del self._examples[photo_id]

    def click(self, photo_id: str, action: str, x: float, y: float, negative: bool) -> None:
        example = self._find(photo_id)
        width, height = example.photo.size
        if not (0 <= x <= width and 0 <= y <= height):
            raise InputError(f"{example.photo.name}: ({x:g}, {y:g}) is outside the {width} x {height} photo")
        add_click(example.path, example.photo.size, Click(self._teacher.spell(action), x, y, negative))

    def undo(self, action: str) -> None:
        label = self._teacher.spell(action)
        made = [
            (when, each.path) for each in self._examples.values() for when, name in history(each.path) if name == label
        ]
        if made:
            remove_click(max(made)[1], max(made)[0])

    def view(self, action: str | None) -> dict[str, Any]:
        """Every photo with its clicks for the action, and the heatmap that all the clicks together give it."""
        label, examples = self._teacher.spell(action) if action else "", list(self._examples.values())
        problems = list(self._unreadable)
        annotations = [self._annotations(each, problems) for each in examples]
        pairs = list(zip(examples, annotations, strict=True))
        support = self._support(label, [(each, own[label]) for each, own in pairs if label in own])
        answers = self._teacher.stages.preview(label, support, [each.encoded for each in examples]) if support else []
        photos = []
        for index, (photo_id, example) in enumerate(self._examples.items()):
            shapes, (width, height) = annotations[index].get(label, Shapes()), example.photo.size
            clicks = [(False, point) for point in shapes.points] + [
                (True, point) for each in shapes.avoid for point in each.points
            ]
            photos.append(
                {
                    "id": photo_id,
                    "name": example.photo.name,
                    "size": example.photo.size,
                    "clicks": [{"x": x * width, "y": y * height, "negative": negative} for negative, (x, y) in clicks],
                    "heatmap": as_base64_png(Image.fromarray(as_grey(answers[index][0]))) if answers else None,
                    "score": answers[index][1] if answers else None,
                }
            )
        by_age = sorted(pairs, key=lambda pair: (stamp(pair[0].annotation_file) or (0, 0))[1])
        actions = dict.fromkeys(name for _, own in reversed(by_age) for name in reversed(own))
        return {"photos": photos, "actions": list(actions), "problems": problems}

    def save(self, name: str, overwrite: bool) -> tuple[Path, GroundingModel]:
        """A model of every action that has annotations."""
        folder = self.folder / "models" / file_safe(name)
        self._model.bundle.check_destination(folder, overwrite)
        taught = GroundingModel(self._model).teach(
            Marked(each.path, action, stored=shapes)
            for each in self._examples.values()
            for action, shapes in self._annotations(each, []).items()
        )
        taught.save(folder, overwrite=overwrite)
        return folder, taught

    def _encode(self, path: Path, photo: Photo) -> _Example:
        name = unquote(re.sub(r"\.[0-9a-f]{10}$", "", path.stem)) + path.suffix
        encoded = self._teacher.encode(photo)
        return _Example(path, Photo(name, photo.size, Image.new("RGB", (1, 1))), encoded)

    def _find(self, photo_id: str) -> _Example:
        if photo_id not in self._examples:
            raise NoSuchPhotoError("no such photo; reload the page")
        return self._examples[photo_id]

    def _annotations(self, example: _Example, problems: list[str]) -> dict[str, Shapes]:
        annotations: dict[str, Shapes] = {}
        annotated = read_sidecar(example.path)
        problems += annotated.problems
        for label, shapes in annotated.by_label().items():
            name = self._teacher.spell(label)
            annotations[name] = annotations.get(name, Shapes()) + shapes
        return annotations

    def _support(self, action: str, annotated: list[tuple[_Example, Shapes]]) -> SupportSet | None:
        """None if nothing shows the part. A click mostly changes one photo, so the last view's sums are built on."""
        for each, shapes in annotated:
            if (action, shapes) not in each.last_shown:
                photo = replace(self._model.read(each.path), name=each.photo.name)
                each.last_shown = {(action, shapes): self._teacher.example(photo, each.encoded, action, [shapes])}
        photos, last = {(action, each.path) for each, _ in annotated}, self._last_support
        examples = [each.last_shown[action, shapes] for each, shapes in annotated]
        support = self._teacher.support(action, examples, last[1] if last and last[0] <= photos else None)
        self._last_support = (photos, support) if photos else None
        return support if photos and len(support.prototypes) else None


def _identify(path: Path) -> str:
    """Requests name photos by this, which is no path."""
    return hashlib.sha256(ascii(path.name).encode()).hexdigest()[:16]
