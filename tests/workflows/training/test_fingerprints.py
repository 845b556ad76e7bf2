import json
import shutil
from dataclasses import dataclass, replace

import pytest
from PIL import Image
from toys import save

pytest.importorskip("cv2")

from affordant.datasets import read_dataset
from affordant.io.annotations.shapes import Shapes
from affordant.training.settings import LoopSettings
from affordant.workflows.training.fingerprints import photo_fingerprint


def write(root, right=30, colour="red"):
    photo = save(Image.new("RGB", (60, 40), colour), root / "train/a.png")
    shapes = [{"label": "hold", "shape_type": "rectangle", "points": [[10, 10], [right, 30]]}]
    document = {"imagePath": "a.png", "imageWidth": 60, "imageHeight": 40, "shapes": shapes}
    photo.with_suffix(".json").write_text(json.dumps(document))
    return read_dataset(root).examples


def fingerprint(examples, method="supervised", impossible=None, **settings):
    return photo_fingerprint(method, LoopSettings(**settings), examples, impossible or {})


def test_a_run_is_the_same_wherever_its_data_lies_and_whatever_holds_it(tmp_path):
    @dataclass(frozen=True)
    class Renamed(Shapes):
        added: int = 0

    (example,) = examples = write(tmp_path / "a")
    moved = read_dataset(shutil.copytree(tmp_path / "a", tmp_path / "b")).examples
    renamed = [replace(example, annotation=Renamed(example.annotation.boxes))]
    other_objects = fingerprint(examples, impossible={"sofa": {"hold"}})
    assert fingerprint(examples) == fingerprint(moved) == fingerprint(renamed) == other_objects


def test_whatever_training_reads_makes_another_run(tmp_path):
    (example,) = examples = write(tmp_path / "a")
    runs = [
        fingerprint(examples),
        fingerprint(examples, "watch"),
        fingerprint(examples, seed=1),
        fingerprint(examples, impossible={example.object: {"sit_on"}}),
        fingerprint(write(tmp_path / "b", right=31)),
        fingerprint(write(tmp_path / "c", colour="blue")),
        fingerprint([replace(example, action="push")]),
        fingerprint([replace(example, split="val")]),
    ]
    assert len(set(runs)) == len(runs)
