"""The calls to rclpy. Callbacks only keep messages, and the main thread works on the newest frame."""

import json
import threading
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NoReturn

import rclpy
from geometry_msgs.msg import PoseArray, PoseStamped
from rcl_interfaces.msg import SetParametersResult
from rclpy.exceptions import ParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header, String
from visualization_msgs.msg import MarkerArray

from affordant.errors import InputError, UsageError
from affordant.io.bags.topics import is_compressed
from affordant.io.frames import Topics
from affordant.ros2 import messages
from affordant.ros2.feed import Feed, Pair
from affordant.ros2.parameters import Parameters
from affordant.ros2.worker import Worker
from affordant.structures.camera import Camera
from affordant.structures.layers import hands
from affordant.workflows.planning import Plan, explained

_PATIENCE = 5.0  # seconds without a frame before that is said, and between two messages of the log
_OUTPUTS = {"grasp": PoseStamped, "grasps": PoseArray, "markers": MarkerArray, "overlay": Image, "records": String}


def spin(
    worker: Worker, topics: Topics, camera: Camera | None, parameters: Parameters, arguments: Sequence[str]
) -> None:
    try:  # Ctrl-C is then Python's own, and ends the loop before ROS is shut down
        rclpy.init(args=["affordant", *arguments], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise UsageError(f"ROS can't start: {error}") from error
    executor, is_over = SingleThreadedExecutor(), threading.Event()

    def run_callbacks() -> None:
        while not is_over.is_set():
            executor.spin_once(timeout_sec=0.1)

    callbacks = threading.Thread(target=run_callbacks, daemon=True)
    try:
        try:
            grasper = _Grasper(worker, topics, camera, parameters)
        except ParameterException as error:
            raise UsageError(str(error)) from error
        executor.add_node(grasper.node)
        callbacks.start()
        grasper.run(callbacks)
    finally:
        is_over.set()
        if callbacks.ident:
            callbacks.join()
        executor.shutdown()
        rclpy.shutdown()


class _Grasper:
    def __init__(self, worker: Worker, topics: Topics, camera: Camera | None, parameters: Parameters) -> None:
        self.node = node = rclpy.create_node("affordant")
        self._worker, self._is_listening, self._said, self._may_say_at = worker, False, "", 0.0
        declared = node.declare_parameters("", list(asdict(parameters).items()))
        self._parameters = Parameters(**{each.name: each.value for each in declared})
        worker.set(self._parameters)
        node.add_on_set_parameters_callback(self._on_parameters)

        # As remapped, since whole words of a name say that a picture is rectified, and where its camera_info is.
        try:
            resolved = Topics(*(name and node.resolve_topic_name(name) for name in asdict(topics).values()))
        except RuntimeError as error:
            raise UsageError(
                f"one of {', '.join(filter(None, asdict(topics).values()))} is no topic: {error}"
            ) from error
        self._feed = feed = Feed(resolved, camera, self._listen_to_tf)
        for topic in (feed.colour_topic, feed.depth_topic):
            kind = CompressedImage if is_compressed(topic) else Image
            node.create_subscription(kind, topic, partial(feed.add_image, topic), qos_profile_sensor_data)
        for topic in feed.info_topics:
            node.create_subscription(CameraInfo, topic, partial(self._on_info, topic), qos_profile_sensor_data)
        self._outputs = {name: node.create_publisher(kind, f"~/{name}", 1) for name, kind in _OUTPUTS.items()}
        if self._parameters.frame:
            self._listen_to_tf()

    def run(self, callbacks: threading.Thread) -> NoReturn:
        self._say(f"Reading {self._feed.colour_topic} and {self._feed.depth_topic}", is_fault=False)
        self._may_say_at = 0
        while callbacks.is_alive():
            if pair := self._feed.newest(_PATIENCE):
                self._answer(pair)
            else:
                self._say(f"Waiting for {self._feed.lack}")
        raise InputError("the node's callbacks have stopped; see the error above")

    def _answer(self, pair: Pair) -> None:
        """Every frame that is taken gets an answer, so that an old grasp is never the last word."""
        header = Header(stamp=pair.colour.header.stamp, frame_id=pair.colour.header.frame_id)
        plan: Plan | None
        try:
            plan = self._worker(self._feed, pair)
        except InputError as error:
            stamp = {"sec": header.stamp.sec, "nanosec": header.stamp.nanosec}
            records: list[Any] = [{"stamp": stamp, "object": None, "pose": None, "reason": str(error)}]
            plan, grasps = None, []
        else:
            records, grasps = plan.records(), [each for _, each in plan.grasps]
        header.frame_id = records[0].get("frame_id") or header.frame_id
        poses = [messages.as_pose(each.pose) for each in grasps]
        if poses:
            self._outputs["grasp"].publish(PoseStamped(header=header, pose=poses[0]))
        self._outputs["grasps"].publish(PoseArray(header=header, poses=poses))
        self._outputs["records"].publish(String(data=json.dumps(records)))
        if self._outputs["markers"].get_subscription_count():
            shown = hands(grasps, in_camera=False)
            self._outputs["markers"].publish(messages.as_markers(shown, header))
        if plan and self._outputs["overlay"].get_subscription_count():
            self._outputs["overlay"].publish(messages.as_image(plan.plot(), pair.colour.header))
        self._say("Publishing grasps" if poses else f"No grasp: {explained(records[0])}", is_fault=not poses)

    def _say(self, text: str, is_fault: bool = True) -> None:
        if text != self._said and time.monotonic() >= self._may_say_at:
            self._said, self._may_say_at = text, time.monotonic() + _PATIENCE
            if is_fault:  # rclpy allows one severity for each line of code
                self.node.get_logger().warning(text)
            else:
                self.node.get_logger().info(text)

    def _on_info(self, topic: str, message: Any) -> None:
        try:
            self._feed.add_info(topic, message)
        except InputError as error:
            self._say(f"{topic}: {error}")

    def _on_parameters(self, changes: list[Any]) -> Any:
        own = {each.name: each.value for each in changes if each.name in asdict(self._parameters)}
        try:
            self._worker.set(changed := replace(self._parameters, **own))
        except UsageError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._parameters = changed
        return SetParametersResult(successful=True)

    def _listen_to_tf(self) -> None:
        if self._is_listening:
            return
        from tf2_msgs.msg import TFMessage

        self._is_listening, add = True, self._feed.add_transforms
        fixed = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # sent once, perhaps long ago
        self.node.create_subscription(TFMessage, "/tf_static", lambda message: add(message, is_static=True), fixed)
        self.node.create_subscription(TFMessage, "/tf", lambda message: add(message, is_static=False), 100)
