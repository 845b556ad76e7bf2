"""Measurements against truth, real and simulated, that the RGB-D benchmark and the tests share."""

from pathlib import Path

import cv2
import numpy as np
import yaml
from scipy import ndimage

from affordant import Camera
from affordant.geometry.registration import points_in_colour_frame
from affordant.grounding.lifting import AlignedDepth
from affordant.interaction.separation import HAND, OBJECT
from affordant.io.depth import read_depth
from affordant.io.images import read_photo
from affordant.structures.affordance import Affordance
from affordant.structures.arrays import resize_map
from affordant.structures.window import Window
from tabletop.recordings import Recording
from tabletop.sensor import CAMERA


def overlap(found: np.ndarray, truth: np.ndarray, valid: np.ndarray) -> list[float]:
    """IoU of the hand and of the object, over the pixels that have depth."""
    pairs = (((found == label) & valid, (truth == label) & valid) for label in (HAND, OBJECT))
    return [float((a & b).sum() / (a | b).sum()) for a, b in pairs]


def contact_error(recording: Recording, view: int) -> float | None:
    """Metres from the 3D point to the object's true surface. The heatmap is the true mask, at `fast`'s resolution."""
    _, millimetres, truth = next(recording.frames(view))
    grid = ndimage.gaussian_filter(resize_map((truth.labels == OBJECT).astype(np.float32), (68, 68)), 0.5)
    depth = AlignedDepth(read_depth(millimetres)[0], CAMERA, CAMERA.size, 1e-3)
    point = Affordance("hold", 1, True, grid / grid.max(), Window(CAMERA.size, (0, 0, *CAMERA.size), depth)).point_3d
    surface = (CAMERA.ray_grid(CAMERA.size) * truth.depth[..., None])[truth.labels == OBJECT]
    return point and float(np.linalg.norm(surface - point, axis=1).min())


def chessboard_errors(folder: Path, shot: str) -> np.ndarray:
    """Pixels between each corner in the colour picture and that corner sent over from the depth camera."""
    infrared, colour = (
        np.reshape(
            yaml.safe_load((folder / f"{shot}_{name}_points.yaml").read_text().split("---")[1])["points"], (-1, 2)
        )
        for name in ("ir", "color")
    )
    camera = Camera.load(folder)
    pixels = camera.project(points_in_colour_frame(read_depth(folder / f"{shot}_depth.png")[0], camera))
    landed = [ndimage.map_coordinates(pixels[..., axis], infrared.T[::-1].astype(float), order=1) for axis in (0, 1)]
    return np.linalg.norm(np.transpose(landed) - colour.astype(float), axis=1)


def shirt_frames(folder: Path) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray, np.ndarray]:
    """Two grey frames, two depths, the rays and the true flow, at 320 x 240."""
    names = ("000000", "000110")
    colours = (np.asarray(read_photo(folder / "color" / f"{name}.jpg").decoded) for name in names)
    greys = [
        cv2.resize(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), (320, 240), interpolation=cv2.INTER_AREA) for each in colours
    ]
    depths = [read_depth(folder / "depth" / f"{name}.png")[0][::2, ::2].copy() for name in names]
    rays = Camera.load(folder / "intrinsics.txt").window((0, 0, 640, 480), (320, 240)).ray_grid((320, 240))
    return greys, depths, rays, np.load(folder / "true_flow.npz")["flow"][::2, ::2]
