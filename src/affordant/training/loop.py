"""The one training loop.

All randomness is a function of the seed and the step, so a resumed run needs no generator state and ends with
the same weights as an unbroken one.
"""

import logging
import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState, is_initialized
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, default_collate

from affordant.errors import TrainingError, UsageError
from affordant.parallel import usable_cores
from affordant.progress import Track, silent
from affordant.training.checkpoint import History, Tensors, load_checkpoint, save_checkpoint, snapshot
from affordant.training.devices import has_bfloat16
from affordant.training.optimisers import make_optimiser, set_rate
from affordant.training.settings import LoopSettings

log = logging.getLogger(__name__)

Batch: TypeAlias = dict[str, Tensor]
_MOST_WORKERS = 8


class Samples(Protocol):
    """One epoch's worth of training samples. `draw` takes any randomness from `random`."""

    def __len__(self) -> int: ...

    def draw(self, index: int, random: np.random.Generator) -> Mapping[str, Any]: ...


class Trainable(nn.Module):
    gradient_limit: ClassVar[float | None] = None  # on the norm of a step's gradient
    epoch = 0  # the one in progress, from 0; the loop sets it

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def rate_factor(self, parameter_name: str) -> float:
        """What the learning rate is multiplied by for one parameter."""
        return 1.0


def start(device: str | None = None) -> Accelerator:
    """Pick the device (CUDA if there is one) and the fastest precision that it has in hardware."""
    if device not in (None, "cpu", "cuda"):
        raise UsageError(f"device must be cpu or cuda, not {device!r}")
    if device == "cuda" and not torch.cuda.is_available():
        raise UsageError("device cuda was asked for, but PyTorch finds no CUDA device")
    kind = device or ("cuda" if torch.cuda.is_available() else "cpu")
    precision = "bf16" if has_bfloat16(kind) else "no" if kind == "cpu" else "fp16"
    # Accelerate keeps a process's first choice. It would refuse another, or stay on the CPU without a word.
    state = AcceleratorState() if is_initialized() else None
    if state and state.num_processes == 1 and (state.device.type, state.mixed_precision) != (kind, precision):
        AcceleratorState._reset_state(reset_partial_state=True)
    # Switched-off modules leave parameters without a gradient.
    handlers = [DistributedDataParallelKwargs(find_unused_parameters=True)]
    return Accelerator(cpu=kind == "cpu", mixed_precision=precision, kwargs_handlers=handlers)


def fit(
    network: Trainable,
    samples: Samples,
    settings: LoopSettings,
    *,
    accelerator: Accelerator,
    validate: Callable[[], float | None],
    checkpoint: Path,
    run: str,
    overwrite: bool = False,
    track: Track = silent,
) -> History:
    """Train, resuming from `checkpoint` if it exists, and leave the best epoch's weights in `network`.

    `validate` gives a score where lower is better; if it gives None, the last epoch is kept. `run` identifies the
    data and settings: another run's checkpoint is refused, or with `overwrite` replaced.
    """
    network.to(accelerator.device)
    optimiser = make_optimiser(network, network.rate_factor, settings)
    best: Tensors = {}
    history = History(run)
    if checkpoint.exists():
        with suppress(TrainingError) if overwrite else nullcontext():
            best, history = load_checkpoint(checkpoint, network, optimiser, run)
            log.info("Resuming after epoch %d.", len(history.losses))
        if accelerator.scaler and history.scaler:
            accelerator.scaler.load_state_dict(history.scaler)
    objective, stepper = accelerator.prepare(_Objective(network), optimiser)

    for epoch in range(len(history.losses), settings.epochs):
        network.train()
        network.epoch = epoch
        batches = _batches(samples, settings, epoch, accelerator)
        total = 0.0
        for step, batch in enumerate(track(batches, f"Epoch {epoch + 1}/{settings.epochs}", len(batches))):
            torch.manual_seed(_seed(settings.seed, epoch, step, accelerator.process_index))
            done = (epoch + (step + 0.5) / len(batches)) / settings.epochs
            set_rate(optimiser, settings, done, history.validation)
            total += _accumulate(objective, batch, settings.micro_batch, accelerator)
            if not math.isfinite(total):
                raise _diverged(epoch, checkpoint)
            if network.gradient_limit:
                accelerator.clip_grad_norm_(network.parameters(), network.gradient_limit)
            stepper.step()
            stepper.zero_grad()
        if not all(value.isfinite().all() for value in network.parameters() if value.requires_grad):
            raise _diverged(epoch, checkpoint)

        if accelerator.num_processes > 1:  # batch-norm statistics differ, but all must judge the same network
            for buffer in network.buffers():
                torch.distributed.broadcast(buffer, 0)
        network.eval()
        with torch.no_grad():
            score = validate()
        if score is None or all(score < earlier for earlier in history.validation if earlier is not None):
            best, history.best_epoch = snapshot(network), epoch + 1
        history.losses.append(total / len(batches))
        history.validation.append(score)
        history.scaler = accelerator.scaler.state_dict() if accelerator.scaler else {}
        if accelerator.is_main_process:
            save_checkpoint(checkpoint, network, optimiser, best, history)
            validated = "" if score is None else f", validation {score:.3f}"
            log.info("Epoch %d/%d: loss %.3f%s", epoch + 1, settings.epochs, history.losses[-1], validated)

    accelerator.wait_for_everyone()
    accelerator.free_memory()
    network.load_state_dict(best, strict=False)
    network.cpu().eval()
    return history


