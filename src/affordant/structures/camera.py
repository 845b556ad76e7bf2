"""The camera model. Points are metres with x right, y down and z forward; pixel centres are whole numbers."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from affordant.calibration import Calibration, from_values, naming, read_calibration
from affordant.calibration.units import parse_unit
from affordant.calibration.values import Mode
from affordant.errors import InputError
from affordant.structures.lens import Lens

Array = NDArray[np.floating]

# As a share of the picture's longer side: a view of 142 degrees, or a fisheye's whole circle in half of the picture.
_LEAST_FOCAL, _LEAST_FISHEYE_FOCAL = 0.17, 0.1


@dataclass(frozen=True)
class Camera:
    """A pinhole camera with lens distortion, and what is known of its depth.

    Attributes:
        size: The width and height that it was calibrated at, if known.
        distortion: OpenCV's k1, k2, p1, p2[, k3[, k4, k5, k6[, s1, s2, s3, s4[, tau_x, tau_y]]]], or k1 to k4 for a
            `fisheye`.
        depth_unit: Metres for each step of a depth value, if not the default.
        depth_sensor: Set when depth comes from a second camera and is not aligned to this one.
        modes: For a factory calibration, the device's other picture sizes, each with the box of `size` that it shows.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    size: tuple[int, int] | None = None
    distortion: tuple[float, ...] = ()
    fisheye: bool = False
    depth_unit: float | None = None
    depth_sensor: "DepthSensor | None" = None
    modes: tuple[Mode, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "distortion", tuple(np.ravel(self.distortion).tolist()))  # OpenCV's is 1 x N
        object.__setattr__(self, "size", None if self.size is None else tuple(map(int, self.size)))
        object.__setattr__(self, "depth_unit", None if self.depth_unit is None else parse_unit(self.depth_unit))
        if not all(abs(number) < 1e9 for number in (self.fx, self.fy, self.cx, self.cy, *self.distortion)):
            raise InputError("a camera's numbers must be finite, and under a billion")
        if min(self.fx, self.fy) <= 0:
            raise InputError(f"focal lengths must be positive, not {self.fx:g} and {self.fy:g}; is it calibrated?")
        if self.size and min(self.size) <= 0:
            raise InputError("a camera's size must be positive, not {} x {}".format(*self.size))
        if len(self.distortion) not in ((4,) if self.fisheye else (0, 4, 5, 8, 12, 14)):
            expected = "a fisheye's 4" if self.fisheye else "4, 5, 8, 12 or 14"
            raise InputError(f"expected {expected} distortion coefficients, not {len(self.distortion)}")

    @classmethod
    def load(cls, source: "CameraSource") -> "Camera":
        """From a calibration tool's file or folder, a mapping of its keys, the 3 x 3 matrix, or fx, fy, cx, cy.

        `FILE#NAME` chooses among a file's cameras. Each function that takes a camera takes any of these.
        """
        if isinstance(source, Camera):
            return source
        if isinstance(source, str | os.PathLike):
            with naming(os.fspath(source)):
                return build_camera(read_calibration(source))
        with naming("camera"):
            return build_camera(from_values(source))

    def check_focal_length(self, size: tuple[float, float], name: str = "") -> None:
        """In millimetres, or as a share of the width, it is far too small to be pixels."""
        if (focal := min(self.fx, self.fy)) < (_LEAST_FISHEYE_FOCAL if self.fisheye else _LEAST_FOCAL) * max(size):
            raise InputError(
                f"{name}{': ' * bool(name)}a focal length of {focal:g} is too short for {size[0]:.0f} x {size[1]:.0f} "
                "pixels. If it is in millimetres, multiply it by the picture's width and divide by the sensor's."
            )

    def resized(self, size: tuple[int, int], to: tuple[int, int]) -> "Camera":
        """The camera of a picture of `size` that is resized."""
        return self if size == to else self.window((0, 0, *size), to)

    def window(self, box: tuple[float, float, float, float], size: tuple[int, int]) -> "Camera":
        """The camera of a picture made by cutting out `box` and resizing it to `size`."""
        left, top, right, bottom = box
        x, y = size[0] / (right - left), size[1] / (bottom - top)
        cx, cy = (self.cx + 0.5 - left) * x - 0.5, (self.cy + 0.5 - top) * y - 0.5
        return replace(self, fx=self.fx * x, fy=self.fy * y, cx=cx, cy=cy, size=size, depth_sensor=None, modes=())

    def project(self, points: ArrayLike) -> Array:
        """(..., 3) points -> (..., 2) pixels. NaN behind the camera, and where the lens model folds back."""
        x, y, z = np.moveaxis(np.asarray(points), -1, 0)
        z = np.where(z > 0, z, np.nan)
        x, y = x / z, y / z
        if lens := _lens(self.distortion, self.fisheye):
            x, y = lens.distort(np.where(x * x + y * y < lens.valid_radius**2, x, np.nan), y)
        return np.stack([x * self.fx + self.cx, y * self.fy + self.cy], axis=-1)

    def rays(self, columns: ArrayLike, rows: ArrayLike) -> Array:
        """The (..., 3) directions that pixels look along, scaled to z = 1. Multiply by depth for points."""
        x, y = np.broadcast_arrays((np.asarray(columns) - self.cx) / self.fx, (np.asarray(rows) - self.cy) / self.fy)
        if lens := _lens(self.distortion, self.fisheye):
            x, y = lens.undistort(x, y)
        return np.stack([x, y, np.ones_like(x)], axis=-1)

    def ray_grid(self, size: tuple[int, int]) -> NDArray[np.float32]:
        """Every pixel's ray: height x width x 3, cached and read-only."""
        return _ray_grid(self, size)


