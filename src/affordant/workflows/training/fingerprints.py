"""What tells one training run from another: its settings and its data's content, wherever the files lie."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np

from affordant.datasets import Example
from affordant.datasets.impossible import Impossible
from affordant.files import sha256
from affordant.io.annotations.shapes import MaskFile
from affordant.io.images import read_photo
from affordant.recognition.datasets import LabelledClip
from affordant.structures.arrays import fit_within
from affordant.training.settings import LoopSettings

_DRAWN_SIDE = 512  # finer than any method's targets


def photo_fingerprint(method: str, settings: LoopSettings, examples: Sequence[Example], impossible: Impossible) -> str:
    table = {each.object: sorted(impossible.get(each.object, ())) for each in examples}
    labels = [(e.split, e.view, e.action, e.object, e.photo_key.hex(), _annotation_digest(e)) for e in examples]
    return _digest(method, settings.identity(), table, labels)


def clip_fingerprint(
    method: str, settings: LoopSettings, training: Sequence[LabelledClip], validation: Sequence[LabelledClip]
) -> str:
    splits = [[(clip.fingerprint, clip.labels) for clip in clips] for clips in (training, validation)]
    return _digest(method, settings.identity(), splits)


def _annotation_digest(example: Example) -> str | None:
    if example.annotation is None:
        return None
    if isinstance(example.annotation, MaskFile):
        return sha256(example.annotation.path)
    drawn = example.annotation.render(fit_within(read_photo(example.photo, min_side=1).size, _DRAWN_SIDE))
    return hashlib.sha256(np.round(drawn * 255).astype(np.uint8).tobytes()).hexdigest()


def _digest(*plain: object) -> str:
    """`json` refuses our own classes, so their names and fields can't get in."""
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()
