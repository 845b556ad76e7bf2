"""The node's parameters, which can be set while it runs."""

from dataclasses import dataclass

from affordant.structures.grasp import DEFAULT_COUNT


@dataclass(frozen=True)
class Parameters:
    """As the options of `affordant grasp`. ROS has no None, so an empty text leaves one out.

    Attributes:
        object: Names between commas.
        at: A pixel "x,y" of the next frame. The object under it is followed from there.
    """

    object: str = ""
    at: str = ""
    action: str = "hold"
    gripper: str = "franka"
    approach: str = ""
    count: int = DEFAULT_COUNT
    frame: str = ""
