"""Every scan from three sides with its parts in colour, to check the catalogue by eye."""

from contextlib import closing
from pathlib import Path

import numpy as np

from scans import appearance, layout, writing
from scans.catalogue import SCANS
from scans.labels import label
from scans.rendering import Renderer
from scans.world import World, scanned_props

COLOURS = {
    "handle": (0, 255, 0),
    "head": (255, 0, 255),
    "opening": (0, 255, 255),
    "spout": (255, 255, 0),
    "cap": (255, 128, 0),
    "button": (255, 255, 255),
}
SIDES = ((89, 0), (35, 45), (35, 160))  # elevation and azimuth


def render_part_sheet(meshes: Path, out: Path) -> None:
    props = scanned_props(meshes, [name for name, entry in SCANS.items() if entry.parts])
    world, tiles = World(props), []
    with closing(Renderer(world)) as renderer:
        appearance.set_light(world, 0, 70, sun=0.3, ambient=0.5, headlight=0.3)
        renderer.paint("floor", np.full(3 * world.model.texture("floor").width[0] ** 2, 150, np.uint8))
        layout.set_table(world, None)
        for prop in props:
            world.clear()
            layout.rest(world, prop, (0, 0), 0)
            size = np.ptp(world.extremes[prop.name], axis=0)
            for elevation, azimuth in SIDES:
                shot = renderer.shoot(layout.View(elevation, 1.5 * np.linalg.norm(size) + size[2], azimuth=azimuth))
                picture = shot.colour.copy()
                for name, mask in label(world, shot)[0].parts.items():
                    picture[mask] = (picture[mask] + np.array(COLOURS[name])) // 2
                tiles.append(picture[::2, 80:-80:2])
    rows = [np.hstack(tiles[first : first + 9]) for first in range(0, len(tiles), 9)]
    writing.write_picture(out / "parts.jpg", np.vstack(rows), quality=90)
