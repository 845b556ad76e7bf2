"""Prepared SOR3D is known by its 003.png, which is also what many people call a raw frame."""

import numpy as np
import pytest
from PIL import Image

from affordant.errors import DatasetError, InputError
from affordant.recognition.datasets import read_clips
from affordant.recognition.sor3d import find_roots

DEPTH, COLOUR = np.full((4, 4), 900, np.uint16), np.zeros((4, 4, 3), np.uint8)


def write(root, files):
    for name, pixels in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / name)


def write_root(root, numbers, shade=0, takes=("a", "b")):
    write(root, {f"train/cup/{take}/{number:03}.png": COLOUR + shade + number for take in takes for number in numbers})


def shades(clip):
    return [each.getpixel((0, 0))[0] for (each,) in clip.pictures(["appearance", "flow"], None, 1).values()]


@pytest.mark.parametrize(
    ("files", "is_prepared"),
    [
        ({"train/cup/take/003.png": COLOUR}, True),
        ({"train/cup/take/003.png": DEPTH}, False),
        ({"train/take/depth/003.png": DEPTH}, False),
        ({"train/take/Depth/003.tiff": DEPTH, "train/take/color/003.png": COLOUR}, False),
        ({"train/group/take/depth/003.png": DEPTH, "train/group/take/rgb/003.png": COLOUR}, False),
    ],
)
def test_raw_frames_are_not_taken_for_prepared_sor3d(tmp_path, files, is_prepared):
    write(tmp_path, files)
    assert find_roots(tmp_path) == ({"appearance": tmp_path} if is_prepared else {})


@pytest.mark.parametrize(
    ("appearance", "affordance", "flow_frames"), [("Appearance", "Affordance", (1, 2, 3)), ("objects", "hands", (1,))]
)
def test_each_picture_comes_from_its_own_root(tmp_path, appearance, affordance, flow_frames):
    write_root(tmp_path / appearance, (1, 2, 3), takes="abc")
    write_root(tmp_path / affordance, flow_frames, shade=100)
    found = read_clips(tmp_path, tmp_path / "unused")
    assert list(map(shades, found.clips)) == [[3, 101]] * 2
    (failure,) = found.failures
    assert failure.startswith(str(tmp_path / affordance / "train/cup/c/001.png"))


@pytest.mark.parametrize(("name", "numbers"), [("objects", (1, 2, 3)), ("appearance", (1, 3))])
def test_an_appearance_frame_is_never_the_flow(tmp_path, name, numbers):
    write_root(tmp_path / name, numbers)
    clip = read_clips(tmp_path / name, tmp_path / "unused").clips[0]
    assert clip.pictures(["appearance"], None, 1)["appearance"][0].getpixel((0, 0)) == (3, 3, 3)
    with pytest.raises(InputError, match="both of its roots"):
        shades(clip)


def test_the_two_pictures_may_share_a_folder(tmp_path):
    write_root(tmp_path, (1, 3))
    assert shades(read_clips(tmp_path, tmp_path / "unused").clips[0]) == [3, 1]


@pytest.mark.parametrize(
    ("roots", "cause"),
    [
        ({"": ((1,), "a")}, "affordance root alone"),
        ({"one": ((1, 2, 3), "a"), "two": ((1, 2, 3), "a")}, "can't tell"),
        ({"one": ((3,), "a"), "two": ((1,), "b")}, "no recording in common"),
    ],
)
def test_roots_that_make_no_pair_are_refused(tmp_path, roots, cause):
    for name, (numbers, takes) in roots.items():
        write_root(tmp_path / name, numbers, takes=takes)
    with pytest.raises(DatasetError, match=cause):
        read_clips(tmp_path, tmp_path / "unused")
