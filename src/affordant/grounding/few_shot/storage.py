"""The support sets of a taught model as one safetensors file. Names start with the action's index, such as `0/`.

Format 1 has `moments`, and the prototypes as `parts`. Format 2 adds `format_version`, and each field of `Summary`,
stacked; the prototypes that have no summary come first in `parts`.
Format 3, for a model that knows objects, adds `kind`.
"""

from collections.abc import Sequence

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from affordant.errors import ModelError
from affordant.grounding.few_shot import fingerprint
from affordant.grounding.few_shot.support import RANK, Summary, SupportSet

FORMAT_VERSION = 3


def write_support(sets: Sequence[SupportSet]) -> bytes:
    arrays = {}
    for index, each in enumerate(sets):
        stacked = dict(zip(Summary._fields, map(np.stack, zip(*each.summaries, strict=True)), strict=False))
        fields = {"moments": each.moments, "parts": each.prototypes, **stacked}
        arrays |= {f"{index}/{name}": np.ascontiguousarray(array) for name, array in fields.items() if array.size}
    version = FORMAT_VERSION if any(key.endswith("/kind") for key in arrays) else 2
    return save(arrays | {"format_version": np.array([version], np.int32)})


def read_support(content: bytes, count: int, channels: int, kinds: int, name: str) -> list[SupportSet]:
    """`name` is the file's, for messages."""
    shapes = [(fingerprint.LENGTH,), (32,), (channels,), (channels,), (1 + RANK, channels + 1), (kinds,)]
    sets = []
    try:
        arrays = load(content)
        if (found := arrays.get("format_version", np.array(1)).item()) > FORMAT_VERSION:
            raise ModelError(f"{name}: format version {found} is newer than this release reads; upgrade affordant")
        if not all(np.isfinite(each).all() for each in arrays.values()):
            raise ValueError("values that are not finite")
        for index in range(count):
            moments, parts = arrays[f"{index}/moments"], arrays[f"{index}/parts"]
            arrays.setdefault(f"{index}/kind", np.zeros((len(arrays.get(f"{index}/digest", ())), 0), np.float32))
            fields = (arrays.get(f"{index}/{field}", ()) for field in Summary._fields)
            summaries = tuple(Summary(*each) for each in zip(*fields, strict=True))
            unnamed = len(parts) - sum(each.prototype.any() for each in summaries)
            if (
                (moments.shape, parts.shape[1:]) != ((channels + 1,) * 2, (channels,))
                or any([field.shape for field in each] != shapes for each in summaries)
                or unnamed < 0
            ):
                raise ValueError("wrong shapes")
            sets.append(SupportSet(moments, parts[:unnamed], summaries))
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{name} is damaged ({error})") from error
    return sets
