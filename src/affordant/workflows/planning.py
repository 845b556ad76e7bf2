"""The grasps that `affordant grasp`, the server and the ROS node give for one frame, and their records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from PIL import Image

from affordant.errors import UsageError
from affordant.structures.grasp import Grasp, Request
from affordant.structures.gripper import Gripper
from affordant.structures.grounding import Grounding
from affordant.structures.object import Object
from affordant.structures.records import GraspLine, NoGraspLine
from affordant.workflows.model import GroundingModel


@dataclass(frozen=True)
class Plan:
    """
    Attributes:
        grasps: Over all the objects, best first.
        refusals: Each object that has no grasp, or None for the whole frame, with the reason.
    """

    result: Grounding
    action: str
    grasps: list[tuple[Object | None, Grasp]]
    refusals: list[tuple[Object | None, str]]

    def records(self) -> list[GraspLine | NoGraspLine]:
        """As `affordant grasp --json` prints them."""
        frame = {"image": self.result.photo.name, **self.result.whereabouts(), "action": self.action}
        lines = [{**frame, "object": thing and thing.record(), **each.record()} for thing, each in self.grasps]
        lines += [
            {**frame, "object": thing and thing.record(), "pose": None, "reason": why} for thing, why in self.refusals
        ]
        return cast(list[GraspLine | NoGraspLine], lines)

    def plot(self, max_side: int | None = None) -> Image.Image:
        return self.result.plot(self.action, grasps=[each for _, each in self.grasps], max_side=max_side)


@dataclass(frozen=True)
class Planner:
    request: Request
    count: int
    action: str = "hold"

    @classmethod
    def parse(cls, gripper: Gripper | str, approach: str | Sequence[float] | None, count: int) -> "Planner":
        if count < 1:
            raise UsageError(f"the count of grasps must be 1 or more, not {count}")
        return cls(Request.of(gripper, approach), count)

    def of_action(self, model: GroundingModel, action: str) -> "Planner":
        return replace(self, action=model.predictor.match_actions(action)[0])

    def __call__(self, result: Grounding, missing: str | None) -> Plan:
        """For the chosen objects, or else all that offer the action. `missing` is what was chosen and is not there."""
        things: Sequence[Object | None] = [None]
        if result.chosen is not None:
            things = [*result.chosen, *result.lost]
        elif result.scene and result.window.depth:
            things = [each for each in result.objects if each[self.action].present]
            missing = None if things else f"no object that offers {self.action} was found"
        grasps, refusals = list[tuple[Object | None, Grasp]](), list[tuple[Object | None, str]]()
        for thing in things:
            affordance = (result if thing is None else thing)[self.action]
            found = affordance.grasps(*self.request)
            grasps += [(thing, each) for each in found[: self.count]]
            if found.reason:
                is_absent = result.window.depth and not (affordance.present or (thing and thing.lost))
                refusals.append((thing, f"it offers no place to {self.action}" if is_absent else found.reason))
        if result.chosen is None and grasps:  # nobody asked for the sofa
            refusals = []
        grasps.sort(key=lambda each: -each[1].score)
        return Plan(result, self.action, grasps, [*refusals, (None, missing)] if missing else refusals)


def explained(record: GraspLine | NoGraspLine) -> str:
    """A line without a grasp, in words."""
    thing, reason = record["object"], record.get("reason")
    return f"{thing['name'] or 'object'} {thing['id']}: {reason}" if thing else str(reason)
