from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from affordant import Camera, Frame, Object
from affordant.grounding.lifting import AlignedDepth
from affordant.grounding.unit_check import DepthUnitError, UnitCheck, _sizes
from affordant.io import sample
from affordant.structures.mask import Mask

CAMERA = replace(Camera.load(sample.TABLE.with_name("camera.json")), depth_unit=None)
MILLIMETRES = np.asarray(Image.open(sample.TABLE.with_name("table_depth.png")))


def scene(distance, **sizes):
    """Objects of these names and longest sides, in metres."""
    depth = AlignedDepth(np.full((48, 64), distance, np.float32), Camera(60, 60, 32, 24), (640, 480), 1e-3)
    boxes = {name: (0, 0, round(600 * size / distance), 20) for name, size in sizes.items()}
    objects = [
        Object(1, name, 0.9, box, Mask((640, 480), box, np.ones((4, 4), np.float32)), [], None)
        for name, box in boxes.items()
    ]
    window = SimpleNamespace(depth=replace(depth, is_unit_assumed=True))
    return SimpleNamespace(scene=True, objects=objects, window=window, photo=SimpleNamespace(name="it"))


@pytest.mark.parametrize(
    ("distance", "sizes", "likely"),
    [
        (3.0, {"cup": 0.6}, r"0.2mm \(which puts the cup 0.6 m away\)"),
        (7.0, {"cup": 1.2, "knife": 2.2, "chair": 1.0}, "0.1mm"),
        (0.08, {"cup": 0.012, "banana": 0.02}, "cm"),
        (1.0, {"cup": 0.3}, None),  # only large
        (2.0, {"cup": 0.6, "banana": 0.2, "laptop": 0.35}, None),  # a bin that is misnamed
        (0.5, {"cup": 0.02, "chair": 0.06}, None),  # a doll's
        (0.15, {"couch": 0.1}, None),
        (8.0, {"box": 3.0}, None),
    ],
)
def test_only_a_scene_that_is_mostly_far_off_is_refused(distance, sizes, likely):
    result = scene(distance, **sizes)
    if likely is None:
        assert UnitCheck()(result) is result
        return
    with pytest.raises(DepthUnitError, match=f"^it: .*The unit is probably {likely}"):
        UnitCheck()(result)


def test_a_stream_keeps_its_verdict():
    check = UnitCheck()
    for result in (scene(3.0, cup=0.6), scene(3.0)):
        with pytest.raises(DepthUnitError):
            check(result)
    check(scene(1.0, cup=0.12))
    assert check(misnamed := scene(3.0, cup=0.6)) is misnamed


def test_a_frame_in_fifths_of_a_millimetre_needs_its_unit_stated(fast):
    with pytest.raises(DepthUnitError, match=r"probably 0\.2mm"):
        fast.ground(sample.TABLE, "hold", depth=MILLIMETRES * 5, camera=CAMERA)
    with pytest.raises(DepthUnitError, match=r"probably 0\.1mm"):
        next(fast.stream([Frame(sample.TABLE, depth=MILLIMETRES * 10)], "hold", camera=CAMERA, follow=False))
    assert fast.ground(sample.TABLE, "hold", depth=MILLIMETRES * 5, camera=CAMERA, depth_unit="mm").depth_unit == 1e-3


def test_no_real_frame_is_refused(fast, shared):
    for photo in sorted(shared.glob("tabletops/[pr]*/color/*.jpg"))[::2]:  # those in millimetres
        camera = replace(Camera.load(photo.parents[1] / "camera.json"), depth_unit=None)
        assert fast.ground(photo, "hold", depth=photo.parents[1] / f"depth/{photo.stem}.png", camera=camera).objects


def test_the_table_is_of_names_that_the_shipped_model_gives(fast):
    assert _sizes().keys() <= fast.config.objects.names.keys()
    assert all(least < usual < most for least, usual, most in _sizes().values())
