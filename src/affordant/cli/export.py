"""`affordant export`."""

from pathlib import Path

import affordant
from affordant.cli.console import say
from affordant.runtime.compute import Precision


def export(
    model: str, file: Path, /, *, precision: Precision = "int8", objects: bool = False, overwrite: bool = False
) -> None:
    """Write a grounding model as one ONNX file, which takes an RGB image of any size and gives points.

    Args:
        model: accurate, fast, or a model folder.
        file: The file to write, ending in .onnx.
        precision: int8 is for ONNX Runtime on CPUs. The others use only standard operators; float16 is for GPUs.
        objects: Add outputs for each object, after the four for the whole photo.
        overwrite: Replace the file if it exists.
    """
    affordant.export(model, file, precision=precision, objects=objects, overwrite=overwrite)
    say(f"Wrote {file} ({file.stat().st_size / 1e6:.0f} MB).")
