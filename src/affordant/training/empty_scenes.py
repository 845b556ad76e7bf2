"""Pictures of nothing in particular (walls, floors, table tops), which offer no action."""

import numpy as np
from PIL import Image

from affordant.structures.arrays import Floats, Size, resize_map


def painted_surface(size: Size, random: np.random.Generator) -> Image.Image:
    """A colour with, by chance, uneven light, grain, seams and a horizon."""
    width, height = size
    x, y = np.meshgrid(np.linspace(-1, 1, width, dtype=np.float32), np.linspace(-1, 1, height, dtype=np.float32))
    picture = np.zeros((height, width, 3), np.float32) + _colour(random)
    if random.random() < 0.3:  # where a wall meets the floor
        picture[y > random.uniform(-0.3, 0.8) + random.normal(0, 0.15) * x] = _colour(random)
    if random.random() < 0.3:  # tiles, planks or bricks
        columns, rows = random.uniform(0.5, 8, 2)
        course = np.floor(y * rows)
        seams = ((y * rows) % 1 < 0.06) | ((x * columns + course * random.choice([0, 0.5])) % 1 < 0.04)
        picture[seams] = picture[seams] * random.uniform(0.4, 1.4)
    if random.random() < 0.8:
        light = random.normal(0, 0.12) * x + random.normal(0, 0.12) * y - random.uniform(0, 0.15) * (x * x + y * y)
        picture *= 1 + light[..., None]
    for _ in range(random.integers(0, 5)):
        picture += _grain(size, random)[..., None]
    if random.random() < 0.5:
        picture += random.normal(0, random.choice([2, 5, 10, 60], p=[0.4, 0.3, 0.2, 0.1]), picture.shape)
    return Image.fromarray(picture.clip(0, 255).astype(np.uint8))


def plain_patch(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    """The plainest of a few small crops along a real photo's border: nearly always background."""
    side = max(1, round(min(photo.size) * random.uniform(0.15, 0.35)))
    crops = []
    for _ in range(5):
        place = random.permutation([random.random(), float(random.integers(2))])
        left, top = (place * (np.array(photo.size) - side)).astype(int).tolist()
        crops.append(photo.crop((left, top, left + side, top + side)))
    return min(crops, key=lambda crop: float(np.asarray(crop.resize((6, 6))).std(axis=(0, 1)).sum()))


def _colour(random: np.random.Generator) -> Floats:
    grey = random.choice([random.uniform(20, 250), 0, 255], p=[0.86, 0.05, 0.09])
    return (grey + random.normal(0, random.choice([0, 8, 25, 70]), 3)).astype(np.float32)


def _grain(size: Size, random: np.random.Generator) -> Floats:
    """Noise of a random coarseness along each axis: plaster, cloud or wood."""
    cells = (2 ** random.uniform(1, 8, 2)).astype(int)
    if random.random() < 0.6:
        cells[1] = cells[0]
    return resize_map(random.normal(0, random.uniform(1, 16), cells).astype(np.float32), size, cubic=True)
