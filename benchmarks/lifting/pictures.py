"""One attempt, to look at: the photo, the measured height, and the true meshes from two sides of the hand."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from PIL import Image, ImageDraw

from affordant.structures.pose import moved
from lifting.dropping import to_world
from lifting.hand import Grasp
from lifting.scenes import Scene, Target

SIDE, SPAN = 400, 0.3  # of a panel, in pixels and in metres
_EDGES = [(a, b) for a, b in combinations(range(8), 2) if (a ^ b).bit_count() == 1]
_HAND, _TARGET, _HANDLE, _OTHER = (0, 255, 0), (255, 160, 0), (255, 60, 200), (110, 110, 110)


def draw_attempt(scene: Scene, target: Target, grasp: Grasp | None, caption: str = "") -> Image.Image:
    picture = scene.picture
    to_camera = np.linalg.inv(picture.camera_pose)

    def project(points: np.ndarray) -> np.ndarray:
        return picture.camera.project(moved(to_camera, points))

    middle = picture.points(picture.instances == target.index).mean(axis=0)
    reach = SPAN / 2 * picture.camera.fx / (to_camera[2] @ (*middle, 1))
    corner = project(middle) - reach
    box = (*corner, *(corner + 2 * reach))
    panels = [
        Image.fromarray(each).transform((SIDE, SIDE), Image.Transform.EXTENT, box)
        for each in (picture.colour, _heights(scene))
    ]
    for panel in panels:
        ImageDraw.Draw(panel).circle(((target.click - corner) * SIDE / (2 * reach)).tolist(), 3, "white", "black")
        if grasp:
            _draw_hand(panel, grasp, lambda points: (project(points) - corner) * SIDE / (2 * reach))
    if grasp:
        panels += [_section(scene, target, grasp, across) for across in (1, 0)]
    sheet = Image.new("RGB", (4 * SIDE, SIDE))
    for number, panel in enumerate(panels):
        sheet.paste(panel, (number * SIDE, 0))
    ImageDraw.Draw(sheet).text((6, 4), caption, "white", font_size=16, stroke_width=2, stroke_fill="black")
    return sheet


def _heights(scene: Scene) -> np.ndarray:
    """Lighter is higher, and holes are blue."""
    picture = scene.picture
    up = picture.camera.ray_grid(picture.camera.size) @ picture.camera_pose[2, :3]
    heights = up * picture.depth / 1000 + picture.camera_pose[2, 3]
    grey = 255 * np.sqrt(((heights + 0.005) / 0.15).clip(0, 1))
    return np.where(picture.depth[..., None] > 0, grey[..., None], (0, 0, 160)).astype(np.uint8)


def _section(scene: Scene, target: Target, grasp: Grasp, across: int) -> Image.Image:
    """In the hand's frame, with z down and the axis `across` to the right. Only what is near the hand is drawn."""

    def to_hand(points: np.ndarray) -> np.ndarray:
        return (points - grasp.pose[:3, 3]) @ grasp.pose[:3, :3]

    def project(points: np.ndarray) -> np.ndarray:
        return (to_hand(points)[..., [across, 2]] / SPAN + (0.5, 0.6)) * SIDE

    panel = Image.new("RGB", (SIDE, SIDE))
    table = np.mgrid[-0.4:0.4:0.004, -0.4:0.4:0.004, :1].reshape(3, -1).T
    clouds = [(table, (70, 90, 160), 0.01)]
    for index, (solid, pose) in enumerate(zip(scene.solids, scene.state, strict=True)):
        points = to_world(solid.surface.vertices, pose)
        clouds.append((points, _TARGET if index == target.index else _OTHER, 0.04))
        if index == target.index:
            clouds.append((points[solid.on_handle(solid.surface.vertices)], _HANDLE, 0.04))
    for points, colour, within in clouds:
        near = points[np.abs(to_hand(points)[:, 1 - across]) < within]
        ImageDraw.Draw(panel).point(project(near).ravel().tolist(), colour)
    _draw_hand(panel, grasp, project)
    return panel


def _draw_hand(panel: Image.Image, grasp: Grasp, project: Callable[[np.ndarray], np.ndarray]) -> None:
    draw = ImageDraw.Draw(panel)
    for corners in np.nan_to_num(project(grasp.corners())):
        for a, b in _EDGES:
            draw.line([*corners[a], *corners[b]], _HAND)
