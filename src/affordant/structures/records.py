"""The one record of a result. `--json` prints it, the HTTP API's schema shows it, and Parquet has it as columns."""

from typing import NotRequired

from typing_extensions import TypedDict  # pydantic can't read the standard library's before Python 3.12


class ContactRecord(TypedDict, total=False):
    """Only with depth. `reason` says why they are null.

    Metres in the robot's frame, or without a camera pose in the camera's: x right, y down, z forward.
    """

    point_3d: list[float] | None
    normal: list[float] | None
    axis: list[float] | None
    width: float | None
    pull: list[float]  # for `open` on a drawer or a door: the unit vector straight out of its front
    reason: str


class GraspRecord(TypedDict):
    """`pose` is 4 x 4, from the gripper's frame to `frame_id`, and `quaternion` is x, y, z, w. Sizes are metres.

    `width` is the gap to come in with, and `thickness` the part's between the fingers.
    """

    pose: list[list[float]]
    position: list[float]
    quaternion: list[float]
    width: float
    thickness: float
    score: float
    frame_id: str


class RegionRecord(ContactRecord):
    """One separate place. `box` is left, top, right, bottom. In a stream, `id` stays with the place.

    `object` is the id of the object that it is on, if the model knows objects.
    """

    point: list[int]
    box: list[int]
    score: float
    id: NotRequired[int]
    object: NotRequired[int]


class ObjectRecord(TypedDict):
    """`name` is null for a thing of no known kind. `box` is left, top, right, bottom."""

    id: int
    name: str | None
    box: list[int]
    score: float
    lost: NotRequired[bool]  # true, in a stream, for a chosen object that can't be seen; `box` is then its last


class StampRecord(TypedDict):
    """Split as ROS has it, since JSON readers round a count of nanoseconds."""

    sec: int
    nanosec: int


class MomentRecord(TypedDict, total=False):
    """Only in a stream. `stamp` is a ROS message's, and so is `frame_id` unless the camera's pose is known."""

    frame: int
    time: float | None
    stamp: StampRecord
    frame_id: str | None


class AffordanceRecord(ContactRecord):
    action: str
    present: bool
    score: float
    point: list[int]
    regions: list[RegionRecord]
    zero_shot: NotRequired[bool]


class PhotoRecord(AffordanceRecord):
    """One action in one photo. Points are (x, y), in pixels of the upright photo."""

    image: str
    object: NotRequired[ObjectRecord]  # only where objects were chosen: the record is then of this one alone
    frame_id: NotRequired[str | None]  # with a camera pose, the name of the frame that 3D results are in


class Record(PhotoRecord, MomentRecord):
    """One action in one photo or frame. Points are (x, y), in pixels of the upright photo."""


class _LineOfFrame(TypedDict):
    image: str
    frame: NotRequired[int]
    time: NotRequired[float | None]
    stamp: NotRequired[StampRecord]
    action: str
    object: ObjectRecord | None  # null if the model knows no objects, or none was found


class GraspLine(_LineOfFrame, GraspRecord):
    """One grasp. `pose` is 4 x 4, from the gripper's frame to `frame_id`, and `quaternion` is x, y, z, w.

    The origin is between the fingertips, z is the approach, and y the closing direction. Sizes are metres.
    """


class NoGraspLine(_LineOfFrame):
    """Why an object, or a whole frame, has no grasp."""

    pose: None
    reason: str
    frame_id: NotRequired[str | None]
