"""Trains the hand model on the frozen encoder of `fast`, and writes its graph.

    cd benchmarks && python -m hands.train WORK OUT.onnx

WORK keeps the samples' features (3 GB) and the checkpoint.
"""

import logging
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from affordant.interaction.hands import CELLS, head_inputs, open_fast
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.preprocessing import PATCH, TOKEN_STEP
from affordant.training.export import export_onnx
from affordant.training.loop import Trainable, fit, start
from affordant.training.settings import LoopSettings
from hands.samples import film, sheets
from hands.sheets import PRESUMED, SIDE

GRID = SIDE // PATCH
FAINT = 0.3  # a probability that is too high to be passed over
WIDTH, FINE = 128, 16
SETTINGS = LoopSettings(epochs=6, batch_size=24, learning_rate=3e-3)
RECORD = np.dtype(
    [
        ("patches", "i1", (GRID, GRID, 1536)),
        ("detail", "u1", (GRID * CELLS,) * 2 + (3,)),
        ("truth", "u1", (GRID * CELLS,) * 2 + (6,)),
    ]
)


def layer(before: int, after: int, side: int = 3, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(before, after, side, padding=side // 2 * dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU())


class HandHead(Trainable):
    gradient_limit = 2.0

    def __init__(self) -> None:
        super().__init__()
        self.reduce = nn.Sequential(nn.Dropout2d(0.15), layer(1536, WIDTH, 1))
        self.context = nn.ModuleList(layer(WIDTH, WIDTH, dilation=each) for each in (1, 2, 1))
        self.unfold = nn.Sequential(nn.Conv2d(WIDTH, FINE * CELLS**2, 1), nn.PixelShuffle(CELLS))
        self.edges = layer(3, FINE // 2)
        self.refine = nn.Sequential(layer(FINE + FINE // 2, FINE), nn.Conv2d(FINE, 3, 3, padding=1))
        nn.init.constant_(self.refine[1].bias, -2)

    def forward(self, patches: Tensor, detail: Tensor) -> Tensor:
        """N x rows x columns x channels of int8, and RGB at CELLS times that size -> N x 3 maps of logits."""
        coarse = self.reduce(patches.permute(0, 3, 1, 2).float() * TOKEN_STEP)
        for block in self.context:
            coarse = coarse + block(coarse)
        edges = self.edges(torch.log(detail.permute(0, 3, 1, 2).float() + 8) - 4.5)
        return self.refine(torch.cat([self.unfold(coarse), edges], dim=1))

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        logits = self(batch["patches"], batch["detail"]).float()
        target, sureness = (batch["truth"].permute(0, 3, 1, 2) / 255).split(3, dim=1)
        chance = logits.sigmoid()
        # Where the labeller may have missed someone, the model is not punished for seeing them.
        presumed = (sureness > PRESUMED / 2) * (chance.detach() < FAINT) * 0.3
        weight = torch.where(sureness > (1 + PRESUMED) / 2, 1.0, presumed)
        errors = weight * functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
        # Dice makes a small hand count as much as a large one.
        shared, both = ((weight * each).sum((2, 3)) for each in (chance * target, chance**2 + target**2))
        return 3 * errors.mean((0, 2, 3)).sum() + (1 - (2 * shared + 4) / (both + 4)).mean(0).sum()


class Cached:
    def __init__(self, path: Path) -> None:
        self._records = np.memmap(path, RECORD, "r")

    def __len__(self) -> int:
        return len(self._records)

    def draw(self, index: int, random: np.random.Generator) -> dict[str, np.ndarray]:
        return {name: np.array(self._records[index][name]) for name in RECORD.names}


def encode(path: Path) -> None:
    encoder, random = open_fast(ONE_THREAD)[1], np.random.default_rng(0)
    with (draft := path.with_suffix(".part")).open("wb") as file:
        for sheet in sheets(random):
            inputs = head_inputs(encoder, film(sheet, random))
            parts = (
                cv2.resize(sheet[..., n : n + 3], (GRID * CELLS,) * 2, interpolation=cv2.INTER_AREA) for n in (3, 6)
            )
            truth = (255 * np.dstack(list(parts))).round().clip(0, 255)
            file.write(np.array((inputs["patches"], inputs["detail"], truth), RECORD).tobytes())
    draft.rename(path)


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """With its kernels stored as float16. A runtime casts them back once, as it loads."""
    for tensor in (each for each in model.graph.initializer if len(each.dims) == 4):
        name = tensor.name
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}.half"))
        model.graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    return model


def main(work: Path, out: Path) -> None:
    logging.basicConfig(level=logging.INFO)
    cv2.setNumThreads(1)
    work.mkdir(parents=True, exist_ok=True)
    if not (cache := work / "samples.bin").exists():
        encode(cache)
    torch.manual_seed(0)
    head = HandHead().to(memory_format=torch.channels_last)
    fit(
        head,
        Cached(cache),
        SETTINGS,
        accelerator=start(),
        validate=lambda: None,
        checkpoint=work / "checkpoint",
        run="hands",
    )
    rows, columns = torch.export.Dim("rows", min=2, max=96), torch.export.Dim("columns", min=2, max=96)
    inputs = {
        "patches": torch.zeros(1, 15, 26, 1536, dtype=torch.int8),
        "detail": torch.zeros(1, 15 * CELLS, 26 * CELLS, 3, dtype=torch.uint8),
    }
    shapes = [{1: rows, 2: columns}, {1: CELLS * rows, 2: CELLS * columns}]
    graph = export_onnx(head.to(memory_format=torch.contiguous_format), inputs, ["logits"], dynamic_shapes=shapes)
    out.write_bytes(halved(graph).SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
