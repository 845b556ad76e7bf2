"""The networks that users would run otherwise, on ready tensors: in eager PyTorch, and exported to our own runtime.

python benchmarks/peers.py    # exports them ahead of a timed run; they are cached
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import timm
import torch
import transformers

from affordant.errors import has_modules
from affordant.runtime.backbones import repository_folder
from affordant.runtime.backends import open_backend
from affordant.runtime.backends.onnx_runtime import onnxruntime
from affordant.runtime.cache import cached
from affordant.runtime.compute import Compute
from affordant.training.export import export_onnx

VIT, DETR, SAM, VIT_ON_EACH = "ViT-S/16", "DETR-R50", "SAM 2.1 tiny", "ViT-S/16 on each object"
OBJECTS = 10


class _Outputs(torch.nn.Module):
    """Only the two outputs that are the answer."""

    def __init__(self, model: torch.nn.Module, *names: str) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, pixels: torch.Tensor, boxes: torch.Tensor | None = None) -> tuple[torch.Tensor, ...]:
        outputs = self.model(pixel_values=pixels, **({} if boxes is None else {"input_boxes": boxes}))
        return tuple(outputs[name] for name in self.names)


def _inputs(name: str) -> dict[str, torch.Tensor]:
    count, size = OBJECTS if name == VIT_ON_EACH else 1, {DETR: (480, 640), SAM: (1024, 1024)}.get(name, (224, 224))
    boxes = {"boxes": torch.tensor([100.0, 100, 400, 400]).repeat(1, OBJECTS, 1)} if name == SAM else {}
    return {"pixels": torch.randn(count, 3, *size), **boxes}


def _network(name: str) -> torch.nn.Module:
    transformers.logging.set_verbosity_error()
    if name == DETR:
        model = transformers.DetrForObjectDetection.from_pretrained(repository_folder("detr"))
        return _Outputs(model, "logits", "pred_boxes")
    if name == SAM:
        model = transformers.Sam2Model.from_pretrained("facebook/sam2.1-hiera-tiny")
        return _Outputs(model, "pred_masks", "iou_scores")
    return timm.create_model("vit_small_patch16_224")


def _folded(graph: bytes) -> bytes:
    """OpenVINO would take many minutes over the constants in SAM's."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with TemporaryDirectory() as scratch:
        options.optimized_model_filepath = f"{scratch}/folded.onnx"
        onnxruntime.InferenceSession(graph, options)
        return Path(options.optimized_model_filepath).read_bytes()


@cache
def eager(name: str) -> Callable[[], object]:
    return partial(torch.inference_mode()(_network(name).eval()), *_inputs(name).values())


@cache
def exported(name: str) -> Callable[[], object]:
    """In OpenVINO, the faster of our back ends for a float graph. It computes in bfloat16 on CPUs that have that."""
    backend, inputs = open_backend(Compute(backend="openvino" if has_modules("openvino") else None)), _inputs(name)

    file = f"benchmark-inputs/peers/{name.replace('/', '-')}"

    def compiled() -> bytes:
        graph = cached(file, lambda: export_onnx(_network(name), inputs, ["answer"]).SerializeToString())
        return backend.compile(_folded(bytes(graph)))

    run = backend.load(cached(f"{file}-{crc32(backend.identity.encode())}", compiled), name).run
    return partial(run, **{key: value.numpy() for key, value in inputs.items()})


if __name__ == "__main__":
    for peer in (VIT, DETR, VIT_ON_EACH, SAM):
        exported(peer)()
