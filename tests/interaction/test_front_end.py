"""Hand and object, told apart in simulated clips."""

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("cv2")
pytest.importorskip("embreex")

from tabletop.scoring import overlap
from tabletop.sensor import CAMERA
from two_recordings import DARK, LIGHT

from affordant.interaction.front_end import FrontEnd
from affordant.io.clips import Clip, ClipFrames


def separate(folder, separation="geometry", colour=True, camera=CAMERA):
    front_end = FrontEnd(ClipFrames(Clip("", folder / "depth", folder / "rgb" if colour else None, camera)), separation)
    steps = list(front_end.steps())
    left, top, right, bottom = front_end.box
    truth = np.load(folder / "truth.npz")["labels"][:, top:bottom, left:right]
    truth = np.stack([np.asarray(Image.fromarray(each).resize((300, 300), Image.Resampling.NEAREST)) for each in truth])
    found = np.stack([front_end.settle(step) for step in steps])
    return overlap(found, truth, np.stack([np.isfinite(step.frame.depth) for step in steps]))


@pytest.mark.parametrize("options", [{}, {"colour": False}, {"camera": None}])
def test_dark_skin_on_wood_is_separated(two_clips, options):
    assert min(separate(two_clips / DARK.folder(0), **options)) > 0.85


def test_the_papers_thresholds_need_light_skin_and_green_cloth(two_clips):
    assert separate(two_clips / LIGHT.folder(1), "paper")[0] > 0.4  # the sleeve counts as object
    assert separate(two_clips / DARK.folder(0), "paper")[0] < 0.1
