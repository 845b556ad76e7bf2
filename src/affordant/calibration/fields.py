"""One camera from its keys. The tables hold each tool's name for each thing, in `plain` spelling."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from affordant.calibration.units import UNIT_KEYS, stated_unit
from affordant.calibration.values import Calibration, Numbers, numbers_of, require_numbers

Fields: TypeAlias = Mapping[str, Any]

MATRIX_KEYS = (
    *("intrinsicmatrix", "intrinsicsmatrix", "intrinsic", "intrinsics"),  # Open3D, MATLAB, Kalibr, ARKit
    *("cameramatrix", "k", "m", "mtx", "cameraintrinsics", "kmatrix"),  # ROS, OpenCV and its samples
    "camk",  # BOP
)
_PINHOLE_KEYS = (("fx", "flx", "fu"), ("fy", "fly", "fv"), ("cx", "ppx", "cu", "u0"), ("cy", "ppy", "cv", "v0"))
_WIDTH_KEYS = ("width", "imagewidth", "w", "imgwidth", "cols")
_HEIGHT_KEYS = ("height", "imageheight", "h", "imgheight", "rows")
_SIZE_KEYS = ("resolution", "imagesize", "imgsize", "imsize", "size", "dim")
DISTORTION_KEYS = (
    *("distortioncoefficients", "distortioncoeffs", "distortioncoeff", "distortionparameters", "distortion", "d"),
    *("distcoeffs", "distcoeff", "distcoefs", "distcoef", "distcoefficients", "dist", "coeffs"),
)
_COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4", "taux", "tauy")
_COUNTS = (4, 5, 8, 12, 14)
_MODEL_KEYS = ("distortionmodel", "distortiontype", "distmodel", "cameramodel", "cameratype", "modeltype")
_LOOSE_MODEL_KEYS = ("model", "type")  # these may also hold a product's name
# RealSense's modified and inverse models differ from OpenCV's only by the product of a radial and a tangential term.
_POLYNOMIAL = re.compile(
    "|none|pinhole|perspective|rectified|opencv|fullopencv|plumbbob|rationalpolynomial|radtan|radialtangential"
    "|(modified|inverse)?brownconrady"
)
_FISHEYE = re.compile("equidistant|equi|fisheye|opencvfisheye|kannalabrandt[48]?|kb4")
_OTHER_MODEL = re.compile("ftheta|fov|omni|omnidirectional|mei|ds|doublesphere|eucm|ucm|equirectangular|division")
_REALSENSE_MODELS = ("none", "modifiedbrownconrady", "inversebrownconrady", "ftheta", "brownconrady", "kannalabrandt4")
_LOOKS_LIKE_DISTORTION = re.compile(r"(?<!un)distort|radial|tangential|coef|^kc$|^xi$|^[kps]\d$")
_LOOKS_LIKE_UNIT = re.compile(r"depth.*(scale|unit|factor)|(scale|unit|factor).*depth")

KNOWN_KEYS = frozenset(
    (*MATRIX_KEYS, *sum(_PINHOLE_KEYS, ()), *_WIDTH_KEYS, *_HEIGHT_KEYS, *_SIZE_KEYS, *DISTORTION_KEYS, *_COEFFICIENTS)
)


def focal_key(fields: Fields) -> str | None:
    """The key that holds the focal length, if these are a camera's fields."""
    matrices = (key for key in MATRIX_KEYS if len(numbers_of(fields.get(key)) or ()) > 3)
    return next(matrices, None) or _first(fields, _PINHOLE_KEYS[0])


def from_fields(fields: Fields) -> Calibration:
    fisheye = _is_fisheye(fields)
    if (key := focal_key(fields)) in MATRIX_KEYS:
        pinhole = _pinhole(require_numbers(fields[key], key))
    else:
        keys = [_first(fields, names) or names[0] for names in _PINHOLE_KEYS]
        pinhole = tuple(require_numbers(fields.get(key), key, 1)[0] for key in keys)
    for key, value in fields.items():
        if key not in KNOWN_KEYS and key not in UNIT_KEYS and key not in _MODEL_KEYS:
            _refuse_if_it_matters(key, value)
    distortion = _distortion(fields, fisheye)
    return _binned(Calibration(pinhole, _size(fields, pinhole), distortion, fisheye, stated_unit(fields)), fields)


def from_numbers(numbers: Numbers) -> Calibration:
    if len(numbers) == 6 and all(0 < 1.5 * numbers[4 + axis] < numbers[axis] for axis in (0, 1)):  # ARKitScenes
        return Calibration(numbers[2:], (round(numbers[0]), round(numbers[1])))
    return Calibration(_pinhole(numbers))


def _first(fields: Fields, keys: tuple[str, ...]) -> str | None:
    return next((key for key in keys if fields.get(key) not in (None, "", [])), None)


