"""The sample photo and RGB-D frame, for the demo, tests and benchmarks.

`coffee.jpg` is by Rachel Michetti, courtesy of Pikolo Espresso Bar, and in the public domain (CC0). It is
scikit-image's `coffee.png`, saved as a JPEG.

`table.jpg`, `table_depth.png` and `camera.json` are simulated: `benchmarks/render_scans.py sample` renders them from
scans of the YCB Object and Model Set (Calli et al., 2015), which is under CC BY 4.0
(https://creativecommons.org/licenses/by/4.0/). The depth has none of a real sensor's noise or holes.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from affordant.structures.arrays import Pixels

COFFEE = Path(__file__).with_name("coffee.jpg")
CREDIT = "Rachel Michetti, CC0, from scikit-image"

TABLE = Path(__file__).with_name("table.jpg")
TABLE_DEPTH = Path(__file__).with_name("table_depth.png")  # 16-bit millimetres, aligned to the colour
TABLE_CAMERA = Path(__file__).with_name("camera.json")
TABLE_POSE = Path(__file__).with_name("pose.txt")  # the camera's, in the frame of a robot at the table
TABLE_FILES = {  # by the names that the manual's examples use
    "table.jpg": TABLE,
    "table-depth.png": TABLE_DEPTH,
    "table-camera.json": TABLE_CAMERA,
    "table-pose.txt": TABLE_POSE,
}
TABLE_CREDIT = "Simulated, from YCB scans (Calli et al., 2015), CC BY 4.0"


def coffee() -> Pixels:
    """A cup, a saucer and a spoon: 400 x 600 x 3, RGB."""
    return _pixels(COFFEE)


def table() -> Pixels:
    """A drill, bowl, bottle, can, banana, mug, scissors, knife and screwdriver: 480 x 640 x 3, RGB."""
    return _pixels(TABLE)


def _pixels(path: Path) -> Pixels:
    with Image.open(path) as image:
        return np.array(image)
