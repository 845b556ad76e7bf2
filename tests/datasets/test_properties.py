"""Whatever a file holds, a reader gives instances that can be drawn, or one of our errors."""

import copy
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from annotation_files import SIZE, YOLO_BOX, bndbox, coco, labelme, photos, rectangle, voc, write
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_mask

from affordant.datasets import read_dataset, read_instances
from affordant.errors import AffordantError
from affordant.io.annotations.run_lengths import RunLengths

numbers = st.sampled_from([0, 1, -1, 2, 0.5, 1e308, -1e308, 10**30, 1e-320]) | st.integers(-200, 200)
words = st.sampled_from(["", " ", ".", "..", "/", "a\0", "../a.png", "C:", "nan", "inf", "x" * 300, "mask", "point"])
values = st.recursive(
    st.none() | st.booleans() | numbers | words, lambda inner: st.lists(inner, max_size=4), max_leaves=6
)

DOCUMENTS = [
    labelme(
        "a.png",
        rectangle(group_id=1, flags={"negative": False}),
        rectangle(shape_type="circle", group_id=1),
        rectangle(shape_type="line"),
        {"label": "__ignore__", "points": [[0, 0], [60, 0], [0, 60]]},
    ),
    coco(
        "a.png",
        each=[
            {"attributes": {"rotation": 30}},
            {"segmentation": [[30, 20, 90, 20, 90, 60]], "keypoints": [40, 40, 2], "iscrowd": 0},
            {"segmentation": {"size": [80, 120], "counts": [100, 50, 9450]}, "bbox": None},
        ],
    ),
]
TEXTS = {
    "a.xml": voc("a.png", bndbox(), "<robndbox><cx>9</cx><cy>9</cy><w>6</w><h>4</h><angle>1</angle></robndbox>"),
    "a.txt": f"{YOLO_BOX}\n0 .1 .1 .9 .1 .5 .9\n",
    "data.yaml": "path: .\ntrain: [list.txt]\nval: .\nnames: {0: grip}\nkpt_shape: [1, 2]\n",
    "list.txt": "./a.png\n",
}


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        node[key] = list(node[key]) if isinstance(node[key], tuple) else node[key]
        yield node, key
        yield from places(node[key])


def check(files):
    with tempfile.TemporaryDirectory() as folder, suppress(AffordantError):
        root = write(Path(folder, "outer", "data"), photos("a.png") | files)
        found = [each for photo in read_instances(root).photos for each in photo.instances]
        for left, top, right, bottom in (each.box for each in found):
            assert 0 <= left <= right <= 1
            assert 0 <= top <= bottom <= 1
        for drawable in [*found, *(example.annotation for example in read_dataset(root).examples)]:
            drawn = drawable.render(SIZE)
            assert drawn.shape == SIZE[::-1]
            assert 0 <= drawn.min() <= drawn.max() <= 1.0001


@given(st.sampled_from(DOCUMENTS), st.data())
def test_json_with_any_value_anywhere(document, data):
    document = copy.deepcopy(document)
    spots = list(places(document))
    for at in data.draw(st.lists(st.integers(0, len(spots) - 1), min_size=1, max_size=2)):
        node, key = spots[at]
        node[key] = data.draw(numbers | values)
    check({"a.json": document})


@given(st.sampled_from(sorted(TEXTS)), st.data())
def test_text_with_any_word_anywhere(name, data):
    pieces = re.split(r"([\w./]+)", TEXTS[name])
    for at in data.draw(st.lists(st.integers(0, len(pieces) - 1), min_size=1, max_size=2)):
        # A YAML path that leads out of the dataset would be followed, through whatever this machine holds.
        pieces[at] = str(
            data.draw(
                numbers | words.filter(lambda w: w not in ("/", "C:")) | st.text("[]{}:&*!<>\"' \n0a", max_size=4)
            )
        )
    check({name: "".join(pieces)} if name == "a.xml" else TEXTS | {"a.xml": "", name: "".join(pieces)})


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40)).filter(np.any))
def test_run_lengths_agree_with_pycocotools(mask):
    counts = coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    runs = RunLengths.parse(counts, mask.shape[::-1], "mask")
    assert runs == RunLengths.encode(mask)
    np.testing.assert_array_equal(runs.decode(), mask)