def _pinhole(numbers: Numbers) -> Numbers:
    if len(numbers) == 4:
        return numbers
    if len(numbers) not in (9, 12, 16):
        raise ValueError(f"expected 4, 9 or 16 numbers, and found {len(numbers)}")
    matrix = np.reshape(numbers, (4 if len(numbers) == 16 else 3, -1))[:3, :3]
    (fx, skew, cx), (zero, fy, cy), last = (matrix.T if matrix[2, :2].any() else matrix).tolist()  # Open3D's: by column
    if last != [0, 0, 1] or zero:
        raise ValueError("not an intrinsics matrix, which is [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
    if abs(skew * cy) > abs(fy):  # over a pixel at the picture's top
        raise ValueError(f"a skew of {skew:g} is not supported; calibrate without it")
    return fx, fy, cx, cy


def _size(fields: Fields, pinhole: Numbers) -> tuple[int, int] | None:
    if (across := _first(fields, _WIDTH_KEYS)) and (down := _first(fields, _HEIGHT_KEYS)):
        width, height = (require_numbers(fields[key], key, 1)[0] for key in (across, down))
    elif pair := next((pair for key in _SIZE_KEYS if len(pair := numbers_of(fields.get(key)) or ()) == 2), ()):
        # OpenCV puts the width first, and NumPy and MATLAB the height.
        width, height = sorted(pair, reverse=pinhole[2] > pinhole[3])
    else:
        return None
    return (int(width), int(height)) if width and height else None


def _is_fisheye(fields: Fields) -> bool:
    flags = (str(fields.get(key)).lower() for key in ("fisheyemodel", "fisheye", "isfisheye", "usefisheye"))
    is_fisheye = any(flag in ("1", "1.0", "true", "yes") for flag in flags)
    for key in (*_MODEL_KEYS, *_LOOSE_MODEL_KEYS):
        spelt = re.sub("[^a-z0-9]", "", str(fields.get(key) or "").lower())
        model = re.sub("^(pyrealsense2|rs2?)?distortion|^pinhole(?=.)", "", spelt)
        if key == "model" and "coeffs" in fields and model in tuple("012345"):
            model = _REALSENSE_MODELS[int(model)]
        if _FISHEYE.fullmatch(model):
            is_fisheye = True
        elif not _POLYNOMIAL.fullmatch(model):
            is_of_lens = key in _MODEL_KEYS[:3] or (key == "model" and any(numbers_of(fields.get("coeffs")) or ()))
            if is_of_lens or _OTHER_MODEL.fullmatch(model) or re.search("fisheye|omni", model):
                raise ValueError(f"the distortion model {fields[key]!r} is not supported")
    return is_fisheye


def _distortion(fields: Fields, fisheye: bool) -> Numbers:
    stated = [require_numbers(fields[key], key) for key in DISTORTION_KEYS if _first(fields, (key,))]
    if named := {key: require_numbers(fields[key], key, 1)[0] for key in _COEFFICIENTS if _first(fields, (key,))}:
        order = ("k1", "k2", "k3", "k4") if fisheye else _COEFFICIENTS
        if others := [key for key, value in named.items() if value and key not in order]:
            raise ValueError(f"a fisheye has k1 to k4, and no {others[0]}")
        if not fisheye and named.keys() == {"k1", "k2", "k3", "k4"} and named["k4"]:
            raise ValueError("k1 to k4 without p1 and p2 may be a fisheye's; state the distortion_model")
        last = max((place for place, key in enumerate(order) if key in named), default=0)
        stated.append(tuple(named.get(key, 0.0) for key in order[: next(n for n in _COUNTS if n > last)]))
    if len({tuple(np.trim_zeros(each, "b")) for each in stated if any(each)}) > 1:
        raise ValueError("it states two different sets of distortion coefficients")
    found = max(stated, key=any, default=())
    if fisheye:  # RealSense and ROS add a fifth, which is zero
        return (*found, 0.0, 0.0, 0.0, 0.0)[:4] if not any(found[4:]) else found
    if re.fullmatch(r"(distortion\.|rs2_distortion_)?none", str(fields.get("model", "")).lower()):
        return ()  # RealSense's, whose coefficients then mean nothing
    return found if any(found) or len(found) in _COUNTS else ()


def _refuse_if_it_matters(key: str, value: Any) -> None:
    """An unknown key that would change the answer must not be passed over."""
    for pattern, known in ((_LOOKS_LIKE_DISTORTION, "distortion_coefficients"), (_LOOKS_LIKE_UNIT, "depth_unit")):
        if pattern.search(key):
            values = list(value.values()) if isinstance(value, dict) and "data" not in value else [value]
            if any(any(numbers_of(each) or ()) for each in values):
                raise ValueError(f"{key} is not understood, and may change the result; state it as {known}")


def _binned(camera: Calibration, fields: Fields) -> Calibration:
    """ROS's K is the whole sensor's. The picture is its region of interest, made smaller by the binning."""
    region = fields.get("roi") if isinstance(fields.get("roi"), dict) else None
    left, top, width, height = (int((region or {}).get(key, 0)) for key in ("x_offset", "y_offset", "width", "height"))
    x, y = (max(1, int(fields.get(key) or 1)) for key in ("binningx", "binningy"))
    if not camera.size or (x == y == 1 and not (width and height and region and "x_offset" in region)):
        return camera
    fx, fy, cx, cy = camera.pinhole
    size = (width or camera.size[0]) // x, (height or camera.size[1]) // y
    return replace(camera, pinhole=(fx / x, fy / y, (cx - left) / x, (cy - top) / y), size=size)
