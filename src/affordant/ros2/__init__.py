"""The ROS 2 node. Only `node` and `messages` import ROS."""

from collections.abc import Sequence
from dataclasses import replace

from affordant.errors import MissingExtraError, UsageError, has_modules, require_extra
from affordant.io.depth import Unit
from affordant.io.frames import ANY_TOPICS, Topics
from affordant.ros2.parameters import Parameters
from affordant.structures.pose import PoseSource
from affordant.workflows.arguments import CameraSource, PathLike, read_calibration, read_camera_pose
from affordant.workflows.loading import load_grounder

# realsense-ros's, with align_depth.enable:=true.
COLOUR_TOPIC, DEPTH_TOPIC = "/camera/camera/color/image_raw", "/camera/camera/aligned_depth_to_color/image_raw"
DEFAULT_PARAMETERS = Parameters()


def run_node(
    parameters: Parameters = DEFAULT_PARAMETERS,
    *,
    model: PathLike = "fast",
    topics: Topics = ANY_TOPICS,
    camera: CameraSource = None,
    depth_unit: Unit | None = None,
    camera_pose: PoseSource | None = None,
    threads: int | None = None,
    device: str = "cpu",
    ros_arguments: Sequence[str] = (),
) -> None:
    """Run a ROS 2 node that publishes grasps for a camera's newest frame, until Ctrl-C.

    Args:
        parameters: The first values of the node's parameters.
        topics: By default a RealSense's. `info` is by default the `camera_info` beside the colour.
        camera: In place of the colour's `camera_info`.
        ros_arguments: Such as `["--ros-args", "-r", "__node:=left"]`.
    """
    if ros_arguments and ros_arguments[0] != "--ros-args":  # ROS would pass over a mistyped option
        raise UsageError(f"unknown argument {ros_arguments[0]!r}; ROS's own follow --ros-args")
    if not has_modules("rclpy"):
        raise MissingExtraError(
            "the node needs ROS 2's rclpy. Source ROS's setup.bash, and run affordant with the Python that ROS uses"
        )
    require_extra("rgbd", "The ROS 2 node", "cv2")
    from affordant.ros2.node import spin
    from affordant.ros2.worker import Worker

    (intrinsics, unit), pose = read_calibration(camera, depth_unit), read_camera_pose(camera_pose)
    worker = Worker(load_grounder(model, threads=threads, device=device), unit, pose)
    topics = replace(topics, colour=topics.colour or COLOUR_TOPIC, depth=topics.depth or DEPTH_TOPIC)
    spin(worker, topics, intrinsics, parameters, ros_arguments)
