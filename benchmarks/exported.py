"""How far an exported file's points are from the library's, on the test photos, for the actions marked in each.

python benchmarks/exported.py [MODEL]...
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import DATA, print_table

import affordant
from affordant.datasets import read_dataset
from affordant.grounding.export.file import export
from affordant.io.images import read_photo
from affordant.runtime.backends import open_backend
from affordant.runtime.compute import Compute

# The file's precision, what runs it, and that runtime's arithmetic; OpenVINO's default is bfloat16 where it can.
RUNS = (("int8", "onnxruntime", "int8"), ("float32", "onnxruntime", "float32"), ("float32", "openvino", None))


def moves(name: str, precision: str, compute: Compute) -> np.ndarray:
    """Pairs x (the gap as a share of the longer side, whether the file's point hits, whether the library's does)."""
    model, backend, found = affordant.load(name, precision=precision), open_backend(compute), []
    with TemporaryDirectory() as scratch:
        export(model.predictor, path := Path(scratch, "model.onnx"))
        graph = backend.load(backend.compile(path.read_bytes()), name)
    for example in read_dataset(DATA / "grounding").annotated("test"):
        photo = read_photo(example.photo).full()
        point = graph.run(image=np.asarray(photo))["points"][model.actions.index(example.action)]
        own, truth = model.ground(example.photo)[example.action].point, example.annotation.render(photo.size) > 0.5
        found.append((np.hypot(*point - own) / max(photo.size), truth[point[1], point[0]], truth[own[::-1]]))
    return np.array(found)


if __name__ == "__main__":
    rows = []
    for name in sys.argv[1:] or ["accurate", "fast"]:
        for precision, runtime, arithmetic in RUNS:
            found, *hits = moves(name, precision, Compute(precision=arithmetic, backend=runtime)).T
            over = (f"{np.sum(found > share)} of {len(found)}" for share in (0.02, 0.05))
            on_part = "{:.0f} / {:.0f}".format(*np.sum(hits, axis=1))
            rows.append((f"`{name}`, {precision}", runtime, f"{np.median(found):.1%}", *over, on_part))
    print_table(("file", "run in", "median", "over 2%", "over 5%", "on the part: file / library"), rows)
