"""What every stamped ROS message says of its time and place."""

from typing import Any


def stamp_of(message: Any) -> int:
    """Nanoseconds."""
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def frame_of(message: Any) -> str:
    """ROS 1 allowed a leading slash, which tf2 ignores."""
    return message.header.frame_id.lstrip("/")
