"""Procedural textures, as height x width x 3 bytes. Surfaces tile."""

import colorsys

import numpy as np
from PIL import Image, ImageDraw

from scans.world import SURFACE_TEXELS, WRAPPER_TEXELS

_Y, _X = np.mgrid[:SURFACE_TEXELS, :SURFACE_TEXELS].astype(np.float32) / SURFACE_TEXELS


def noise(rng: np.random.Generator, across: int, down: int, size: tuple[int, int] = _X.shape) -> np.ndarray:
    """Smooth, of about unit spread, with this many cells."""
    cells = Image.fromarray(np.pad(rng.standard_normal((down, across), np.float32), 2, "wrap"))
    return np.asarray(cells.resize(size, Image.Resampling.BICUBIC, (2, 2, across + 2, down + 2)))


def wood(rng: np.random.Generator, colour: np.ndarray | None = None) -> np.ndarray:
    if colour is None:
        colour = 255 * np.array(colorsys.hsv_to_rgb(*rng.uniform((0.05, 0.2, 0.3), (0.11, 0.65, 0.9))))
    planks = rng.integers(3, 9)
    plank = (_Y * planks).astype(int)
    rings = np.sin(2.5 * noise(rng, 3, 14) + 2 * np.pi * 40 * _Y + 9 * plank)
    grain = 0.022 * rings + 0.03 * noise(rng, 10, 256) + 0.025 * noise(rng, 3, 30)
    return _bytes((1 + grain + rng.normal(0, 0.04, planks).astype(np.float32)[plank])[..., None] * colour)


def surface(rng: np.random.Generator) -> np.ndarray:
    """Wood, laminate, stone, tiles, cloth or carpet."""
    style, repeats = rng.integers(10), rng.integers(2, 14)
    if style < 3:
        return wood(rng)
    if style < 5:
        pattern = 0.04 * noise(rng, 6, 6)
    elif style == 5:
        pattern = np.exp(-6 * np.abs(noise(rng, 4, 4) + 0.3 * noise(rng, 16, 16) + 0.1 * noise(rng, 64, 64)))
    elif style == 6:
        pattern = (np.minimum(_X * repeats % 1, _Y * repeats % 1) < 0.005 * repeats) + 0.08 * noise(rng, 24, 24)
    elif style == 7:
        pattern = 0.5 * (_X * repeats % 1 < 0.5) + rng.choice([0, 0.5]) * (_Y * repeats % 1 < 0.5)
    else:
        pattern = 0.4 + 0.2 * noise(rng, 20 * repeats, 20 * repeats) + 0.12 * noise(rng, 2 * repeats, 2 * repeats)
    ground = _colour(rng, rng.choice([0.12, 0.6]))
    figure = ground + rng.uniform(0.25, 0.9) * (_colour(rng, 0.5) - ground)
    return _bytes(ground + pattern[..., None] * (figure - ground) + 2 * noise(rng, 256, 256)[..., None])


def wrapper(rng: np.random.Generator, kind: str) -> np.ndarray:
    """A cube map's six faces, one above the other, printed like a package or a ball."""
    side = WRAPPER_TEXELS
    ground, *inks = (tuple(_colour(rng, 1).astype(int)) for _ in range(4))
    face = Image.new("RGB", (side, side), ground)
    draw = ImageDraw.Draw(face)
    if kind == "sports ball":
        draw.arc((-side // 2, 0, side // 2, side), 0, 360, inks[0], int(rng.integers(0, 6)))
        return np.tile(face, (6, 1, 1))
    for ink in inks:
        corners = np.sort(rng.integers(-20, side + 20, (2, 2)), axis=0).ravel().tolist()
        (draw.ellipse if rng.random() < 0.4 else draw.rectangle)(corners, ink)
    for ink in inks:
        word = "".join(map(chr, rng.integers(65, 91, 7)))
        draw.text(rng.integers(4, (side // 3, side - 16)).tolist(), word, ink, font_size=int(rng.integers(8, 20)))
    faces = np.tile(face, (6, 1, 1))
    if kind == "can":
        radii = np.hypot(*np.mgrid[:side, :side] - side / 2)
        faces[4 * side :] = np.tile(_bytes(rng.uniform(120, 210) + 14 * np.sin(radii / 2))[..., None], (2, 1, 3))
    return faces


def _colour(rng: np.random.Generator, most_saturation: float) -> np.ndarray:
    return 255 * np.array(colorsys.hsv_to_rgb(*rng.uniform((0, 0, 0.2), (1, most_saturation, 0.95))), np.float32)


def _bytes(levels: np.ndarray) -> np.ndarray:
    return levels.clip(0, 255).astype(np.uint8)
