"""The sample photo, for the demo, tests and benchmarks.

`coffee.jpg` is by Rachel Michetti, courtesy of Pikolo Espresso Bar, and in the public domain (CC0). It is
scikit-image's `coffee.png`, saved as a JPEG.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from affordant.structures.arrays import Pixels

COFFEE = Path(__file__).with_name("coffee.jpg")
CREDIT = "Rachel Michetti, CC0, from scikit-image"


def coffee() -> Pixels:
    """A cup, a saucer and a spoon: 400 x 600 x 3, RGB."""
    with Image.open(COFFEE) as image:
        return np.array(image)
