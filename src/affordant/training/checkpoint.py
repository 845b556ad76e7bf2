"""A run's whole state in one safetensors file, so that a kill can never leave half of it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from affordant.errors import OutputError, TrainingError
from affordant.files import atomic

FORMAT_VERSION = 1

Tensors = dict[str, torch.Tensor]


@dataclass
class History:
    """What a run has done so far, epoch by epoch."""

    run: str  # a fingerprint of the data and settings
    losses: list[float] = field(default_factory=list)
    validation: list[float | None] = field(default_factory=list)
    best_epoch: int = 0
    scaler: dict[str, Any] = field(default_factory=dict)  # the float16 loss scale, on GPUs that need one


def snapshot(network: torch.nn.Module) -> Tensors:
    """A copy of all that training changes. Frozen weights are left out."""
    frozen = {name for name, value in network.named_parameters(remove_duplicate=False) if not value.requires_grad}
    return {
        name: value.to("cpu", copy=True).contiguous()
        for name, value in network.state_dict().items()
        if name not in frozen
    }


def save_checkpoint(
    path: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer, best: Tensors, history: History
) -> None:
    tensors = {f"network/{name}": value for name, value in snapshot(network).items()}
    tensors |= {f"best/{name}": value for name, value in best.items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value.contiguous() for name, value in state.items()}
    metadata = {"format_version": str(FORMAT_VERSION), "history": json.dumps(asdict(history))}
    with atomic(path) as temporary:
        try:
            save_file(tensors, temporary, metadata)
        except SafetensorError as error:
            raise OutputError(f"{path}: can't be written: {error}") from error


def stored_run(path: Path) -> str | None:
    """The fingerprint of the run that left this checkpoint. None if there is no checkpoint that can be read."""
    try:
        with safe_open(path, "pt") as file:
            return json.loads(file.metadata()["history"])["run"]
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        return None


def load_checkpoint(
    path: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer, run: str
) -> tuple[Tensors, History]:
    """Restore the network and optimiser in place; return the best weights so far and the history."""
    groups: dict[str, Tensors] = {"network": {}, "best": {}, "optimiser": {}}
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise TrainingError(f"{path}: written by a newer release; upgrade affordant")
            history = History(**json.loads(metadata["history"]))
            if history.run != run:
                raise TrainingError(
                    f"{path}: an unfinished run with other data or settings. Repeat that run's command to "
                    "resume it, choose another folder, or start again with --overwrite."
                )
            for key in file.keys():  # noqa: SIM118 (not a dict)
                group, name = key.split("/", 1)
                groups[group][name] = file.get_tensor(key).clone()
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise TrainingError(f"{path}: the checkpoint is damaged ({error}); start again with --overwrite") from error
    if _shapes(groups["network"]) != _shapes(snapshot(network)):
        raise TrainingError(f"{path}: its weights are not this network's; start again with --overwrite")
    network.load_state_dict(groups["network"], strict=False)
    state: dict[int, Tensors] = {}
    for key, value in groups["optimiser"].items():
        index, name = key.split("/")
        state.setdefault(int(index), {})[name] = value
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return groups["best"], history


def _shapes(tensors: Tensors) -> dict[str, torch.Size]:
    return {name: value.shape for name, value in tensors.items()}
