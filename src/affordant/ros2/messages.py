"""A frame's grasps as ROS messages."""

from array import array
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from PIL import Image as Picture
from PIL import ImageColor
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from affordant.drawing.gripper import Hand
from affordant.structures import pose as rigid

_LINE_WIDTH = 0.003


def as_pose(matrix: rigid.Pose) -> Any:
    x, y, z, w = rigid.quaternion_of(matrix)
    return Pose(position=_xyz(Point, matrix[:3, 3]), orientation=Quaternion(x=x, y=y, z=z, w=w))


def as_image(picture: Picture.Image, header: Any) -> Any:
    width, height = picture.size
    data = array("B", picture.tobytes())  # rclpy would check bytes one by one
    return Image(header=header, width=width, height=height, encoding="rgb8", step=3 * width, data=data)


def as_markers(hands: list[Hand], header: Any) -> Any:
    """The last frame's are deleted. Each object's best hand is solid, and the others are forks."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for hand in hands:
        red, green, blue = (each / 255 for each in ImageColor.getrgb(hand.colour))
        shared = {"header": header, "ns": "grasps", "color": ColorRGBA(r=red, g=green, b=blue, a=0.7)}
        if not hand.is_best:
            points = [_xyz(Point, each) for each in hand.fork().reshape(-1, 3)]
            scale = Vector3(x=_LINE_WIDTH)
            markers.append(Marker(id=len(markers), type=Marker.LINE_LIST, points=points, scale=scale, **shared))
            continue
        for low, high in hand.boxes:
            middle = np.array(hand.pose, float)
            middle[:3, 3] = hand.placed((low + high) / 2)
            scale = _xyz(Vector3, high - low)
            markers.append(Marker(id=len(markers), type=Marker.CUBE, pose=as_pose(middle), scale=scale, **shared))
    return MarkerArray(markers=markers)


def _xyz(kind: Any, values: Any) -> Any:
    x, y, z = map(float, values)
    return kind(x=x, y=y, z=z)
