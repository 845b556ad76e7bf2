"""Keeps a stream's first grasp where it is. Many grasps on one part score alike, so noise alone would reorder them.

Whether the object has moved is judged by its mask, which is far steadier than its depth.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from affordant.grasping.clearance import WAY_IN
from affordant.grasping.surroundings import Surroundings
from affordant.structures.grasp import Anchor, Anchors, Grasp, Request
from affordant.structures.gripper import Gripper
from affordant.structures.pose import Pose, moved

_SHIFT, _SHIFT_SAMPLES = 0.005, 1.5  # metres, or samples if that is more, by which a still object's mask may move
_SHIFTS = np.array([1, 1.6, 1.6])  # times that, for each landmark
_STRAY_POINTS = 8  # that may be in the hand's way by more than the depth's noise


def steadied(
    grasps: list[Grasp], anchors: Anchors, request: Request, around: Surroundings, outward: Pose
) -> list[Grasp]:
    """This frame's grasps, led by the anchor's if that still holds. `outward` leads out of the camera's frame."""
    landmarks, inward = _landmarks(around), np.linalg.inv(outward)
    if anchor := anchors.pop(request, None):
        best = grasps[0].score if grasps else anchor.grasp.score
        kept = replace(anchor.grasp, in_camera=inward @ anchor.grasp.pose, score=best)
        if _is_still(moved(inward, anchor.landmarks), landmarks, around) and _is_clear(kept, request.gripper, around):
            anchors[request] = anchor
            return [kept, *grasps]
        if grasps:  # stay at the same end of the object, with the same turn of the wrist
            nearest = max(grasps, key=lambda each: each.score * _likeness(each, kept))
            grasps = [replace(nearest, score=best), *(each for each in grasps if each is not nearest)]
    if grasps:
        anchors[request] = Anchor(grasps[0], moved(outward, landmarks))
    return grasps


def _landmarks(around: Surroundings) -> NDArray[np.float64]:
    """3 x 3 points at the object's distance: its mask's middle, and two that move as the mask turns or stretches."""
    rays = around.patch.rays[around.is_whole].astype(float)
    variances, directions = np.linalg.eigh(np.cov(rays[:, :2].T, bias=True))
    spreads = directions * np.sqrt(variances.clip(0)) @ directions.T
    return (rays.mean(axis=0) + np.pad(spreads, ((1, 0), (0, 1)))) * np.median(around.own[:, 2])


def _is_still(before: NDArray[np.float64], now: NDArray[np.float64], around: Surroundings) -> bool:
    sideways = np.linalg.norm(before * now[:, 2:] / before[:, 2:] - now, axis=1) / _SHIFTS
    is_as_far = abs(before[0, 2] - now[0, 2]) < 4 * around.noise
    return bool(is_as_far and sideways.max() < max(_SHIFT, _SHIFT_SAMPLES * around.patch.spacing))


def _is_clear(grasp: Grasp, gripper: Gripper, around: Surroundings) -> bool:
    """Whether nothing else has come into the hand's way."""
    slack = around.noise / 2
    swept = gripper.boxes(grasp.width) + np.array([[slack, slack, -WAY_IN], [-slack, -slack, -around.noise]])
    local = moved(np.linalg.inv(grasp.in_camera), around.obstacles)
    local = local[(np.abs(local[:, 0]) < swept[:, 1, 0].max()) & (local[:, 2] < swept[:, 1, 2].max())]
    return bool(((local > swept[:, :1]) & (local < swept[:, 1:])).all(axis=2).sum() <= _STRAY_POINTS)


def _likeness(one: Grasp, other: Grasp) -> float:
    """From a half to 1."""
    distance = np.linalg.norm(one.pose[:3, 3] - other.pose[:3, 3])
    turn = np.abs((one.pose[:3, 1:3] * other.pose[:3, 1:3]).sum(axis=0)).prod()
    return float(1 + turn * np.exp(-distance / 0.05)) / 2
