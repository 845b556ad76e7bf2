"""`affordant export`."""

from pathlib import Path

import affordant
from affordant.cli.console import say
from affordant.errors import OutputError, UsageError
from affordant.runtime.folder import NETWORK_FILE, WEIGHTS_FILE, locate
from affordant.runtime.session import Precision


def export(model: str, file: Path, /, *, precision: Precision = "int8", overwrite: bool = False) -> None:
    """Write a grounding model as one ONNX file, which takes an RGB image of any size and gives points.

    Args:
        model: accurate, fast, or a model folder.
        file: The file to write, ending in .onnx.
        precision: int8 is for ONNX Runtime on CPUs. The others use only standard operators; float16 is for GPUs.
        overwrite: Replace the file if it exists.
    """
    from affordant.grounding import export as exporting

    folder = locate(model)
    if file.suffix.lower() != ".onnx":
        raise UsageError(f"{file}: the name must end in .onnx")
    if file.exists() and file.parent.samefile(folder):
        raise OutputError(f"{file}: is part of the model; choose another name")
    if file.exists() and not overwrite:
        raise OutputError(f"{file}: already exists; choose another name, or pass --overwrite")
    parts = (folder / name for name in (NETWORK_FILE, WEIGHTS_FILE))
    exporting.check_fits(model, sum(path.stat().st_size for path in parts if path.exists()))
    exporting.export(affordant.load_grounder(model, precision=precision).predictor, file)
    say(f"Wrote {file} ({file.stat().st_size / 1e6:.0f} MB).")
