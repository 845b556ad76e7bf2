"""The frame that ships in `affordant.io.sample`: a table as a robot's head camera sees it."""

from contextlib import closing
from pathlib import Path

import numpy as np

from scans import appearance, layout, textures, writing
from scans.rendering import Renderer
from scans.world import World, scanned_props

VIEW = layout.View(elevation=50, distance=0.73, focal=615)
PLACES = {  # x and y in metres, and yaw in degrees
    "power_drill": ((-0.25, 0.2), -12),
    "bowl": ((0.01, 0.2), 0),
    "mustard_bottle": ((0.28, 0.14), 185),
    "mug": ((0.115, 0.0), -12),
    "banana": ((-0.065, 0.02), -50),
    "tomato_soup_can": ((-0.255, -0.04), 185),
    "scissors": ((-0.15, -0.165), -40),
    "knife": ((0.045, -0.19), -25),
    "flat_screwdriver": ((0.22, -0.125), -35),
}


def render_sample_scene(meshes: Path, out: Path) -> None:
    world, rng = World(scanned_props(meshes, PLACES)), np.random.default_rng(3)
    layout.set_table(world, (0.9, 0.8))
    for name, (at, yaw) in PLACES.items():
        layout.rest(world, world.props[name], at, yaw)
    world.settle()
    appearance.set_light(world, azimuth=-140, elevation=60, sun=0.36, ambient=0.52, headlight=0.32)
    with closing(Renderer(world, oversampling=3, shadow_texels=8192)) as renderer:
        renderer.paint("table", textures.wood(rng, np.array((190, 168, 140))))
        world.model.material("table").texrepeat, world.model.material("table").specular = 5, 0
        shot = renderer.shoot(VIEW)
    writing.write_picture(out / "table.jpg", shot.colour, quality=93, subsampling=0, comment=writing.CREDIT)
    writing.write_depth(out / "table_depth.png", shot.depth)
    writing.write_camera(out / "camera.json", VIEW)
