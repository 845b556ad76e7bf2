"""Finds the one pose among a document's keys. The tables hold each tool's word for each thing."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from affordant.calibration.units import parse_unit
from affordant.calibration.values import Numbers, numbers_of, plain, require_numbers, words

ASSUMED_ORDER = (
    "the quaternion is read as x, y, z, w. To state its order, name its numbers: x=1, y=0, z=1, qw=1, qx=0, qy=0, qz=0."
)

_POSITIONS = {"translation", "position", "trans", "pos", "xyz", "t", "p"}
_ROTATIONS = {"rotation", "orientation", "quaternion", "quat", "rot", "r", "q", "xyzw", "wxyz"}
_ANGLES = {"rpy", "euler", "rvec", "rotvec", "roll", "rx"}
_MATRICES = {"matrix", "pose", "transform", "transformation", "t", "h", "tf", "extrinsic", "extrinsics", "data", "arr"}
_CAMERAS, _OTHERS = "camera|cam|c", "robot|base|world|w|map|gripper|hand|tool|ee|flange|effector|tcp"
# In vision, `base_to_camera` moves points into the camera's frame; in ROS it is the camera's pose. So only names that
# both read alike are taken.
_FORWARD = re.compile(f"({_CAMERAS}) (to|2|in) ({_OTHERS})|(^t ({_OTHERS})|({_OTHERS}) (t|from)) ({_CAMERAS})")
_DOUBTFUL = re.compile(rf"\b({_CAMERAS})\b.*\b({_OTHERS})\b|\b({_OTHERS})\b.*\b({_CAMERAS})\b|extrinsic")
_PARENT_KEYS = ("frameid", "parentframe", "parentframeid", "parent", "robotbaseframe")
_CHILD_KEYS = ("childframeid", "childframe", "child", "trackingbaseframe")
_UNITS = ("mm", "cm", "m")


class StatedPose(NamedTuple):
    numbers: Numbers  # a matrix by row, or x, y, z, qx, qy, qz, qw
    unit: float | None = None  # of its position, in metres
    frame: str | None = None
    child: str | None = None
    note: str | None = None


def from_keys(document: Any) -> StatedPose:
    found = dict(_poses(document, ()))
    if not found:
        raise ValueError(
            "expected a 4 x 4 or 3 x 4 matrix, x, y, z, qx, qy, qz, qw, or the keys translation and rotation"
        )
    names = {path: ".".join(path) for path in found}
    doubtful = [path for path in found if any(map(_may_be_inverse, path))]
    sure = [path for path in found if path not in doubtful]
    if not sure:
        raise ValueError(
            f"{names[doubtful[0]]} may take points into the camera's frame, or out of it. Name it camera_to_robot "
            "if it takes the camera's points to the robot's frame, and else invert it"
        )
    if len({found[path].numbers for path in sure}) > 1:
        raise ValueError(
            f"it holds {len(sure)} poses, where one is needed: {', '.join(map(names.__getitem__, sure[:6]))}"
        )
    pose, texts = found[sure[0]], dict(_texts(document))
    # easy_handeye's pose for a camera on the wrist is in the wrist's frame.
    is_on_wrist = texts.get("eyeonhand", "").lower() == "true" or texts.get("calibrationtype") == "eye_in_hand"
    frame, child = (
        next((texts[key].lstrip("/") for key in keys if key in texts), None)
        for keys in (("roboteffectorframe",) if is_on_wrist else _PARENT_KEYS, _CHILD_KEYS)
    )
    unit = next((parse_unit(texts[key]) for key in ("unit", "units", "lengthunit") if key in texts), None)
    return pose._replace(unit=pose.unit or unit, frame=frame, child=child)


def _may_be_inverse(key: str) -> bool:
    spaced = " ".join(words(key))
    return bool({"inv", "inverse"} & set(words(key)) or (_DOUBTFUL.search(spaced) and not _FORWARD.search(spaced)))


def _poses(node: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], StatedPose]]:
    if isinstance(node, list):
        node = dict(enumerate(node))
    if not isinstance(node, dict):
        return
    fields = {str(key): value for key, value in node.items()}
    if pose := _from_axes(fields):
        yield path, pose
    elif parts := _from_parts(fields):
        yield (*path, parts[0]), parts[1]
    for key, value in fields.items():
        if (numbers := numbers_of(value)) is None:
            yield from _poses(value, (*path, key))
        elif len(numbers) in (7, 12, 16) and _names_a_pose(key):
            note = ASSUMED_ORDER if len(numbers) == 7 and not {"xyzw", "wxyz"} & set(words(key)) else None
            ordered = (*numbers[:3], *numbers[4:], numbers[3]) if "wxyz" in words(key) else numbers
            yield (*path, key), StatedPose(ordered, _unit_in(key), note=note)


def _names_a_pose(key: str) -> bool:
    if {"projection", "intrinsic", "intrinsics", "distortion"} & set(words(key)) or plain(key) == "cameramatrix":
        return False
    return bool(_MATRICES & set(words(key)) or _DOUBTFUL.search(" ".join(words(key))))


def _from_axes(fields: dict[str, Any]) -> StatedPose | None:
    """x, y, z, qx, qy, qz and qw, each under its own key."""
    axes = {re.sub("^(t|p|pos|position)(?=[xyz]$)", "", plain(key)): value for key, value in fields.items()}
    if not {"x", "y", "z"} <= axes.keys():
        return None
    if "qw" not in axes:
        _refuse_angles(fields)
        return None
    return StatedPose(
        tuple(require_numbers(axes.get(key), key, 1)[0] for key in ("x", "y", "z", "qx", "qy", "qz", "qw"))
    )


def _from_parts(fields: dict[str, Any]) -> tuple[str, StatedPose] | None:
    """A position beside a rotation, and the rotation's key."""
    vectors = {key: numbers for key, value in fields.items() if (numbers := _vector(value, key))}
    positions = [key for key in vectors if len(vectors[key]) == 3 and _POSITIONS & set(words(key))]
    positions = [key for key in positions if not (_ROTATIONS | _ANGLES) & set(words(key))]
    rotations = [key for key in vectors if len(vectors[key]) in (4, 9) and _ROTATIONS & set(words(key))]
    if not rotations and (positions or "tvec" in map(plain, fields)):
        _refuse_angles(fields, _ROTATIONS)
    if not (positions and rotations):
        return None
    if len(positions) > 1:
        raise ValueError(f"it holds several positions, where one is needed: {', '.join(positions[:6])}")
    key = max(rotations, key=lambda key: len(vectors[key]))  # a matrix has no order to doubt
    position, turn, unit = vectors[positions[0]], vectors[key], _unit_in(positions[0])
    if len(turn) == 9:
        return key, StatedPose(tuple(each for row in range(3) for each in (*turn[3 * row :][:3], position[row])), unit)
    order = next(
        (plain(value) for name, value in fields.items() if "order" in words(name) and isinstance(value, str)), ""
    )
    order = "xyzw" if _is_by_axis(fields[key]) else next((w for w in (*words(key), order) if w in ("xyzw", "wxyz")), "")
    turn = (*turn[1:], turn[0]) if order == "wxyz" else turn
    return key, StatedPose((*position, *turn), unit, note=None if order else ASSUMED_ORDER)


