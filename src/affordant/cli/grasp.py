"""`affordant grasp`."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import affordant
from affordant.cli.console import print_json, print_table, track
from affordant.cli.options import (
    ANY_TOPIC,
    Approach,
    CameraPose,
    CameraSource,
    DepthUnit,
    Device,
    GripperText,
    RobotFrame,
    Threads,
    TopicOptions,
)
from affordant.cli.results import UNNAMED
from affordant.io.frames import is_bag, is_video
from affordant.structures.grasp import DEFAULT_COUNT
from affordant.structures.records import GraspLine, NoGraspLine

_HEADER = ("id", "object", "score", "position (m)", "quaternion (x, y, z, w)", "width (m)")


def grasp(
    *inputs: Path,
    object: list[str] | None = None,
    at: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    action: str = "hold",
    depth: Path | None = None,
    camera: CameraSource = None,
    depth_unit: DepthUnit = None,
    camera_pose: CameraPose = None,
    frame: RobotFrame = None,
    gripper: GripperText = "franka",
    approach: Approach = None,
    count: int = DEFAULT_COUNT,
    model: str = "accurate",
    out: Path | None = None,
    json: bool = False,
    follow: Annotated[bool | None, Parameter(negative="--no-follow")] = None,
    threads: Threads = None,
    device: Device = "cpu",
    topics: TopicOptions = ANY_TOPIC,
) -> int:
    """Plan grasps for a parallel gripper on an object's part, in RGB-D frames and ROS bags.

    A pose's origin is between the fingertips, z is the approach, and y the closing direction. An input with no grasp
    gives the reason, and exit code 1.

    Args:
        inputs: Photos, folders to search for photos, a video, or bags.
        object: Only objects of this name, such as mug. Repeat it for more. By default, all that offer the action.
        at: Likewise the object under the pixel x,y. In a recording, that is a pixel of the first frame.
        action: Take hold of the part where this happens, such as open for a drawer's handle.
        depth: The photo's depth file, or a folder of depth files named like the photos or one video's frames.
        count: At most this many grasps for each object.
        model: accurate, fast, or a model folder.
        out: Write the photo with the gripper on it, and a cloud with the grasps, here. For a recording, a video.
        json: Print one JSON line for each grasp, best first, and one for each chosen object that has none.
        follow: Keep ids and the first grasp steady from frame to frame. By default on for a video, and for a bag in
            which an object is chosen.
    """
    latest = _Latest()

    def show(records: list[GraspLine | NoGraspLine]) -> None:
        if json:
            print_json(*records)
        elif is_video(source := Path(records[0]["image"])) or is_bag(source):
            latest.add(records)
        elif records[0]["pose"]:  # else the error says why
            _print_grasps(records[0]["image"], records)

    try:
        done = affordant.grasp(
            inputs,
            action,
            model=model,
            objects=object,
            at=at,
            depth=depth,
            camera=camera,
            depth_unit=depth_unit,
            camera_pose=camera_pose,
            frame=frame,
            gripper=gripper,
            approach=approach,
            count=count,
            out=out,
            follow=follow,
            topics=topics.chosen,
            threads=threads,
            device=device,
            on_frame=show,
            track=track,
        )
    finally:
        latest.show()
    return int(bool(done.errors))


def _print_grasps(title: str, records: list[GraspLine | NoGraspLine]) -> None:
    rows: list[list[object]] = []
    for each in records:
        row: list[object] = [thing["id"], thing["name"] or UNNAMED] if (thing := each["object"]) else ["-", "-"]
        if each["pose"] is None:
            rows.append([*row, "-", "-", "-", f"no grasp: {each.get('reason')}"])
        else:
            numbers = (", ".join(f"{value:6.3f}" for value in each[key]) for key in ("position", "quaternion"))
            rows.append([*row, f"{each['score']:.2f}", *numbers, f"{each['width']:.3f}"])
    print_table(f"{title}, in the frame {records[0].get('frame_id')}", _HEADER, rows)


class _Latest:
    """A recording's frames are too many to list, so each gives its last frame that has a grasp."""

    def __init__(self) -> None:
        self._counts: defaultdict[str, Counter[bool]] = defaultdict(Counter)
        self._records: dict[str, list[GraspLine | NoGraspLine]] = {}

    def add(self, records: list[GraspLine | NoGraspLine]) -> None:
        self._counts[records[0]["image"]][has_grasp := bool(records[0]["pose"])] += 1
        if has_grasp:
            self._records[records[0]["image"]] = records

    def show(self) -> None:
        for name, records in self._records.items():
            counts, number = self._counts[name], records[0].get("frame")
            _print_grasps(f"{name}: grasps in {counts[True]} of {counts.total()} frames. Frame {number}", records)
