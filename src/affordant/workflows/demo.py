"""`affordant.demo`."""

from itertools import count
from pathlib import Path

from affordant.drawing.labels import with_caption
from affordant.io import sample
from affordant.io.images import write_image
from affordant.structures.camera import Camera
from affordant.structures.grounding import Grounding
from affordant.workflows.arguments import PathLike
from affordant.workflows.loading import load_grounder


def demo(out: PathLike = ".", *, model: PathLike = "accurate", device: str = "cpu") -> tuple[Grounding, Path]:
    """Ground the sample table, a simulated RGB-D frame, and write its picture in the folder `out`.

    The picture gets a name that is free.

    Returns:
        The result, and the picture's path.
    """
    camera = Camera.load(sample.TABLE_CAMERA)
    result = load_grounder(model, device=device).ground(sample.TABLE, depth=sample.TABLE_DEPTH, camera=camera)
    paths = (Path(out, f"affordant-demo{f'-{number}' if number > 1 else ''}.jpg") for number in count(1))
    path = next(each for each in paths if not each.exists())
    write_image(path, with_caption(result.plot(), sample.TABLE_CREDIT))
    return result, path