CameraSource: TypeAlias = Camera | str | os.PathLike[str] | Mapping[str, Any] | Sequence[Any] | NDArray[Any]


@dataclass(frozen=True)
class DepthSensor:
    """A separate depth camera. Its point p is at `rotation @ p + translation` in the colour camera's frame."""

    camera: Camera
    rotation: tuple[tuple[float, ...], ...]
    translation: tuple[float, ...]
    shift: float = 0.0  # metres to add to every depth

    def to_colour_frame(self, points: NDArray[Any]) -> NDArray[Any]:
        """(..., 3) points in this camera's frame -> the same in the colour camera's."""
        return points @ np.array(self.rotation, points.dtype).T + np.array(self.translation, points.dtype)


def build_camera(stated: Calibration) -> Camera:
    """From a file's numbers, which are checked more strictly than a program's."""
    sensor = None
    if other := stated.depth_sensor:
        rotation = tuple(other.rotation[row : row + 3] for row in (0, 3, 6))
        sensor = DepthSensor(build_camera(other.calibration), rotation, other.translation, other.shift)
    fx, fy, cx, cy = stated.pinhole
    camera = Camera(
        fx, fy, cx, cy, stated.size, stated.distortion, stated.fisheye, stated.depth_unit, sensor, stated.modes
    )
    if max(fx, fy) < 4 and max(cx, cy) <= 1:
        raise InputError("its numbers are shares of the picture's sides; multiply them into pixels")
    camera.check_focal_length(stated.size or (2 * cx, 2 * cy))
    return camera


@lru_cache(maxsize=8)
def _ray_grid(camera: Camera, size: tuple[int, int]) -> NDArray[np.float32]:
    grid = camera.rays(np.arange(size[0]), np.arange(size[1])[:, None]).astype(np.float32)
    grid.flags.writeable = False
    return grid


@lru_cache(maxsize=8)
def _lens(distortion: tuple[float, ...], fisheye: bool) -> Lens | None:
    return Lens(distortion, fisheye) if fisheye or any(distortion) else None
