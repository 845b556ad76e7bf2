"""What ROS leaves to its conventions for topics' names. Only whole words count, and only where messages are silent."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Literal, TypeAlias

from affordant.errors import InputError
from affordant.io.bags.pixels import LAYOUTS

Role: TypeAlias = Literal["colour", "grey", "depth", "other"]

_TRANSPORTS = ("compressed", "compressedDepth", "zstd")
# Infrared, confidence and disparity share their encodings with depth, and no field tells them apart.
_ROLE_WORDS: dict[str, Role] = {
    **dict.fromkeys(("confidence", "conf", "disparity", "noise", "mask", "label", "labels", "segmentation"), "other"),
    **dict.fromkeys(("ir", "nir", "infra", "infrared", "thermal", "amplitude", "intensity", "ab"), "grey"),
    "depth": "depth",
}
_RECTIFIED = {"rect", "rectified"}
# Where realsense-ros, the Azure Kinect driver and rgbd_launch publish a copy of the colour camera's camera_info.
_COLOUR_COPIES = {"aligned_depth_to_color", "depth_to_rgb", "depth_registered"}


def role_of(topic: str, encoding: str) -> Role:
    if (layout := LAYOUTS.get(encoding)) is None:
        return "other"
    if not layout.can_be_depth:
        return "grey" if layout.is_grey else "colour"
    for part in reversed(_parts(topic)):  # /depth_camera/ir is infrared, and /ir_camera/depth is depth
        words = _words(part.split("_to_")[0])
        if role := next((role for word, role in _ROLE_WORDS.items() if word in words), None):
            return role if layout.to_rgb or role == "depth" else "other"
    return "grey" if encoding == "mono16" else "depth"


def is_rectified(topic: str) -> bool:
    """image_proc's image_rect and image_rect_color, or a namespace such as the ZED's rect/."""
    *namespace, name = _parts(topic)
    return bool(_RECTIFIED & {*_words(name), *namespace})


def is_static(topic: str) -> bool:
    return _parts(topic)[-1] == "tf_static"


def is_compressed(topic: str) -> bool:
    return topic.rpartition("/")[2] in _TRANSPORTS


def info_beside(topic: str) -> str:
    """Where image_transport publishes an image topic's camera_info."""
    return "/".join(["", *_parts(topic)[:-1], "camera_info"])


def infos_of(topic: str, images: Mapping[str, str], infos: Mapping[str, str], is_depth: bool) -> list[str]:
    """The camera_info topics that may be this image topic's. Both mappings give each topic's coordinate frame.

    A camera_info lies in its images' namespace and frame. One that fits another image topic better is that topic's.
    """

    def fit(info: str, image: str) -> tuple[bool, int]:
        """Whether their frames agree, and minus the depth of the camera_info below their common namespace."""
        return infos[info] == images[image], 1 - len(_unshared(info, image))

    def says_depth(info: str) -> bool:
        return any("depth" in _words(part) for part in _unshared(info, topic))

    def is_own(info: str) -> bool:
        is_same_frame, nearness = fit(info, topic)
        shares_a_frame = is_same_frame and bool(infos[info])
        if shares_a_frame and _COLOUR_COPIES & set(_parts(info)):
            return True
        if (nearness < 0 and not shares_a_frame) or (says_depth(info) and not is_depth):
            return False
        return (is_same_frame, nearness) == max(fit(info, image) for image in images)

    ranks = {info: (*fit(info, topic)[::-1], len(_parts(info)), says_depth(info)) for info in infos if is_own(info)}
    return [info for info in ranks if ranks[info] == max(ranks.values())]


def _unshared(info: str, image: str) -> list[str]:
    """The parts of a camera_info's name below the namespace that it shares with an image topic."""
    parts = _parts(info)
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(parts[:-1], _parts(image), strict=False))
    return parts[len(list(shared)) :]


def _parts(topic: str) -> list[str]:
    parts = topic.strip("/").split("/")
    return parts[:-1] if len(parts) > 1 and parts[-1] in _TRANSPORTS else parts


def _words(part: str) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", part)]


def choose(kind: str, stated: str | None, likely: Sequence[str], possible: Sequence[str], name: str) -> str | None:
    """The topic that the user stated, or the only likely one."""
    if stated:
        likely = [topic for topic in possible if topic.lstrip("/") == stated.lstrip("/")]
    if len(likely) > 1 or (stated and not likely):
        cause = f"has no {kind} topic {stated}" if stated else f"has several {kind} topics"
        raise InputError(f"{name}: {cause}; choose with --{kind}-topic from: {', '.join(possible) or 'none'}")
    return likely[0] if likely else None
