"""`affordant ros2`."""

from typing import Annotated

from cyclopts import Parameter

import affordant
from affordant.cli.options import (
    Approach,
    CameraPose,
    CameraSource,
    DepthUnit,
    Device,
    GripperText,
    RobotFrame,
    Threads,
)
from affordant.io.frames import Topics
from affordant.structures.grasp import DEFAULT_COUNT


def ros2(
    *ros_args: Annotated[str, Parameter(allow_leading_hyphen=True)],
    object: list[str] | None = None,
    at: str = "",
    action: str = "hold",
    colour_topic: Annotated[str | None, Parameter(alias="--color-topic")] = None,
    depth_topic: str | None = None,
    info_topic: str | None = None,
    camera: CameraSource = None,
    depth_unit: DepthUnit = None,
    camera_pose: CameraPose = None,
    frame: RobotFrame = None,
    gripper: GripperText = "franka",
    approach: Approach = None,
    count: int = DEFAULT_COUNT,
    model: str = "fast",
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Run a ROS 2 node that publishes grasps, markers and the overlay for an RGB-D camera.

    object, at, action, gripper, approach, count and frame are also parameters, which can be set while it runs.

    Args:
        ros_args: ROS's own, from --ros-args on.
        object: Only objects of this name, such as mug. Repeat it for more. By default, all that offer the action.
        at: Likewise the object under the pixel x,y of the first frame.
        action: Take hold of the part where this happens.
        colour_topic: By default /camera/camera/color/image_raw.
        depth_topic: By default /camera/camera/aligned_depth_to_color/image_raw.
        info_topic: By default the camera_info beside the colour.
        count: At most this many grasps for each object.
        model: accurate, fast, or a model folder.
    """
    from affordant.ros2.parameters import Parameters

    affordant.run_node(
        Parameters(",".join(object or ()), at, action, gripper, approach or "", count, frame or ""),
        model=model,
        topics=Topics(colour_topic, depth_topic, info_topic),
        camera=camera,
        depth_unit=depth_unit,
        camera_pose=camera_pose,
        threads=threads,
        device=device,
        ros_arguments=ros_args,
    )
