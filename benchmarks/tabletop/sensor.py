"""A Kinect-like camera over the table. Embree casts the rays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

from affordant.io.clips import KINECT_V2
from tabletop.motion import Piece

CAMERA = KINECT_V2
VIEWS = ((0, 52), (65, 45), (-65, 45))  # azimuth from straight ahead of the person, and elevation, in degrees
TABLE = (0.42, 0.5)  # half its depth and width
DISTANCE = 1.0
_LIGHT = np.array([0.2, -0.3, 0.93])
_RAYS = CAMERA.ray_grid(CAMERA.size)


@dataclass(frozen=True)
class Frame:
    """What is really there. Depth is NaN off the table, as if the room were out of range."""

    colour: np.ndarray
    depth: np.ndarray
    labels: np.ndarray
    flow: np.ndarray  # to the next frame, in the camera's frame, for each labelled pixel in row order


class Sensor:
    def __init__(self, view: int, table_colour: Sequence[int], random: np.random.Generator) -> None:
        azimuth, elevation = np.radians(VIEWS[view] + random.normal(0, 2, 2))
        back = np.array([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)])
        right = np.cross((0, 0, 1), back) / np.cos(elevation)
        self._rotation = np.stack([right, np.cross(-back, right), -back])  # table frame -> camera frame
        self._position = back * DISTANCE
        self._light = self._rotation @ _LIGHT

        directions = _RAYS @ self._rotation
        depth = -self._position[2] / directions[..., 2]
        hits = (self._position + directions * depth[..., None])[..., :2]
        on_table = (np.abs(hits) < TABLE).all(axis=2) & (depth > 0)
        weave = cv2.resize(random.normal(1, 0.035, (60, 70)), CAMERA.size) * (
            1 - 0.12 * (hits**2).sum(axis=2).clip(0, 1)
        )
        self._table_depth = np.where(on_table, depth, np.nan).astype(np.float32)
        self._table_colour = np.where(on_table[..., None], weave[..., None] * table_colour, 60).astype(np.float32)

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        return (points - self._position) @ self._rotation.T

    def render(self, pieces: Sequence[Piece], following: Sequence[Piece], paints: Mapping[str, Sequence[int]]) -> Frame:
        vertices, moved = (
            self.to_camera(np.concatenate([each.vertices for each in group])) for group in (pieces, following)
        )
        starts = np.cumsum([0, *(len(piece.vertices) for piece in pieces)])
        faces = np.concatenate([piece.faces + start for piece, start in zip(pieces, starts, strict=False)])
        owners = np.repeat(np.arange(len(pieces)), [len(piece.faces) for piece in pieces])
        scene = EmbreeScene()
        TriangleMesh(scene, vertices.astype(np.float32), faces.astype(np.int32))

        wanted = np.zeros(CAMERA.size[::-1], bool)  # only rays near a piece are cast
        for corners in np.split(CAMERA.project(vertices), starts[1:-1]):
            (left, top), (right, bottom) = (
                np.clip(end, 0, 9999).astype(int) for end in (corners.min(0), corners.max(0) + 2)
            )
            wanted[top:bottom, left:right] = True
        rows, columns = np.nonzero(wanted)
        rays = _RAYS[rows, columns]
        hit = scene.run(np.zeros_like(rays), rays, output=1)
        seen = (hit["primID"] >= 0) & ~(hit["tfar"] > self._table_depth[rows, columns])
        rows, columns, face = rows[seen], columns[seen], hit["primID"][seen]

        depth, colour, labels = self._table_depth.copy(), self._table_colour.copy(), np.zeros(wanted.shape, np.uint8)
        depth[rows, columns] = hit["tfar"][seen]
        labels[rows, columns] = np.array([piece.label for piece in pieces])[owners[face]]
        colour *= 1 - 0.3 * self._shadow(pieces)[..., None]
        normals = hit["Ng"][seen] / np.linalg.norm(hit["Ng"][seen], axis=1, keepdims=True)
        shade = 0.55 + 0.45 * np.abs(normals @ self._light)
        colour[rows, columns] = np.array([paints[piece.paint] for piece in pieces])[owners[face]] * shade[:, None]
        weights = np.stack([1 - hit["u"] - hit["v"], hit["u"], hit["v"]], axis=1)[seen]
        return Frame(colour, depth, labels, np.einsum("nk,nkd->nd", weights, (moved - vertices)[faces[face]]))

    def _shadow(self, pieces: Sequence[Piece]) -> np.ndarray:
        shadow = np.zeros(CAMERA.size[::-1], np.float32)
        for piece in pieces:
            cast = piece.vertices - np.outer(piece.vertices[:, 2] / _LIGHT[2], _LIGHT)
            outline = np.nan_to_num(CAMERA.project(self.to_camera(cast))).clip(-999, 999).astype(np.int32)
            cv2.fillConvexPoly(shadow, cv2.convexHull(outline), 1)
        return cv2.blur(shadow, (7, 7))


def depth_noise(metres: np.ndarray | float) -> np.ndarray | float:
    """The standard deviation at that range, in metres."""
    return 0.001 + 0.0005 * metres**2


def measure(frame: Frame, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """RGB and millimetres as a time-of-flight camera gives them: noisy, with holes and flying pixels at edges."""
    known = np.nan_to_num(frame.depth, nan=2.0)
    kernel = np.ones((2, 2), np.uint8)
    far, near = cv2.dilate(known, kernel), cv2.erode(known, kernel)
    at_edge, chance = far - near > 0.02, random.random(known.shape, np.float32)
    depth = np.where(at_edge & (chance > 0.92), (far + near) / 2, frame.depth)
    depth += random.standard_normal(known.shape, np.float32) * depth_noise(known)
    depth[(at_edge & (chance < 0.3)) | (chance < 0.001)] = np.nan
    colour = cv2.GaussianBlur(frame.colour, (3, 3), 0.5) + 2.5 * random.standard_normal((*known.shape, 1), np.float32)
    return colour.clip(0, 255).astype(np.uint8), np.nan_to_num(depth * 1000).round().astype(np.uint16)
