"""What a model was taught, as one safetensors file. An action's arrays start with its index, such as `0/`.

Format 1 has `moments`, and the prototypes as `parts`. Format 2 adds `format_version`, and the first five fields of
`Summary`, stacked; the prototypes that have no summary come first in `parts`. Format 3 is for models that know objects.
It adds the other fields, and each taught name's `Exemplars` under `names/0/` and so on, with each photo's `row_counts`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from affordant.errors import ModelError
from affordant.grounding.few_shot import fingerprint
from affordant.grounding.few_shot.naming import Exemplars
from affordant.grounding.few_shot.support import OWNERS, RANK, Summary, SupportSet, channel_gains, owner_length
from affordant.runtime.folder import ModelConfig

FORMAT_VERSION = 3
_FIELDS_OF_FORMAT_2 = 5
_DIGEST_LENGTH = 32

Arrays: TypeAlias = Mapping[str, NDArray[Any]]


def write_support(sets: Sequence[SupportSet], names: Sequence[Sequence[Exemplars]], base: ModelConfig) -> bytes:
    arrays = {"format_version": np.array([FORMAT_VERSION if base.objects else 2], np.int32)}
    stored = Summary._fields if base.objects else Summary._fields[:_FIELDS_OF_FORMAT_2]
    for index, each in enumerate(sets):
        stacked = dict(zip(stored, map(np.stack, zip(*each.summaries, strict=True)), strict=False))
        fields = {"moments": each.moments, "parts": each.prototypes, **stacked}
        arrays |= {f"{index}/{name}": np.ascontiguousarray(array) for name, array in fields.items()}
    for index, photos in enumerate(names):
        fields = dict(zip(Exemplars._fields, map(np.concatenate, zip(*photos, strict=True)), strict=True))
        fields["row_counts"] = np.array([len(each.has_name) for each in photos], np.int32)
        arrays |= {f"names/{index}/{name}": array for name, array in fields.items()}
    return save(arrays)


def read_support(
    content: bytes, actions: int, names: int, base: ModelConfig, file: str
) -> tuple[list[SupportSet], list[list[Exemplars]]]:
    """Of so many actions and names. `file` is for messages."""
    assert base.encoder
    channels, kinds = len(channel_gains(base.encoder)), 1 + len(base.objects.names) if base.objects else 0
    try:
        arrays = load(content)
        if (found := arrays.get("format_version", np.array(1)).item()) > FORMAT_VERSION:
            raise ModelError(f"{file}: format version {found} is newer than this release reads; upgrade affordant")
        if not all(np.isfinite(each).all() for each in arrays.values()):
            raise ValueError("values that are not finite")
        return (
            [_read_set(arrays, f"{index}/", channels, base) for index in range(actions)],
            [_read_name(arrays, f"names/{index}/", base.encoder.width, kinds) for index in range(names)],
        )
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{file} is damaged ({error})") from error


def _read_set(arrays: Arrays, prefix: str, channels: int, base: ModelConfig) -> SupportSet:
    owner, lenders = owner_length(base), len(base.labels) if base.objects else 0
    shapes = [
        (fingerprint.LENGTH,),
        (_DIGEST_LENGTH,),
        (channels,),
        (channels,),
        (1 + RANK, channels + 1),
        (OWNERS, owner),
        (),
        (lenders,),
    ]
    moments, parts, count = arrays[f"{prefix}moments"], arrays[f"{prefix}parts"], len(arrays.get(f"{prefix}digest", ()))
    unstored = {} if owner else {"owners": np.zeros((count, OWNERS, 0)), "is_missed": np.zeros(count, bool)}
    unstored["kinship"] = np.zeros((count, lenders), np.float32)
    fields = (arrays.get(prefix + field, unstored.get(field, ())) for field in Summary._fields)
    summaries = tuple(Summary(*each) for each in zip(*fields, strict=True))
    unnamed = len(parts) - sum(each.prototype.any() for each in summaries)
    if (
        (moments.shape, parts.shape[1:]) != ((channels + 1,) * 2, (channels,))
        or any([field.shape for field in each] != shapes for each in summaries)
        or unnamed < 0
        or (owner and unnamed)
    ):
        raise ValueError("wrong shapes")
    return SupportSet(moments, parts[:unnamed], summaries)


def _read_name(arrays: Arrays, prefix: str, channels: int, kinds: int) -> list[Exemplars]:
    counts, (photos, digests, *rows) = arrays[f"{prefix}row_counts"], (arrays[prefix + x] for x in Exemplars._fields)
    total = counts.sum()
    if [each.shape for each in rows] != [(total, channels), (total, kinds), (total,), (total,)] or rows[
        2
    ].dtype != bool:
        raise ValueError("wrong shapes")
    by_photo = photos.reshape(len(counts), fingerprint.LENGTH), digests.reshape(len(counts), _DIGEST_LENGTH)
    pieces = (np.split(each, counts.cumsum()[:-1]) for each in rows)
    found = [Exemplars(*each) for each in zip(*by_photo, *pieces, strict=True)]
    if not all(each.has_name.any() for each in found):
        raise ValueError("a photo without a named object")
    return found
