from io import BytesIO

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("fastapi")

from fastapi import UploadFile

from affordant.io.clips import Clip, ClipFrames
from affordant.web.api import _store


def upload(name, image):
    image.save(file := BytesIO(), "PNG")
    return UploadFile(BytesIO(file.getvalue()), filename=name)


def test_uploaded_frames_are_paired_by_their_names(tmp_path):
    depth = [upload(f"../d/{n / 8}.png", Image.fromarray(np.full((6, 8), 1000 + n, np.uint16))) for n in (4, 1, 2, 3)]
    colour = [upload(f"C:\\c\\{n / 8}.jpg", Image.new("RGB", (8, 6), (n, 0, 0))) for n in (1, 3, 4, 5)]
    _store(tmp_path / "depth", depth)
    _store(tmp_path / "colour", colour, ".png")
    frames = ClipFrames(Clip("", tmp_path / "depth", tmp_path / "colour"))
    assert [(red[0, 0, 0], round(metres[0, 0] * 1000)) for red, metres in frames] == [(1, 1001), (3, 1003), (4, 1004)]
