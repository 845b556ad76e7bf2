"""ROS 1 and ROS 2 bags as RGB-D clips, with no ROS installed."""

from pathlib import Path
from typing import TYPE_CHECKING

from affordant.errors import require_extra
from affordant.io.frames import Topics
from affordant.structures.camera import Camera

if TYPE_CHECKING:
    from affordant.io.bags.bag import Bag


def open_bag(path: Path, topics: Topics, camera: Camera | None) -> "Bag":
    """The way in for code that must also run without the `bags` extra."""
    require_extra("bags", f"{path}: reading a bag", "rosbags", "mcap")
    from affordant.io.bags.bag import Bag

    return Bag(path, topics, camera)