def try_step(network: Trainable, samples: Samples, settings: LoopSettings, accelerator: Accelerator) -> None:
    """Raise now what a run's first step would. A GPU gets a whole batch, to show that it fits; a CPU two samples."""
    epoch, count = _Epoch(samples, settings.seed, 0), 2 if accelerator.device.type == "cpu" else settings.batch_size
    batch = default_collate([epoch[index] for index in np.linspace(0, len(samples) - 1, count).astype(int).tolist()])
    network.train()
    network.epoch = settings.epochs - 1  # by then, every loss has started
    objective = accelerator.prepare(_Objective(network))
    try:
        if not math.isfinite(_accumulate(objective, batch, settings.micro_batch, accelerator)):
            raise TrainingError("the loss of the first step is not finite")
    finally:
        accelerator.free_memory()
        network.zero_grad()


def _accumulate(objective: nn.Module, batch: Batch, micro_batch: int, accelerator: Accelerator) -> float:
    """Add up the gradient of the batch's mean loss in passes of equal size, and give that loss.

    Batch norm sees one pass at a time. Without it, the gradient is that of a single pass.
    """
    size = len(next(iter(batch.values())))
    passes, total = math.ceil(size / (micro_batch or size)), torch.zeros((), device=accelerator.device)
    for index, values in enumerate(zip(*(value.tensor_split(passes) for value in batch.values()), strict=True)):
        part = {name: each.to(accelerator.device, non_blocking=True) for name, each in zip(batch, values, strict=True)}
        try:
            with accelerator.no_sync(objective) if index + 1 < passes else nullcontext():
                loss = objective(part) * (len(values[0]) / size)
                accelerator.backward(loss)
        except torch.OutOfMemoryError as error:
            raise TrainingError(
                f"{len(values[0])} samples at once don't fit in the GPU's memory; set micro_batch to fewer"
            ) from error
        total += loss.detach()
    return accelerator.reduce(total, "mean").item()


class _Objective(nn.Module):
    """Mixed precision and DistributedDataParallel both act on `forward`, so the loss has to be called that way."""

    def __init__(self, network: Trainable) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch) -> Tensor:
        return self.network.loss(batch)


class _Epoch(Dataset[Mapping[str, Any]]):
    def __init__(self, samples: Samples, seed: int, epoch: int) -> None:
        self.samples, self.seed, self.epoch = samples, seed, epoch

    def __getitem__(self, index: int) -> Mapping[str, Any]:
        return self.samples.draw(index, np.random.default_rng([self.seed, self.epoch, index, 1]))


def _batches(samples: Samples, settings: LoopSettings, epoch: int, accelerator: Accelerator) -> DataLoader[Any]:
    """Full batches only, the last one topped up from the start. Each process takes its share of each."""
    order = np.random.default_rng([settings.seed, epoch]).permutation(len(samples))
    size = max(min(settings.batch_size, len(samples)), accelerator.num_processes)
    rows = np.resize(order, (math.ceil(len(order) / size), size))
    share = rows[:, accelerator.process_index :: accelerator.num_processes].tolist()
    on_gpu = accelerator.device.type != "cpu"
    return DataLoader(
        _Epoch(samples, settings.seed, epoch),
        batch_sampler=share,
        num_workers=loader_workers(settings, on_gpu),
        pin_memory=on_gpu,
    )


def loader_workers(settings: LoopSettings, on_gpu: bool) -> int:
    """By cores, not by threads: launchers set OMP_NUM_THREADS=1, and one worker would leave a GPU waiting."""
    if settings.workers is not None:
        return settings.workers
    return min(_MOST_WORKERS, usable_cores()) if on_gpu else 0


def _seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


def _diverged(epoch: int, checkpoint: Path) -> TrainingError:
    kept = f" The checkpoint of epoch {epoch} is kept at {checkpoint}." if epoch else ""
    return TrainingError(f"the loss or the weights became NaN in epoch {epoch + 1}; try a lower learning_rate.{kept}")
