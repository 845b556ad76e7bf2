"""The two layouts that hold a colour camera, a depth camera and the pose between them."""

from dataclasses import replace
from typing import Any

from affordant.calibration.values import Calibration, Mode, Sensor, require_numbers

# Azure Kinect's picture sizes for each sensor: the size after binning, and the left and top that are cut off then.
_MODES = {
    (4096, 3072): [
        *(((width, width * 9 // 16), width, 0, width * 3 // 32) for width in (1280, 1920, 2560, 3840)),
        ((2048, 1536), 2048, 0, 0),
    ],
    (4096, 2304): [((width, width * 9 // 16), width, 0, 0) for width in (1280, 1920, 2560, 3840)],
    (1024, 1024): [((640, 576), 1024, 192, 180), ((320, 288), 512, 96, 90), ((512, 512), 512, 0, 0)],
}


def from_azure_kinect(document: dict[str, Any]) -> Calibration:
    """The factory calibration, which holds for every picture size of the device."""
    cameras = {each["Purpose"].removeprefix("CALIBRATION_CameraPurpose"): each for each in document["Cameras"]}
    if "PhotoVideo" not in cameras:
        raise ValueError("it has no colour camera, whose Purpose is PhotoVideo")
    colour = _azure_camera(cameras["PhotoVideo"])
    if "Depth" not in cameras or not (depth := _azure_camera(cameras["Depth"])).modes:
        return colour
    pose = cameras["PhotoVideo"]["Rt"]  # from the depth camera's frame
    rotation, translation = (require_numbers(pose[key], key) for key in ("Rotation", "Translation"))
    return replace(colour, depth_sensor=Sensor(depth, rotation, translation))


def from_iai_kinect2(colour: Calibration, ir: Calibration, pose: dict[str, Any], depth: dict[str, Any]) -> Calibration:
    rotation, translation = (require_numbers(pose.get(key), key) for key in ("rotation", "translation"))
    (shift,) = require_numbers(depth.get("depthShift", 0), "depthShift", 1)
    return replace(colour, depth_sensor=Sensor(ir, rotation, translation, shift / 1000))


def _azure_camera(entry: dict[str, Any]) -> Calibration:
    lens, (width, height) = entry["Intrinsics"], (int(entry[key]) for key in ("SensorWidth", "SensorHeight"))
    numbers = require_numbers(lens["ModelParameters"], "ModelParameters", 14, 15)
    cx, cy, fx, fy, k1, k2, k3, k4, k5, k6, centre_x, centre_y, p2, p1 = numbers[:14]
    if lens["ModelType"] != "CALIBRATION_LensDistortionModelBrownConrady" or centre_x or centre_y:
        raise ValueError(f"of {lens['ModelType']}, only Brown-Conrady about the principal point is supported")
    modes: list[Mode] = []
    for size, binned, left, top in _MODES.get((width, height), ()):
        step = width / binned
        modes.append((size, (left * step, top * step, (left + size[0]) * step, (top + size[1]) * step)))
    # Its numbers are shares of the sensor's sides, from the first pixel's corner.
    pinhole = (fx * width, fy * height, cx * width - 0.5, cy * height - 0.5)
    return Calibration(pinhole, (width, height), (k1, k2, p1, p2, k3, k4, k5, k6), modes=tuple(modes))
