"""`affordant.demo`."""

from itertools import count
from pathlib import Path

from affordant.drawing.labels import with_caption
from affordant.errors import OutputError
from affordant.files import read_bytes, write_bytes
from affordant.io import sample
from affordant.io.images import write_image
from affordant.structures.grounding import Grounding
from affordant.workflows.arguments import PathLike
from affordant.workflows.loading import load_grounder


def demo(
    out: PathLike = ".", *, model: PathLike = "accurate", files: bool = False, device: str = "cpu"
) -> tuple[Grounding, Path]:
    """Ground the sample table, a simulated RGB-D frame, and write its picture in the folder `out`.

    The picture gets a name that is free.

    Args:
        files: Also write the frame itself: table.jpg, table-depth.png, table-camera.json and table-pose.txt.

    Returns:
        The result, and the picture's path.
    """
    if files:
        _write_files(Path(out))
    grounder = load_grounder(model, device=device)
    result = grounder.ground(sample.TABLE, depth=sample.TABLE_DEPTH, camera=sample.TABLE_CAMERA)
    paths = (Path(out, f"affordant-demo{f'-{number}' if number > 1 else ''}.jpg") for number in count(1))
    path = next(each for each in paths if not each.exists())
    write_image(path, with_caption(result.plot(), sample.TABLE_CREDIT))
    return result, path


def _write_files(folder: Path) -> None:
    contents = {folder / name: read_bytes(source) for name, source in sample.TABLE_FILES.items()}
    if taken := [path for path, content in contents.items() if path.exists() and read_bytes(path) != content]:
        raise OutputError(f"{taken[0]}: another file has that name; choose another folder with --out")
    for path, content in contents.items():
        write_bytes(path, content)
