"""`affordant.demo`."""

from itertools import count
from pathlib import Path

from affordant.io import sample
from affordant.io.images import write_image
from affordant.structures.grounding import Grounding
from affordant.workflows.arguments import PathLike
from affordant.workflows.loading import load_grounder


def demo(out: PathLike = ".", *, model: PathLike = "accurate", device: str = "cpu") -> tuple[Grounding, Path]:
    """Ground the sample photo, and write its picture in the folder `out` under a name that is free.

    Returns:
        The result, and the picture's path.
    """
    result = load_grounder(model, device=device).ground(sample.COFFEE)
    paths = (Path(out, f"affordant-demo{f'-{number}' if number > 1 else ''}.jpg") for number in count(1))
    path = next(each for each in paths if not each.exists())
    write_image(path, result.plot())
    return result, path
