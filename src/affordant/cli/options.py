"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from affordant.cli.console import parse_pairs
from affordant.io.frames import Topics

ImpossibleFile = Annotated[
    Path | None, Parameter(help="A CSV of the actions that each object can't offer, in place of the built-in one.")
]
KindsFile = Annotated[
    Path | None, Parameter(help="A CSV of the kinds of object and their parts, in place of the built-in one.")
]
AttributeFile = Annotated[
    Path | None, Parameter(help="A CSV of each photo's attributes. By default, the dataset's attributes.csv.")
]
CameraSource = Annotated[
    str | None, Parameter(help="A camera file or calibration folder, or the four numbers fx,fy,cx,cy.")
]
CameraPose = Annotated[
    str | None,
    Parameter(
        allow_leading_hyphen=True,
        help="Give 3D results in the robot's frame. From the camera's frame to it, in metres: a 4 x 4 matrix, "
        "x,y,z,qx,qy,qz,qw, a file with either, or a folder with a file for each photo.",
    ),
]
RobotFrame = Annotated[
    str | None, Parameter(help="Give 3D results in this frame of /tf, such as base_link, as it stood for each picture.")
]
GripperText = Annotated[
    str,
    Parameter(help="franka or robotiq-2f-85, or sizes in metres, or both: robotiq-2f-85,max_width=0.07."),
]
Approach = Annotated[
    str | None,
    Parameter(
        allow_leading_hyphen=True,
        help="The direction x,y,z in which the gripper should rather come in, in the frame of the results.",
    ),
]
DepthUnit = Annotated[
    str | None,
    Parameter(help="Such as mm, m or 0.125mm. By default the camera file's; else integers are mm and floats m."),
]
Device = Annotated[str, Parameter(help="cpu, cuda or cuda:N. A device that isn't there is an error.")]
Recogniser = Annotated[str | None, Parameter(alias="--recognizer")]
Threads = Annotated[int | None, Parameter(help="CPU threads to use. By default, all.")]
RayAddress = Annotated[
    str | None,
    Parameter(help="Share the work over the Ray cluster at this address. Its machines must see the same files."),
]


@Parameter(name="*", group="ROS bags")
@dataclass(frozen=True, kw_only=True)
class TopicOptions:
    """
    Args:
        colour_topic: The colour images, if a bag has several.
        depth_topic: The depth images, if it has several; none for no depth.
        info_topic: The colour camera's camera_info, if that is not clear.
    """

    colour_topic: Annotated[str | None, Parameter(alias="--color-topic")] = None
    depth_topic: str | None = None
    info_topic: str | None = None

    @property
    def chosen(self) -> Topics:
        return Topics(self.colour_topic, self.depth_topic, self.info_topic)


ANY_TOPIC = TopicOptions()


@Parameter(name="*", group="Dataset")
@dataclass(frozen=True, kw_only=True)
class DatasetOptions:
    """
    Args:
        label: CLASS=ACTION: read marks of this class as this action or name, and leave unnamed classes out.
        hold_out_objects: Objects, comma-separated, to keep out of training and validation and to test on alone.
        test_set: Which of AGD20K's test sets to use.
    """

    label: list[str] | None = None
    hold_out_objects: list[str] | None = None
    test_set: Literal["original", "new", "combined"] = "combined"

    @property
    def arguments(self) -> dict[str, Any]:
        objects = [name for names in self.hold_out_objects or () for name in names.split(",") if name]
        return {"labels": parse_pairs(self.label, "--label"), "hold_out_objects": objects, "test_set": self.test_set}


WHOLE_DATASET = DatasetOptions()
