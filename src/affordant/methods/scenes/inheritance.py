"""Going on from a model that has another table of kinds: its heads' outputs are matched by name."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from affordant.datasets.kinds import Kinds
from affordant.runtime.folder import ModelConfig

_BOX_OUTPUTS, _MASK_OUTPUTS = 5, 1  # which come before the names and the actions
_NEW_ACTION = "hold"  # an action that is new starts as this one, which most things offer


def inherited(heads: Mapping[str, Tensor], start: ModelConfig, kinds: Kinds) -> dict[str, Tensor]:
    """`start`'s heads, with the outputs that `kinds` needs. A kind that is new starts as a thing with no name."""
    assert start.objects
    old_names = list(start.objects.names)
    names = [*_places([kind.name for kind in kinds.named], old_names, len(old_names)), len(old_names)]
    actions = _places(kinds.actions, start.labels, *_places([_NEW_ACTION], start.labels, 0))
    judged = [*names, *(len(old_names) + 1 + each for each in actions)]
    judge, maps = (
        torch.tensor([*range(first), *(first + each for each in rest)])
        for first, rest in ((_BOX_OUTPUTS, judged), (_MASK_OUTPUTS, actions))
    )
    rows = {"decoder.judge.2": judge, "decoder.coarse": maps, "decoder.refine.2": maps}
    return {
        name: values[rows[layer]] if (layer := name.rpartition(".")[0]) in rows else values
        for name, values in heads.items()
    }


def has_kinds(model: ModelConfig, kinds: Kinds) -> bool:
    names = list(model.objects.names) if model.objects else []
    return (names, list(model.labels)) == ([kind.name for kind in kinds.named], kinds.actions)


def _places(wanted: Sequence[str], known: Sequence[str], default: int) -> list[int]:
    return [known.index(each) if each in known else default for each in wanted]
