"""Planners: each is a function from a scene and a target to a grasp in the world's frame, or None."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

import affordant
from lifting.hand import MAX_OPENING, Grasp
from lifting.scenes import Scene, Target

Planner = Callable[[Scene, Target], Grasp | None]
BITE = 0.02  # how far past the surface a baseline's pads go
ROOM = 0.01  # how much wider than the mask the first one opens; it lifts more so than fully open
TABLE_GAP = 0.001  # the baselines are told where the table is, and stop this far above it


def straight_down(scene: Scene, target: Target) -> Grasp:
    """At the centre of the true mask, across its short axis. It is given the true depth too."""
    points = scene.picture.points(scene.picture.instances == target.index)
    short_axis = np.linalg.eigh(np.cov(points[:, :2].T))[1][:, 0]
    position = np.array([*points[:, :2].mean(axis=0), points[:, 2].max() - BITE])
    opening = min(2 * np.abs((points - position)[:, :2] @ short_axis).max() + ROOM, MAX_OPENING)
    return Grasp.at(position, np.array([0, 0, -1]), np.array([*short_axis, 0]), opening).clear_of_table(TABLE_GAP)


def point_normal_axis(model: affordant.GroundingModel) -> Planner:
    """In along the `normal` of the clicked object's `point_3d` for hold, closing across its `axis`."""

    def plan(scene: Scene, target: Target) -> Grasp | None:
        hold = clicked_hold(model, scene, target)
        if hold is None or hold.point_3d is None:
            return None
        approach = -np.array(hold.normal)
        position = hold.point_3d + approach * min(hold.width / 2, BITE)
        seen = Grasp.at(position, approach, np.cross(approach, hold.axis))
        return Grasp(scene.picture.camera_pose @ seen.pose).clear_of_table(TABLE_GAP)

    return plan


def top_grasp(model: affordant.GroundingModel, open_fully: bool = False) -> Planner:
    """The first of `.grasps()` for the clicked object's hold."""

    def plan(scene: Scene, target: Target) -> Grasp | None:
        hold = clicked_hold(model, scene, target)
        grasps = hold.grasps(affordant.Gripper()) if hold is not None else []
        if not grasps:
            return None
        return Grasp(scene.picture.camera_pose @ grasps[0].pose, MAX_OPENING if open_fully else grasps[0].width)

    return plan


def searched(scene: Scene, target: Target) -> Grasp | None:
    """The search's own grasp, which shows whether this machine's physics repeats."""
    return target.proof and Grasp(np.array(target.proof[0]), target.proof[1])


def clicked_hold(model: affordant.GroundingModel, scene: Scene, target: Target) -> affordant.Affordance | None:
    found = ground(model, scene).at(*target.click)
    return None if found is None else found["hold"]


@lru_cache(maxsize=2)
def ground(model: affordant.GroundingModel, scene: Scene) -> affordant.Grounding:
    picture = scene.picture
    return model.ground(picture.colour, depth=picture.depth, camera=picture.camera, depth_unit="mm")
