"""Going on from a trained model. It may have another table of kinds: its heads' outputs are matched by name."""

from collections.abc import Mapping, Sequence
from math import isqrt
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor
from torch.nn import functional

from affordant.datasets.kinds import Kinds
from affordant.errors import TrainingError
from affordant.files import read_bytes
from affordant.methods.scenes.network import SceneNetwork
from affordant.runtime.folder import ENCODER_FILE, HEADS_FILE, ModelConfig, read_config
from affordant.runtime.vit_weights import unpack_weights

_BOX_OUTPUTS, _MASK_OUTPUTS = 5, 1  # which come before the names and the actions
_NEW_ACTION = "hold"  # an action that is new starts as this one, which most things offer


def start_from(folder: Path, network: SceneNetwork) -> None:
    """Give the network the weights of a model that this method trained."""
    if not (folder / HEADS_FILE).is_file():
        raise TrainingError(f"{folder}: has no {HEADS_FILE}, so training can't start from it")
    try:
        learnt = unpack_weights(read_bytes(folder / ENCODER_FILE))
        for name, value in network.encoder.learnt().items():
            value.data.copy_(torch.tensor(learnt[name]))
        heads = load(read_bytes(folder / HEADS_FILE))
        heads["decoder.places"] = _regridded(heads["decoder.places"].float(), network.settings.grid)
        network.load_state_dict(inherited(heads, read_config(folder, ModelConfig), network.kinds), strict=False)
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise TrainingError(f"{folder}: not trained with these settings ({error})") from error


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


def _regridded(places: Tensor, grid: int) -> Tensor:
    """(1 + side x side) x width: a summary token's embedding, and then each cell's."""
    if (side := isqrt(len(places) - 1)) == grid:
        return places
    resized = functional.interpolate(places[1:].T.reshape(1, -1, side, side), grid, mode="bilinear", antialias=True)
    return torch.cat([places[:1], resized.flatten(2)[0].T])


def _places(wanted: Sequence[str], known: Sequence[str], default: int) -> list[int]:
    return [known.index(each) if each in known else default for each in wanted]
