"""Plans the grasps of frame after frame, under parameters that may change between them."""

from typing import NamedTuple

from affordant.grounding.streaming import Stream
from affordant.io.bags.robot_frame import RobotFrame
from affordant.ros2.feed import Feed, Pair
from affordant.ros2.parameters import Parameters
from affordant.structures.choice import Choice
from affordant.structures.pose import CameraPose
from affordant.workflows.model import GroundingModel
from affordant.workflows.planning import Plan, Planner


class _Setting(NamedTuple):
    planner: Planner
    choice: Choice
    robot: RobotFrame


class Worker:
    _setting: _Setting

    def __init__(self, model: GroundingModel, depth_unit: float | None, pose: CameraPose | None) -> None:
        self._model, self._unit, self._pose = model, depth_unit, pose
        self._streams: dict[tuple[str, Choice], Stream] = {}

    def set(self, parameters: Parameters) -> None:
        """From any thread. Raises `UsageError`, and changes nothing, if one of them can't be used."""
        choice = Choice.parse(filter(str.strip, parameters.object.split(",")), parameters.at or None)
        choice.check(self._model.predictor.synonyms)
        planner = Planner.parse(parameters.gripper, parameters.approach or None, parameters.count)
        robot = RobotFrame(self._pose, parameters.frame or None)
        self._setting = _Setting(planner.of_action(self._model, parameters.action), choice, robot)

    def __call__(self, feed: Feed, pair: Pair) -> Plan:
        planner, choice, robot = self._setting
        if (key := (planner.action, choice)) not in self._streams:  # only another choice starts the ids afresh
            stream = self._model.stream((), planner.action, objects=choice.names, at=choice.at, depth_unit=self._unit)
            self._streams = {key: stream}
        result = self._streams[key].process(feed.read(pair, robot))
        return planner(result, choice.apply(result))
