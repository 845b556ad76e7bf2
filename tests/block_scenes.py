"""Depth frames of boxes on a table, by exact ray casting. The world has z up, and the table at z = 0."""

from dataclasses import dataclass

import numpy as np

from affordant import Camera, Gripper
from affordant.grasping.planner import View, plan
from affordant.structures.grasp import Request, Target
from affordant.structures.mask import Mask
from affordant.structures.pose import moved

SIZE = 400, 300
CAMERA = Camera(500, 500, 199.5, 149.5, SIZE)


@dataclass
class Block:
    size: tuple[float, float, float]
    at: tuple[float, float] = (0, 0)
    turn: float = 0  # degrees about z
    base: float = 0

    @property
    def pose(self):
        cos, sin = np.cos(np.radians(self.turn)), np.sin(np.radians(self.turn))
        x, y, z = *self.at, self.base + self.size[2] / 2
        return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, z], [0, 0, 0, 1]])

    def holds(self, points, inset=0.0):
        return (np.abs(moved(np.linalg.inv(self.pose), points)) < np.divide(self.size, 2) - inset).all(axis=-1)


def camera_at(elevation=55, bearing=0, distance=0.6):
    up, round_ = np.radians([elevation, bearing])
    forward = np.array([-np.sin(round_) * np.cos(up), np.cos(round_) * np.cos(up), -np.sin(up)])
    right, pose = np.array([np.cos(round_), np.sin(round_), 0]), np.eye(4)
    pose[:3] = np.column_stack([right, np.cross(forward, right), forward, (0, 0, 0.02) - distance * forward])
    return pose


class Shot:
    """`ids` count the blocks from 0, and are -1 elsewhere."""

    def __init__(self, blocks, pose=None, table=True, noise=0.0, seed=0):
        self.blocks, self.pose = blocks, camera_at() if pose is None else pose
        rays = CAMERA.ray_grid(SIZE) @ self.pose[:3, :3].T
        depths = [np.where(table & (rays[..., 2] < -0.05), -self.pose[2, 3] / rays[..., 2], np.inf)]
        for block in blocks:
            start, steps = np.linalg.solve(block.pose, self.pose[:, 3])[:3], rays @ block.pose[:3, :3] + 1e-12
            ends = (np.multiply.outer((-0.5, 0.5), block.size) - start)[:, None, None] / steps
            near, far = ends.min(axis=0).max(axis=-1), ends.max(axis=0).min(axis=-1)
            depths.append(np.where(near < far, near, np.inf))
        self.ids, depth = np.argmin(depths, axis=0) - 1, np.min(depths, axis=0)
        grain = noise * np.random.default_rng(seed).standard_normal(depth.shape)
        self.depth = np.where(np.isfinite(depth), depth + grain, np.nan).astype(np.float32)

    def grasps(self, part=(0,), whole=None, gripper=None, approach=None, anchors=None):
        """In the world's frame. The blocks that are not the object's are its neighbours."""
        whole = whole or part
        on_part, on_whole = np.isin(self.ids, part), np.isin(self.ids, whole)
        others = [Mask.from_bitmap(self.ids == id) for id in range(len(self.blocks)) if id not in whole]
        point = tuple(np.argwhere(on_part).mean(axis=0)[::-1].astype(int))
        target = Target(Mask.from_bitmap(on_part), point, Mask.from_bitmap(on_whole), others)
        view = View(self.depth, CAMERA, SIZE, self.pose, "world")
        return plan(view, target, Request.of(gripper or Gripper(), approach), anchors)

    def hits(self, grasp, gripper=None):
        """Whether the open hand meets the table or a block, on the last 10 cm of its way."""
        boxes = (gripper or Gripper()).boxes(grasp.width) - np.array([[0, 0, 0.1], [0, 0, 0]])
        grids = [np.meshgrid(*(np.linspace(*ends, 2 + int(np.ptp(ends) / 0.005)) for ends in box.T)) for box in boxes]
        points = moved(grasp.pose, np.vstack([np.stack(each, axis=-1).reshape(-1, 3) for each in grids]))
        return points[:, 2].min() < 0 or any(block.holds(points, 0.001).any() for block in self.blocks)

    def pinches(self, grasp, gripper=None):
        """Whether the pads meet the first block as they close."""
        pad = np.linspace(-0.48, 0.48, 9) * (gripper or Gripper()).tip_length
        x, y, z = np.meshgrid((-0.005, 0, 0.005), np.linspace(-0.5, 0.5, 40) * grasp.width, pad)
        return self.blocks[0].holds(moved(grasp.pose, np.stack([x, y, z], axis=-1))).any()
