"""Plans grasps on one part: tries one approach after another, until one gives a good grasp."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from affordant.grasping.approaches import Direction, approaches, usual_approach
from affordant.grasping.candidates import Candidates, measure
from affordant.grasping.clearance import clearance_of
from affordant.grasping.height_map import HeightMap, axes_along, hidden_sides
from affordant.grasping.patch import NoGrasp, Patch
from affordant.grasping.pinches import find_pinches
from affordant.grasping.scoring import LEAST_SCORE, approach_quality, hold_quality, shade_quality
from affordant.grasping.steadying import steadied
from affordant.grasping.stencils import stencils_of
from affordant.grasping.surroundings import Surroundings
from affordant.structures.arrays import Floats, Size
from affordant.structures.camera import Camera
from affordant.structures.grasp import Anchors, Grasp, Grasps, Request, Target
from affordant.structures.gripper import Gripper
from affordant.structures.pose import Pose

MOST_GRASPS = 10

_GOOD_ENOUGH = 0.7
_BATCH, _PALM_ROOM = 48, 0.002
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
    pose: Floats  # in the camera's frame
    width: float
    thickness: float
    score: float


def plan(view: View, target: Target, request: Request, anchors: Anchors | None = None) -> Grasps:
    """With a stream's `anchors`, the last frame's first grasp stays first for as long as it holds."""
    gripper, outward = request.gripper, np.eye(4) if view.pose is None else view.pose
    try:
        patch = Patch.around(target, view.depth, view.camera, view.photo_size, stencils_of(gripper).reach)
        around = Surroundings.of(patch, target)
    except NoGrasp as refusal:
        return Grasps(reason=str(refusal))
    found, obstacle = _search(around, gripper, None if request.approach is None else request.approach @ outward[:3, :3])
    grasps = [
        Grasp(outward @ pose, width, thickness, score, pose.astype(float), target.object, view.frame_id)
        for pose, width, thickness, score in _distinct(found)
    ]
    if anchors is not None:
        grasps = steadied(grasps, anchors, request, around, outward)[:MOST_GRASPS]
    return Grasps(grasps, None if grasps else _too_wide(around, gripper) or _REASONS[obstacle])


def _search(around: Surroundings, gripper: Gripper, preferred: Direction | None) -> tuple[list[Found], Obstacle]:
    directions, found, furthest = approaches(around, preferred), [], Obstacle.FINGERS
    usual, reach = usual_approach(around), stencils_of(gripper).reach
    above = HeightMap.of(around, usual, reach)
    hidden = cache(lambda: hidden_sides(above, around))
    for direction in directions:
        share = approach_quality(direction @ (usual if preferred is None else preferred), preferred is not None)
        if max((each.score for each in found), default=0) > _GOOD_ENOUGH * share:
            break
        heights = above if np.array_equal(direction, usual) else HeightMap.of(around, direction, reach, hidden())
        more, obstacle = _in_map(heights, around, gripper)
        found += [each._replace(score=each.score * share) for each in more]
        furthest = max(furthest, obstacle)
    return found, furthest


def _in_map(heights: HeightMap, around: Surroundings, gripper: Gripper) -> tuple[list[Found], Obstacle]:
    pinches, is_palm_stopped = find_pinches(heights, gripper)
    if not len(pinches.seed):
        return [], Obstacle.PALM if is_palm_stopped else Obstacle.FINGERS
    candidates = measure(pinches, heights, gripper)
    poses = _poses(heights, candidates, gripper)
    offsets = poses[:, :3, 3] - around.middle
    if around.plane:  # the weight pulls at right angles to it
        offsets -= np.outer(offsets @ around.plane.normal, around.plane.normal)
    scores = hold_quality(candidates, np.linalg.norm(offsets, axis=1))
    order = np.argsort(-scores, kind="stable")[: (scores >= LEAST_SCORE).sum()]
    if not len(order):
        return [], Obstacle.PALM if is_palm_stopped else Obstacle.HOLD if len(scores) else Obstacle.FINGERS
    order = order[candidates.headroom[order] >= _PALM_ROOM]

    found, obstacle = [], Obstacle.PALM
    for start in range(0, len(order), _BATCH):
        batch = order[start : start + _BATCH]
        room = clearance_of(poses[batch], candidates.width[batch], gripper, around)
        obstacle = Obstacle.UNSEEN if room.is_above_plane.any() else obstacle
        final, is_safe = scores[batch] * shade_quality(room.shaded), room.is_above_plane & room.is_seen
        found += [
            Found(poses[index], float(candidates.width[index]), float(candidates.thickness[index]), score)
            for index, score in zip(batch[is_safe], final[is_safe].tolist(), strict=True)
        ]
        if len(found) >= MOST_GRASPS:
            break
    return found, obstacle


def _poses(heights: HeightMap, found: Candidates, gripper: Gripper) -> Floats:
    """K x 4 x 4 in the camera's frame."""
    closing, approach = found.closing @ heights.axes[:2], -heights.axes[2]
    # The hand is the same after half a turn. One of the two is chosen, so that a wrist doesn't spin between frames.
    closing *= np.where(closing @ (1, 0.37, 0) < 0, -1, 1)[:, None]
    poses = np.zeros((len(closing), 4, 4), np.float32)
    poses[:, :3, 0], poses[:, :3, 1], poses[:, :3, 2] = np.cross(closing, approach), closing, approach
    poses[:, :3, 3] = heights.origin + found.tip @ heights.axes - approach * gripper.tip_length / 2
    poses[:, 3, 3] = 1
    return poses


def _distinct(found: list[Found]) -> list[Found]:
    """Best first, without those that are nearly the same as a better one."""
    found = sorted(found, key=lambda each: -each.score)
    poses = np.array([each.pose for each in found])
    is_left, kept = np.ones(len(found), bool), []
    while is_left.any() and len(kept) < MOST_GRASPS:
        kept.append(best := found[is_left.argmax()])
        is_near = np.linalg.norm(poses[:, :3, 3] - best.pose[:3, 3], axis=1) < _SAME_PLACE
        is_left &= ~(is_near & (np.abs((poses[:, :3, 1:3] * best.pose[:3, 1:3]).sum(axis=1)).min(axis=1) > _SAME_TURN))
    return kept


def _too_wide(around: Surroundings, gripper: Gripper) -> str | None:
    """The reason, if the part is wider than the gripper whichever way it is turned on its plane."""
    axes = axes_along(usual_approach(around), around.part)
    angles = np.linspace(0, np.pi, 18, endpoint=False)
    across = around.part @ axes[:2].T @ np.array([np.cos(angles), np.sin(angles)])
    width = np.ptp(np.percentile(across, (1, 99), axis=0), axis=0).min()
    if width < gripper.max_width - 0.006:
        return None
    return f"the part is about {width * 1000:.0f} mm wide, and the gripper opens to {gripper.max_width * 1000:.0f} mm"
