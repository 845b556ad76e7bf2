"""Plans grasps on one part: tries one approach after another, until one gives a good grasp."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.geometry.points import thinned
from affordant.grasping.approaches import Direction, approaches, usual_approach
from affordant.grasping.candidates import Candidates, measure
from affordant.grasping.clearance import clearance_of
from affordant.grasping.height_map import HeightMap, hidden_sides
from affordant.grasping.patch import NoGrasp, Patch
from affordant.grasping.pinches import find_pinches
from affordant.grasping.scoring import (
    LEAST_SCORE,
    approach_quality,
    depth_quality,
    hold_quality,
    lever_quality,
    shade_quality,
)
from affordant.grasping.steadying import steadied
from affordant.grasping.stencils import stencils_of
from affordant.grasping.surroundings import Surroundings
from affordant.grasping.wide_parts import WidePart
from affordant.structures.arrays import Floats, Size
from affordant.structures.camera import Array, Camera
from affordant.structures.grasp import Anchors, Grasp, Grasps, Request, Target
from affordant.structures.gripper import Gripper
from affordant.structures.pose import Pose

MOST_GRASPS = 10

_GOOD_ENOUGH, _PATIENCE = 0.78, 0.92  # a score at which the search ends, and what each approach tried leaves of it
_BATCH = 48  # candidates whose clearance is checked at once
_PALM_ROOM = 0.002
_WRIST_SIDE = (1, 0.37, 0)  # the fingers' y is on this side; at no angle that things in a picture often lie at
_SAME_PLACE, _SAME_TURN = 0.012, 0.94  # metres, and the cosine of 20 degrees


class View(NamedTuple):
    depth: Floats
    camera: Camera
    photo_size: Size
    pose: Pose | None  # from the camera's frame to that of the results
    frame_id: str


class Obstacle(IntEnum):
    """What stopped the candidates that got furthest."""

    FINGERS, HOLD, PALM, UNSEEN = range(4)


_REASONS = {
    Obstacle.FINGERS: "there is no room for the fingers on both sides of the part",
    Obstacle.HOLD: "the fingers would slip off the part, or close on something else too",
    Obstacle.PALM: "the hand would hit something on its way to the part",
    Obstacle.UNSEEN: "the hand would have to pass through space that the camera doesn't see",
}


class Found(NamedTuple):
    """K of each."""

    pose: Array  # K x 4 x 4, in the camera's frame
    width: Array
    thickness: Array
    score: Array

    def taken(self, which: NDArray[np.int_] | NDArray[np.bool_]) -> "Found":
        return Found(*(each[which] for each in self))


_NOTHING = Found(np.empty((0, 4, 4), np.float32), *np.empty((3, 0), np.float32))


def plan(view: View, target: Target, request: Request, anchors: Anchors | None = None) -> Grasps:
    """With a stream's `anchors`, the last frame's first grasp stays first for as long as it holds."""
    gripper, outward = request.gripper, np.eye(4) if view.pose is None else view.pose
    try:
        patch = Patch.around(target, view.depth, view.camera, view.photo_size, stencils_of(gripper).reach)
        around = Surroundings.of(patch, target)
    except NoGrasp as refusal:
        return Grasps(reason=str(refusal))
    above = HeightMap.of(around, usual_approach(around), stencils_of(gripper).reach)
    preferred = None if request.approach is None else request.approach @ outward[:3, :3]
    found, obstacle = _search(above, around, gripper, preferred)
    reason = _REASONS[obstacle]
    if wide := WidePart.of(around, above, gripper):
        reason = wide.reason if wide.is_solid or len(found.score) else reason
        found = found.taken(found.score >= wide.least_scores(found.pose[:, :3, 2]))
    found = found._replace(score=found.score * depth_quality(around.noise))
    poses, *sizes = (each.astype(float) for each in _distinct(found))
    grasps = [
        Grasp(outward @ pose, width, thickness, score, pose, target.object, view.frame_id, gripper)
        for pose, (width, thickness, score) in zip(poses, np.transpose(sizes).tolist(), strict=True)
    ]
    if anchors is not None:
        grasps = steadied(grasps, anchors, request, around, outward)[:MOST_GRASPS]
    return Grasps(grasps, None if grasps else reason)


def _search(
    above: HeightMap, around: Surroundings, gripper: Gripper, preferred: Direction | None
) -> tuple[Found, Obstacle]:
    usual, reach = usual_approach(around), stencils_of(gripper).reach
    hidden = cache(lambda: hidden_sides(above, around))
    good_enough = _GOOD_ENOUGH * lever_quality(around, thinned(around.part, 200)).max()
    tried, best, furthest = [], 0.0, Obstacle.FINGERS
    for direction in approaches(around, preferred):
        share = approach_quality(float(direction @ (usual if preferred is None else preferred)), preferred is not None)
        if best > good_enough * share:
            continue
        heights = above if np.array_equal(direction, usual) else HeightMap.of(around, direction, reach, hidden())
        found, obstacle = _in_map(heights, above, around, gripper, max(LEAST_SCORE, best / share / 2))
        good_enough *= _PATIENCE
        tried.append(found._replace(score=found.score * share))
        best, furthest = max(best, tried[-1].score.max(initial=0)), max(furthest, obstacle)
    return Found(*map(np.concatenate, zip(*tried, strict=True))), furthest


def _in_map(
    heights: HeightMap, above: HeightMap, around: Surroundings, gripper: Gripper, least: float
) -> tuple[Found, Obstacle]:
    """The safe grasps that score at least `least`, and what stopped the others."""
    pinches, is_palm_stopped = find_pinches(heights, gripper)
    obstacle = Obstacle.PALM if is_palm_stopped else Obstacle.FINGERS
    if not len(pinches.seed):
        return _NOTHING, obstacle
    candidates = measure(pinches, heights, gripper)
    poses = _poses(heights, candidates, gripper)
    scores = hold_quality(candidates, gripper) * lever_quality(around, poses[:, :3, 3])
    if not (is_firm := scores >= least).any():
        return _NOTHING, max(obstacle, Obstacle.HOLD) if len(scores) else obstacle
    order = np.argsort(-scores, kind="stable")
    order, obstacle = order[(is_firm & (candidates.headroom >= _PALM_ROOM))[order]], Obstacle.PALM
    for start in range(0, len(order), _BATCH):
        batch = order[start : start + _BATCH]
        room = clearance_of(poses[batch], candidates.width[batch], gripper, around, above)
        final = scores[batch] * shade_quality(room.shaded)
        if (is_safe := room.is_above_plane & room.is_seen & (final >= least)).any():
            found = Found(poses[batch], candidates.width[batch], candidates.thickness[batch], final)
            return found.taken(is_safe), obstacle
        obstacle = Obstacle.UNSEEN if room.is_above_plane.any() else obstacle
    return _NOTHING, obstacle


def _poses(heights: HeightMap, found: Candidates, gripper: Gripper) -> Floats:
    """K x 4 x 4 in the camera's frame."""
    # The hand is the same after half a turn. One of the two is chosen, so that a wrist doesn't spin between frames.
    closing = found.closing * np.where(found.closing @ heights.axes[:2] @ _WRIST_SIDE < 0, -1, 1)[:, None]
    poses = np.zeros((len(closing), 4, 4), np.float32)
    poses[:, :3, 0], poses[:, :3, 1] = closing[:, ::-1] * (-1, 1) @ heights.axes[:2], closing @ heights.axes[:2]
    poses[:, :3, 2] = -heights.axes[2]
    poses[:, :3, 3] = heights.origin + np.add(found.tip, (0, 0, gripper.tip_length / 2)) @ heights.axes
    poses[:, 3, 3] = 1
    return poses


def _distinct(found: Found) -> Found:
    """Best first, without those that are nearly the same as a better one."""
    left, kept = found.score.copy(), list[int]()
    while left.any() and len(kept) < MOST_GRASPS:
        kept.append(int(left.argmax()))
        best = found.pose[kept[-1]]
        is_near = np.square(found.pose[:, :3, 3] - best[:3, 3]).sum(axis=1) < _SAME_PLACE**2
        left[is_near & (np.abs((found.pose[:, :3, 1:3] * best[:3, 1:3]).sum(axis=1)).min(axis=1) > _SAME_TURN)] = 0
    return found.taken(np.array(kept, int))
