"""Light, surfaces, tints and a camera's flaws: what varies a picture and leaves its masks alone."""

import numpy as np
from PIL import Image, ImageFilter
from scipy.spatial.transform import Rotation

from scans import textures
from scans.layout import HEIGHT, WIDTH
from scans.rendering import Renderer, Shot
from scans.world import World


def set_light(world: World, azimuth: float, elevation: float, sun: float, ambient: float, headlight: float) -> None:
    """Only the sun casts shadows. Angles are degrees."""
    towards = Rotation.from_euler("ZY", (azimuth, -elevation), degrees=True).apply((1, 0, 0))
    light, lamp = world.model.light("sun"), world.model.vis.headlight
    light.pos, light.dir, light.diffuse, light.specular = 2 * towards, -towards, sun, sun / 2
    lamp.ambient[:], lamp.diffuse[:], lamp.specular[:] = ambient, headlight, 0.15


def dress(renderer: Renderer, rng: np.random.Generator) -> None:
    world, sun = renderer.world, rng.uniform(0.12, 0.65)
    set_light(world, rng.uniform(0, 360), rng.uniform(35, 85), sun, rng.uniform(0.6, 0.8) - 0.6 * sun, 0.3)
    for name in ("floor", "table", "bin"):
        renderer.paint(name, textures.surface(rng))
        material = world.model.material(name)
        material.texrepeat, material.specular = rng.uniform(1.5, 4), rng.uniform(0, 0.15)
    for prop in world.present:
        world.model.material(prop.name).specular = rng.uniform(0, 0.8)
        if not prop.mesh:
            renderer.paint(prop.name, textures.wrapper(rng, prop.entry.kind))


def tint(world: World, shot: Shot, rng: np.random.Generator) -> np.ndarray:
    """Turns each prop's hue, and lightens its blacks: the scanner made steel black."""
    colour = shot.colour.copy()
    for prop in world.present:
        if rng.random() < 0.2:
            continue
        mask = shot.geoms == world.model.geom(prop.name).id
        levels = colour[mask] / 255
        grey = levels.mean(axis=1, keepdims=True)
        turn = Rotation.from_rotvec(np.full(3, rng.uniform(0, 2 * np.pi) / np.sqrt(3))).as_matrix()
        chroma = (levels - grey) @ turn * rng.choice([0.1, 0.6, 1, 1.1])
        levels = grey ** rng.uniform(0.35, 1.15) * rng.normal(1, 0.06, 3) + chroma
        colour[mask] = (255 * levels).clip(0, 255)
    return colour


def photograph(colour: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Blur, uneven light, a colour cast and grain."""
    soft = np.asarray(Image.fromarray(colour).filter(ImageFilter.GaussianBlur(rng.uniform(0.45, 0.95))), np.float32)
    light = 1 + rng.uniform(0.02, 0.12) * textures.noise(rng, 3, 2, (WIDTH, HEIGHT))
    grain = rng.uniform(0, 2) * rng.standard_normal((HEIGHT, WIDTH, 1), np.float32)
    return (soft * light[..., None] * rng.normal(1, 0.035, 3).astype(np.float32) + grain).clip(0, 255).astype(np.uint8)
