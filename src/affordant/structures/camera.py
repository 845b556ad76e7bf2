"""The camera model. Points are metres with x right, y down and z forward; pixel centres are whole numbers."""

import math
import os
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from affordant.errors import InputError

Array = NDArray[np.floating]

_UNDISTORT_ROUNDS = 20


@dataclass(frozen=True)
class Camera:
    """A pinhole camera with lens distortion, and what is known of its depth.

    Attributes:
        size: The width and height that it was calibrated at, if known.
        distortion: OpenCV's k1, k2, p1, p2[, k3[, k4, k5, k6]], or k1 to k4 for a `fisheye`.
        depth_unit: Metres for each step of a depth value, if not the default.
        depth_sensor: Set when depth comes from a second camera and is not aligned to this one.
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "distortion", tuple(self.distortion))
        object.__setattr__(self, "size", self.size and tuple(self.size))
        if not all(map(math.isfinite, (self.fx, self.fy, self.cx, self.cy, *self.distortion))):
            raise InputError("a camera's numbers must be finite")
        if min(self.fx, self.fy) <= 0:
            raise InputError(f"focal lengths must be positive, not {self.fx:g} and {self.fy:g}; is it calibrated?")
        if len(self.distortion) not in ((4,) if self.fisheye else (0, 4, 5, 8)):
            raise InputError(f"expected 4, 5 or 8 distortion coefficients, not {len(self.distortion)}")

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> "Camera":
        """Read Open3D JSON, ROS YAML, a folder of OpenCV YAML, a 3 x 3 or 4 x 4 matrix, or "fx,fy,cx,cy"."""
        from affordant.io.cameras import read_camera

        return read_camera(source)

    def check_size(self, size: tuple[int, int], name: str) -> None:
        """Intrinsics hold for one resolution only. If that is not stated, the principal point gives it away."""
        if self.size and self.size != size:
            calibrated = "{} x {}".format(*self.size)
        elif not self.size and not (0.36 < self.cx / size[0] < 0.64 and 0.36 < self.cy / size[1] < 0.64):
            calibrated = f"about {2 * self.cx:.0f} x {2 * self.cy:.0f}, going by its principal point"
        else:
            return
        raise InputError(f"{name}: {size[0]} x {size[1]} does not match the camera, which is for {calibrated}")

    def window(self, box: tuple[float, float, float, float], size: tuple[int, int]) -> "Camera":
        """The camera of a picture made by cutting out `box` and resizing it to `size`."""
        left, top, right, bottom = box
        x, y = size[0] / (right - left), size[1] / (bottom - top)
        cx, cy = (self.cx + 0.5 - left) * x - 0.5, (self.cy + 0.5 - top) * y - 0.5
        return replace(self, fx=self.fx * x, fy=self.fy * y, cx=cx, cy=cy, size=size, depth_sensor=None)

    def project(self, points: ArrayLike) -> Array:
        """(..., 3) points -> (..., 2) pixels. NaN behind the camera, and where the lens model folds back."""
        x, y, z = np.moveaxis(np.asarray(points), -1, 0)
        z = np.where(z > 0, z, np.nan)
        x, y = x / z, y / z
        if self.fisheye or any(self.distortion):
            x = np.where(x * x + y * y < _valid_radius(self) ** 2, x, np.nan)
            gain, x_shift, y_shift = self._lens(x, y)
            x, y = x * gain + x_shift, y * gain + y_shift
        return np.stack([x * self.fx + self.cx, y * self.fy + self.cy], axis=-1)

    def rays(self, columns: ArrayLike, rows: ArrayLike) -> Array:
        """The (..., 3) directions that pixels look along, scaled to z = 1. Multiply by depth for points."""
        seen = np.broadcast_arrays((np.asarray(columns) - self.cx) / self.fx, (np.asarray(rows) - self.cy) / self.fy)
        x, y = seen
        for _ in range(_UNDISTORT_ROUNDS if self.fisheye or any(self.distortion) else 0):
            gain, x_shift, y_shift = self._lens(x, y)
            before, x, y = x, (seen[0] - x_shift) / gain, (seen[1] - y_shift) / gain
            if not (np.abs(x - before) > 1e-6).any():
                break
        return np.stack([x, y, np.ones_like(x)], axis=-1)

    def ray_grid(self, size: tuple[int, int]) -> NDArray[np.float32]:
        """Every pixel's ray: height x width x 3, cached and read-only."""
        return _ray_grid(self, size)

    def _lens(self, x: Array, y: Array) -> tuple[Array, Array | float, Array | float]:
        """The radial gain and the tangential shifts at an undistorted place."""
        r2 = x * x + y * y
        if self.fisheye:
            radius = np.sqrt(r2) + 1e-12
            angle = np.arctan(radius)
            return angle * np.polyval([*self.distortion[::-1], 1], angle * angle) / radius, 0.0, 0.0
        k1, k2, p1, p2, k3, k4, k5, k6 = (*self.distortion, *[0.0] * 8)[:8]
        gain = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        return gain, 2 * p1 * x * y + p2 * (r2 + 2 * x * x), p1 * (r2 + 2 * y * y) + 2 * p2 * x * y


@dataclass(frozen=True)
class DepthSensor:
    """A separate depth camera. Its point p is at `rotation @ p + translation` in the colour camera's frame."""

    camera: Camera
    rotation: tuple[tuple[float, ...], ...]
    translation: tuple[float, ...]
    shift: float = 0.0  # metres to add to every depth


@lru_cache(maxsize=8)
def _ray_grid(camera: Camera, size: tuple[int, int]) -> NDArray[np.float32]:
    grid = camera.rays(np.arange(size[0]), np.arange(size[1])[:, None]).astype(np.float32)
    grid.flags.writeable = False
    return grid


@lru_cache(maxsize=8)
def _valid_radius(camera: Camera) -> float:
    """Past its turning point, a distortion polynomial maps points far outside the view back into the picture."""
    radii = np.linspace(0, 10, 2001)
    turns = np.flatnonzero(np.diff(radii * camera._lens(radii, np.zeros_like(radii))[0]) <= 0)
    return float(radii[turns[0]]) if len(turns) else math.inf
