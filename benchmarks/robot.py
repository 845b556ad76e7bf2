"""The way from a frame to a robot: the check of the depth unit, and a door's pull.

python benchmarks/robot.py [units] [door]
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np
from common import DATA, print_table

import affordant
from affordant.io.depth import read_depth

UNITS = {"mm": 1, "0.25mm": 4, "0.2mm": 5, "0.125mm": 8, "0.1mm": 10}


def units() -> None:
    """Each real frame is stored again in each unit, which is then left out."""
    rows, photos = [], sorted(DATA.glob("tabletops/*/color/*.jpg"))
    for name in ("accurate", "fast"):
        model, refused, named = affordant.load(name), Counter(), Counter()
        for photo in photos:
            camera = affordant.Camera.load(photo.parents[1] / "camera.json")
            metres = np.nan_to_num(read_depth(photo.parents[1] / f"depth/{photo.stem}.png", camera.depth_unit)[0])
            for unit, steps in UNITS.items():
                depth = (metres * 1000 * steps).round().clip(0, 65535).astype(np.uint16)
                try:
                    model.ground(photo, "hold", depth=depth, camera=replace(camera, depth_unit=None))
                except affordant.AffordantError as error:
                    refused[unit] += 1
                    named[unit] += f" {unit}" in str(error).partition("probably")[2]
        rows.append([name, *(f"{refused[unit]} ({named[unit]})" for unit in UNITS)])
    print_table([f"Refused of {len(photos)} (with the true unit among those named)", *UNITS], rows)


def door() -> None:
    """The truth is the plane through all of the door that the still camera sees at first."""
    clip, model, errors = DATA / "demonstrations/rgbd/eraser", affordant.load("fast"), []
    for photo in sorted(clip.glob("color/*"))[:7]:
        depth, camera = next(clip.glob(f"depth/{photo.stem}.*")), affordant.Camera.load(clip / "camera.json")
        result = model.ground(photo, "open", depth=depth, camera=camera)
        points = result.cloud()[0][100:450, 540:615].reshape(-1, 3)
        truth = np.linalg.eigh(np.cov(points[np.isfinite(points).all(axis=1)].T))[1][:, 0]
        if (place := result["open"]).pull:
            errors.append(np.degrees(np.arccos(np.abs([place.pull, place.normal] @ truth))))
    print_table(["Frames of 7", "pull (degrees)", "normal"], [[len(errors), *np.median(errors, axis=0).round(1)]])


if __name__ == "__main__":
    for part in (units, door):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
