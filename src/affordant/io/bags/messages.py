"""sensor_msgs and tf2_msgs as arrays and cameras."""

import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affordant.errors import InputError
from affordant.io.cameras import camera_from_mapping
from affordant.io.images import check_pixel_count, decoding, open_image, read_photo
from affordant.structures.camera import Camera
from affordant.structures.photo import Photo

# Pillow's mode and raw mode, and the bytes in a pixel.
_COLOUR = {
    "rgb8": ("RGB", "RGB", 3),
    "bgr8": ("RGB", "BGR", 3),
    "rgba8": ("RGB", "RGBX", 4),
    "bgra8": ("RGB", "BGRX", 4),
    "mono8": ("L", "L", 1),
}
_DEPTH = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
_DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth's format, then the two numbers of its inverse-depth scale


def encoding(message: Any) -> str:
    return (message.encoding if hasattr(message, "encoding") else message.format).lower()


def is_depth(topic: str, message: Any) -> bool:
    stated = encoding(message)
    is_unclear = stated.startswith(("mono16", "png"))  # infrared pictures and plain PNGs come this way too
    return "depth" in topic.lower() if is_unclear else stated.split(";")[0] in _DEPTH or "compresseddepth" in stated


def read_colour(message: Any, name: str) -> Photo:
    if not hasattr(message, "encoding"):  # JPEG and PNG know their own channel order, whatever `format` says
        image = read_photo(message.data.tobytes(), name=name).decoded
    elif layout := _COLOUR.get(encoding(message)):
        mode, raw_mode, depth = layout
        rows = _rows(message, depth, name)
        image = Image.frombytes(mode, (message.width, message.height), rows, "raw", raw_mode, message.step).convert(
            "RGB"
        )
    else:
        raise InputError(f"{name}: can't read the encoding {message.encoding!r}; known: {', '.join(_COLOUR)}")
    return Photo(name, image.size, image)


def read_raw_depth(message: Any, name: str) -> NDArray[Any]:
    """Integers are millimetres and floats are metres (REP 118)."""
    stated = encoding(message)
    if hasattr(message, "encoding"):
        kind = np.dtype((">" if message.is_bigendian else "<") + _DEPTH[stated])
        rows = _rows(message, kind.itemsize, name)[:, : message.width * kind.itemsize]
        return np.ascontiguousarray(rows).view(kind).astype(kind.newbyteorder("="))
    if "rvl" in stated:
        raise InputError(f"{name}: RVL depth can't be read; republish it as PNG or raw")
    data = message.data.tobytes()
    has_header = not data.startswith(b"\x89PNG")
    with decoding(name):
        values = np.asarray(open_image(data[_DEPTH_HEADER.size * has_header :], name))
        if values.ndim != 2 or values.itemsize < 2:
            raise InputError(f"{name}: an 8-bit picture, not depth; record compressedDepth, not compressed")
        if not (has_header and stated.startswith("32fc1")):
            return values
        _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    return np.where(values > 0, scale / np.maximum(values - offset, 1e-9), np.nan).astype(np.float32)


def _rows(message: Any, pixel_bytes: int, name: str) -> NDArray[np.uint8]:
    """Height x step: rows may be padded."""
    check_pixel_count((message.width, message.height), name)
    if message.step < message.width * pixel_bytes or len(message.data) < message.step * message.height:
        raise InputError(f"{name}: a message's data does not fill its {message.width} x {message.height} pixels")
    return message.data[: message.step * message.height].reshape(message.height, message.step)


def read_info(message: Any, image_topic: str, name: str) -> Camera:
    """A rectified topic's camera is P, with no distortion; any other's is K and D."""
    fields = {key.lower().replace("_", ""): value for key, value in vars(message).items()}
    projection = fields["p"].reshape(3, 4)[:, :3]
    is_rectified = "rect" in image_topic and projection.any()
    fields |= {"k": (projection if is_rectified else fields["k"]).tolist(), "d": fields["d"].tolist()}
    try:
        return camera_from_mapping(fields | {"d": [], "distortionmodel": ""} if is_rectified else fields)
    except ValueError as error:
        raise InputError(f"{name}: not a usable camera: {error}; pass --camera") from error


def relative_pose(parents: Mapping[str, Any], source: str, target: str) -> NDArray[np.float64] | None:
    """The 4 x 4 matrix that takes points from one frame to another. `parents` holds each child frame's transform."""
    from scipy.spatial.transform import Rotation

    def from_root(frame: str) -> tuple[str, NDArray[np.float64]]:
        pose, frame = np.eye(4), frame.lstrip("/")
        for _ in parents:  # no further, should they form a circle
            if (link := parents.get(frame)) is None:
                break
            step, turn, shift = np.eye(4), link.transform.rotation, link.transform.translation
            step[:3, :3] = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
            step[:3, 3] = shift.x, shift.y, shift.z
            pose, frame = step @ pose, link.header.frame_id.lstrip("/")
        return frame, pose

    (root, pose), (other_root, other_pose) = from_root(source), from_root(target)
    return np.linalg.inv(other_pose) @ pose if root == other_root else None
