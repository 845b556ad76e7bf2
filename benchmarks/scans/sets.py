"""The training and test sets. A picture depends only on the seed, the split and its number."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from scans import appearance, layout, writing
from scans.catalogue import SCANS, TRAINING_SCANS
from scans.labels import label
from scans.rendering import Renderer
from scans.world import World, plain_props, scanned_props

TEST_FOCAL = 615  # one camera.json serves all the test frames


def render_pictures(meshes: Path, out: Path, split: str, seed: int, numbers: range) -> dict[str, list]:
    """Writes the pictures, and gives their annotations. Test frames have all the scans, their own colours and depth."""
    is_test = split == "test"
    scans = scanned_props(meshes, SCANS if is_test else TRAINING_SCANS)
    plain = plain_props(np.random.default_rng(seed))
    world, pictures = World(scans + plain), {}
    with closing(Renderer(world)) as renderer:
        for number in numbers:
            rng = np.random.default_rng([seed, is_test, number])
            view = layout.random_view(rng)
            if is_test:
                view = replace(view, focal=TEST_FOCAL, distance=view.distance * TEST_FOCAL / view.focal)
            count = rng.integers(4, 10)
            distractors = 0 if is_test else rng.integers(count // 3 + 1)
            props = [*rng.choice(scans, count - distractors, False), *rng.choice(plain, distractors, False)]
            layout.scatter(world, props, view, rng)
            appearance.dress(renderer, rng)
            shot = renderer.shoot(view)
            colour = shot.colour if is_test else appearance.tint(world, shot, rng)
            name = f"scans_{split}_{number:04}"
            writing.write_picture(out / "images" / f"{name}.webp", appearance.photograph(colour, rng), quality=80)
            pictures[f"{name}.webp"] = writing.annotate(label(world, shot))
            if is_test:
                writing.write_depth(out / "depth" / f"{name}.png", shot.depth)
                writing.write_camera(out / "camera.json", view)
    return pictures
