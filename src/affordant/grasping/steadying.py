"""Keeps a stream's first grasp where it is. Many grasps on one part score alike, so noise alone would reorder them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from affordant.grasping.clearance import WAY_IN, clearance_of
from affordant.grasping.patch import PART_LEVEL
from affordant.grasping.surroundings import Surroundings
from affordant.structures.grasp import Anchor, Anchors, Grasp, Request
from affordant.structures.gripper import Gripper
from affordant.structures.pose import Pose, moved

_NOISE = 0.002  # metres by which a point may be inside the gripper,
_STRAY_POINTS = 3  # and how many may be further in
_SLIP = 0.006  # by which what is between the fingers may have moved
_MUCH_BETTER = 2.5  # times its score, which another grasp needs to take its place


def steadied(
    grasps: list[Grasp], anchors: Anchors, request: Request, around: Surroundings, outward: Pose
) -> list[Grasp]:
    """This frame's grasps, led by the anchor's if that still holds. `outward` leads out of the camera's frame."""
    if anchor := anchors.pop(request, None):
        kept = replace(anchor.grasp, in_camera=np.linalg.inv(outward) @ anchor.grasp.pose)
        best = grasps[0].score if grasps else 0
        held = _held(kept, request.gripper, around)
        is_in_place = held is not None and np.abs(held - anchor.held).max() < _SLIP
        if is_in_place and best < _MUCH_BETTER * kept.score and _is_clear(kept, request.gripper, around):
            anchors[request] = anchor
            return [replace(kept, score=max(kept.score, best)), *grasps]
        if grasps:  # the object has moved: stay at the same end of it, with the same turn of the wrist
            nearest = max(grasps, key=lambda each: each.score * _likeness(each, kept))
            grasps = [replace(nearest, score=best), *(each for each in grasps if each is not nearest)]
    if grasps and (held := _held(grasps[0], request.gripper, around)) is not None:
        anchors[request] = Anchor(grasps[0], held)
    return grasps


def _held(grasp: Grasp, gripper: Gripper, around: Surroundings) -> NDArray[np.float64] | None:
    """The middle of what is between the fingers, in the gripper's frame. None if that is not the part."""
    local, (low, high) = moved(np.linalg.inv(grasp.in_camera), around.own), gripper.boxes(grasp.width)[0]
    is_between = (np.abs(local[:, 0]) < high[0]) & (np.abs(local[:, 1]) < low[1]) & (local[:, 2] < high[2] + _NOISE)
    is_between &= local[:, 2] > high[2] - gripper.finger_length
    if is_between.sum() <= _STRAY_POINTS or around.heat[is_between].mean() < PART_LEVEL / 2:
        return None
    return local[is_between].mean(axis=0, dtype=float)


def _is_clear(grasp: Grasp, gripper: Gripper, around: Surroundings) -> bool:
    swept = gripper.boxes(grasp.width) + np.array([[_NOISE, _NOISE, -WAY_IN], [-_NOISE, -_NOISE, -_NOISE]])
    x, y, z = moved(np.linalg.inv(grasp.in_camera), np.vstack([around.own, around.obstacles])).T
    near = np.column_stack([x, y, z])[(np.abs(x) < swept[:, 1, 0].max()) & (z < swept[:, 1, 2].max())]
    hits = ((near > swept[:, :1]) & (near < swept[:, 1:])).all(axis=2).sum()
    # The plane is fitted anew in each frame, so the fingertips are given its noise.
    raised = grasp.in_camera.astype(np.float32)
    raised[:3, 3] -= _NOISE * raised[:3, 2]
    room = clearance_of(raised[None], np.array([grasp.width], np.float32), gripper, around)
    return bool(hits <= _STRAY_POINTS and room.is_above_plane[0] and room.is_seen[0])


def _likeness(one: Grasp, other: Grasp) -> float:
    """From a half to 1."""
    distance = np.linalg.norm(one.pose[:3, 3] - other.pose[:3, 3])
    turn = np.abs((one.pose[:3, 1:3] * other.pose[:3, 1:3]).sum(axis=0)).prod()
    return float(1 + turn * np.exp(-distance / 0.05)) / 2