def _is_by_axis(value: Any) -> bool:
    return isinstance(value, dict) and {"x", "y", "z"} <= {plain(key).removeprefix("q") for key in value}


def _vector(value: Any, key: str) -> Numbers | None:
    """From a list, or from x, y, z and perhaps w."""
    if not _is_by_axis(value):
        return numbers_of(value)
    axes = {plain(axis).removeprefix("q"): each for axis, each in value.items()}
    is_vector = len(axes) == len(value) and axes.keys() <= set("xyzw")
    return require_numbers([axes[axis] for axis in "xyzw" if axis in axes], key) if is_vector else None


def _refuse_angles(fields: dict[str, Any], also: frozenset[str] | set[str] = frozenset()) -> None:
    if key := next((key for key in fields if (_ANGLES | also) & set(words(key))), None):
        raise ValueError(f"{key} is not a quaternion or a 3 x 3 matrix. Three angles can mean many rotations")


def _unit_in(key: str) -> float | None:
    return next((parse_unit(word) for word in words(key)[1:] if word in _UNITS), None)


def _texts(node: Any) -> Iterator[tuple[str, str]]:
    """Every word that the document states, by its key."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node if isinstance(node, list) else ()):
        if isinstance(value, str | bool) and value != "":
            yield plain(key), str(value).strip()
        else:
            yield from _texts(value)
