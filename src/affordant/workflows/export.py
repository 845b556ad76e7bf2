"""`affordant.export`."""

from pathlib import Path

from affordant.errors import OutputError, UsageError
from affordant.grounding.export import file as exporting
from affordant.runtime.compute import Precision
from affordant.runtime.folder import NETWORK_FILE, WEIGHTS_FILE, locate
from affordant.workflows.arguments import PathLike
from affordant.workflows.loading import load_grounder


def export(
    model: PathLike, file: PathLike, *, precision: Precision = "int8", objects: bool = False, overwrite: bool = False
) -> Path:
    """Write a grounding model as one ONNX file, which takes an RGB image of any size and gives points.

    Args:
        model: "accurate", "fast", or a model folder.
        file: The file to write, ending in .onnx. It is returned.
        precision: "int8" is for ONNX Runtime on CPUs. "float32" and "float16" use only standard operators.
        objects: Add outputs for each object, after the four for the whole photo.
    """
    folder, file = locate(model), Path(file)
    if file.suffix.lower() != ".onnx":
        raise UsageError(f"{file}: the name must end in .onnx")
    if file.exists() and file.parent.samefile(folder):
        raise OutputError(f"{file}: is part of the model; choose another name")
    if file.exists() and not overwrite:
        raise OutputError(f"{file}: already exists; choose another name, or pass --overwrite")
    parts = (folder / name for name in (NETWORK_FILE, WEIGHTS_FILE))
    exporting.check_fits(str(model), sum(path.stat().st_size for path in parts if path.exists()))
    exporting.export(load_grounder(model, precision=precision).predictor, file, objects)
    return file
