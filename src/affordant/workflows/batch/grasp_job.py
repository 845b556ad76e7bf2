"""`grasp`'s job: a frame's grasps, the gripper on its photo, and the cloud with the grippers in it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from affordant.drawing.gripper import hand_points
from affordant.io.clouds import write_ply
from affordant.io.images import write_image
from affordant.structures.grounding import Grounding
from affordant.structures.layers import hands
from affordant.structures.records import GraspLine, NoGraspLine
from affordant.workflows.batch.job import Job, Task
from affordant.workflows.batch.outputs import OUTPUT_SIDE
from affordant.workflows.planning import Plan, Planner


class Planned(NamedTuple):
    records: list[GraspLine | NoGraspLine]
    depth_unit: float | None


@dataclass(frozen=True, kw_only=True)
class GraspJob(Job[Planned]):
    planner: Planner
    _latest: list[Plan] = field(default_factory=list, repr=False)

    VIDEO = "grasps.mp4"

    def finish(self, task: Task, stamps: dict[str, Any], result: Grounding, missing: str | None) -> Planned:
        plan = self.planner(result, missing)
        if self.out:
            write_image(self.out / f"{task.stem}.grasps.jpg", plan.plot(OUTPUT_SIDE))
            shown = hands([each for _, each in plan.grasps], in_camera=False)
            clouds = zip(result.cloud(plan.action), *map(hand_points, shown), strict=True)
            points, colours = (np.vstack([each.reshape(-1, 3) for each in arrays]) for arrays in clouds)
            write_ply(self.out / f"{task.stem}.grasps.ply", points, colours)
        return Planned(plan.records(), result.depth_unit)

    def draw(self, result: Grounding, max_side: int) -> Image.Image:
        return self.plan_frame(result).plot(max_side)

    def plan_frame(self, result: Grounding) -> Plan:
        """A recording's frame is planned once, for its records and its video: asking moves a stream's anchors."""
        if not (self._latest and self._latest[0].result is result):
            self._latest[:] = [self.planner(result, self.choice.apply(result))]
        return self._latest[0]
