"""Recognises a run that release 0.1.0 left unfinished.

Its checkpoint holds nothing of the run but a digest, of that release's presets and in its spelling. Both are written
out here, so today's classes and presets may change. A setting that came later takes its class's default, which must
therefore keep the earlier behaviour.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Generic

import msgspec
from PIL import Image

from affordant.datasets import Example
from affordant.datasets.impossible import Impossible
from affordant.errors import UsageError
from affordant.files import sha256
from affordant.io.annotations.run_lengths import RunLengths
from affordant.io.annotations.shapes import Annotation, MaskFile, Shapes
from affordant.recognition.datasets import LabelledClip
from affordant.training.settings import AnySettings, choose_settings

PRESETS_FILE = Path(__file__).with_name("released_presets.json")


@dataclass(frozen=True)
class ReleasedRun(Generic[AnySettings]):
    method: str
    settings: AnySettings
    setting_names: tuple[str, ...]  # those that the release had, in its order

    def photo_fingerprint(self, examples: Sequence[Example], impossible: Impossible) -> str:
        table = {name: sorted(impossible[name]) for name in sorted(impossible)}
        labels = [(e.split, e.view, e.action, e.object, e.photo_key, _spelt(e.annotation)) for e in examples]
        return self._digest([table, labels], (mask for each in examples for mask in each.files[1:]))

    def clip_fingerprint(self, clips: Sequence[LabelledClip]) -> str:
        return self._digest([[(clip.fingerprint, dict(sorted(clip.labels.items()))) for clip in clips]], ())

    def _digest(self, data: Sequence[object], files: Iterable[Path]) -> str:
        values = {name: getattr(self.settings, name) for name in self.setting_names}
        digest = hashlib.sha256(msgspec.json.encode([self.method, values, *data]))
        for path in files:
            digest.update(sha256(path).encode())
        return digest.hexdigest()


def released_run(
    method: str, kind: type[AnySettings], preset: str | None, overrides: Mapping[str, object]
) -> ReleasedRun[AnySettings] | None:
    """What the release made of this command. None if it would have refused it."""
    stored: dict[str, dict[str, Any]] = msgspec.json.decode(PRESETS_FILE.read_bytes()).get(method)
    if not stored:
        return None
    presets = {name: msgspec.convert(values, kind) for name, values in stored.items()}
    try:
        settings = choose_settings(presets, preset, overrides)
    except UsageError:
        return None
    names = tuple(next(iter(stored.values())))
    as_released = msgspec.convert({name: getattr(settings, name) for name in names}, kind)
    return ReleasedRun(method, settings, names) if settings == as_released else None


def _spelt(annotation: Annotation | None) -> object:
    if isinstance(annotation, MaskFile):
        return {"path": annotation.path.name}
    if not isinstance(annotation, Shapes):
        return annotation and "an array"  # the release could not train on one
    return {
        "boxes": annotation.boxes,
        "polygons": annotation.polygons,
        "points": annotation.points,
        "avoid": [_spelt(each) for each in annotation.avoid],
        "bitmaps": [(extent, _as_png(runs)) for extent, runs in annotation.bitmaps],
        "drawn_on": annotation.drawn_on,
    }


def _as_png(runs: RunLengths) -> bytes:
    """As the release kept a COCO mask. It kept a LabelMe mask's own bytes, which this matches only by chance."""
    buffer = BytesIO()
    Image.fromarray(runs.decode()).save(buffer, "PNG")
    return buffer.getvalue()
